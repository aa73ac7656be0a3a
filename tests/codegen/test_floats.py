"""Gate 2's integer model of floats, against the processor's."""

import itertools
import math

import numpy as np
import pytest
import z3

from marvel_gen.codegen.c.values import literal_value
from marvel_gen.codegen.floats import Floats
from marvel_gen.codegen.machine import Machine
from marvel_gen.codegen.terms import RELATIONS


def edges(width):
    limits = np.finfo(f"f{width // 8}")
    sizes = [0, limits.smallest_subnormal, 1, 1 + limits.eps, limits.max, math.inf, math.nan]
    return [math.copysign(float(size), sign) for size in sizes for sign in (1, -1)]


@pytest.mark.parametrize("width", [32, 64])
@pytest.mark.parametrize("relation", RELATIONS)
def test_comparisons_of_unknowns_and_constants(width, relation):
    numbers = Floats(width, Machine())
    x, y = numbers.unknown("x"), numbers.unknown("y")
    general = numbers.compare(relation, x, y)
    for a, b in itertools.product(edges(width), repeat=2):
        left, right = numbers.constant(a), numbers.constant(b)
        forms = [
            numbers.compare(relation, *pair) for pair in [(x, right), (left, y), (left, right)]
        ]
        agree = z3.And([form == RELATIONS[relation](a, b) for form in (general, *forms)])
        known = z3.substitute(agree, (x, z3.IntVal(left)), (y, z3.IntVal(right)))
        assert z3.is_true(z3.simplify(known)), (a, b)


@pytest.mark.parametrize("width", [32, 64])
def test_signs_and_finiteness(width):
    numbers = Floats(width, Machine())
    for value in edges(width):
        assert numbers.negated(numbers.constant(value)) == numbers.constant(-value)
        assert numbers.is_finite(numbers.constant(value)) == math.isfinite(value)


def test_a_literal_is_rounded_once():
    """Each of these is a tie between two floats once it has been rounded to a double."""
    assert literal_value("1.000000059604644775390625001f", Floats(32, Machine()))[0] == 1 + 2**-23
    assert literal_value("1.000000178813934326171874999f", Floats(32, Machine()))[0] == 1 + 2**-23
    assert literal_value("1.000000059604644775390625f", Floats(32, Machine()))[0] == 1
