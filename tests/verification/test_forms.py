"""Operations on forms: at each point, the result's form and bounds hold the exact value."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from scipy.optimize import linprog
from support.sets import FENCE, REDUCE, RUN, TIGHTEN, Bench

from marvel_gen.dynamics.tape import Op
from marvel_gen.dynamics.terms import Term
from marvel_gen.verification.sets.forms import CENTRE, ERROR, FIRST_TERM

SPACES = [(0, 1, 3), (2, 1, 2), (1, 5, 0), (2, 2, 1), (2, 5, 2), (4, 3, 1)]
OPERATIONS = {
    "sum": (lambda a, b: a + b.scaled(Fraction(-1, 3)), lambda a, b: a - b / 3),
    "product": (lambda a, b: a * b, lambda a, b: a * b),
    "square": (lambda a, _: a * a, lambda a, _: a * a),
    "power": (lambda a, _: a.power(7), lambda a, _: a**7),
    "quotient": (lambda a, b: a * b.apply(Op.RECIPROCAL), lambda a, b: a / b),
    "max": (Term.maximum, max),
    "min": (Term.minimum, min),
    "abs": (lambda a, _: a.maximum(-a), lambda a, _: abs(a)),
    "nearest": (lambda a, _: a.apply(Op.NEAREST), lambda a, _: mpmath.nint(a)),
}


def function(name):
    return lambda a, _: a.apply(Op[name.upper()]), lambda a, _: getattr(mpmath, name)(a)


OPERATIONS |= {n: function(n) for n in ("sqrt", "exp", "log", "sin", "cos", "tan", "atan", "tanh")}


def precise(value):
    return mpmath.mpf(value.numerator) / value.denominator


def random_bench(rng, inputs, space, spread, **options):
    bench = Bench(inputs, *space, **options)
    count = bench.width - FIRST_TERM
    for row in range(1, inputs + 1):
        terms = rng.normal(size=count) * (rng.random(count) < rng.choice([0.3, 1]))
        error = spread * rng.choice([0, 0, 0.1])
        bench.set_form(row, rng.normal() * 2, terms * spread / count, error)
    return bench


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation_holds_the_exact_value(name):
    record, exact = OPERATIONS[name]
    rng, checked = np.random.default_rng(len(name)), 0
    # Tiny spreads leave only rounding in the error; large ones force truncation and chords.
    for space, spread in [(s, w) for s in SPACES for w in (1e-9, 1e-3, 0.1, 1, 8)] * 3:
        bench = random_bench(rng, 2, space, spread)
        bench.tape.output(record(Term(bench.tape, 1), Term(bench.tape, 2)).stored())
        if bench.act(RUN)[0]:
            continue
        (result,), checked = bench.outputs, checked + 1
        low, high = bench.bounds(result)
        for _ in range(6):
            point = bench.random_point(rng)
            a, b = (
                bench.value(row, point)
                + Fraction(rng.choice([-1.0, 1.0]) * bench.error(row) * 0.99)
                for row in (1, 2)
            )
            with mpmath.workprec(200):
                value = exact(precise(a), precise(b))
                assert abs(value - precise(bench.value(result, point))) <= bench.error(result)
                assert low <= value <= high
    assert checked >= 25


def test_a_smooth_function_of_a_narrow_form_errs_at_fourth_order():
    bench = Bench(1, variables=1, degree=3)
    bench.set_form(1, 0.7, [0.01, 0, 0])
    bench.tape.output(bench.tape.emit(Op.SIN, 1))
    bench.act(RUN)
    assert bench.error(bench.outputs[0]) < 0.01**4 / 24


def test_a_wide_sigmoid_keeps_its_slope():
    bench = Bench(1, variables=1, degree=3)
    bench.set_form(1, 0.0, [3, 0, 0])
    bench.tape.output(bench.tape.emit(Op.TANH, 1))
    bench.act(RUN)
    assert bench.error(bench.outputs[0]) < 0.6


def test_overflow_leaves_an_unbounded_form_and_never_a_nan():
    bench = Bench(1, variables=1, degree=2)
    bench.set_form(1, 1e200, [1e199, 0])
    bench.tape.output(Term(bench.tape, 1).power(4).stored())
    bench.act(RUN)
    assert bench.bounds(bench.outputs[0])[1] == bench.error(bench.outputs[0]) == np.inf


def support(bench, rows, direction, width):
    """How far the rows reach in a direction."""
    combined = direction @ bench.registers[rows, CENTRE:width]
    return (
        combined[0] + np.abs(combined[1:]).sum() + np.abs(direction) @ bench.registers[rows, ERROR]
    )


@pytest.mark.parametrize("dimensions", [1, 2, 3, 6])
def test_reduction_holds_the_set_in_every_direction(dimensions):
    rng, rows = np.random.default_rng(dimensions), list(range(1, dimensions + 1))
    for _ in range(10):
        bench = random_bench(rng, dimensions, (0, 1, 60), 1.0)
        directions = [*rng.normal(size=(50, dimensions)), *np.eye(dimensions)]
        before = np.array([support(bench, rows, d, bench.width) for d in directions])
        centres = np.array([d @ bench.registers[rows, CENTRE] for d in directions])
        _, width = bench.act(REDUCE, row=4 * dimensions)
        after = np.array([support(bench, rows, d, width) for d in directions])
        assert width <= FIRST_TERM + 5 * dimensions
        assert (after >= before).all() and (after - centres < 2 * (before - centres)).all()


@pytest.mark.parametrize("guards", [1, 2, 4])
def test_fences_give_the_bounds_of_linear_programming(guards):
    rng, tight = np.random.default_rng(guards), []
    for _ in range(40):
        bench = Bench(1 + guards, symbols=8, fence_rows=guards)
        terms = rng.normal(size=(1 + guards, 8))
        limits = np.abs(terms[1:]).sum(axis=1) * rng.uniform(-0.3, 0.5, guards)
        for row, coefficients in enumerate(terms, 1):
            bench.set_form(row, 0.0, coefficients)
        for row, limit in enumerate(limits, 2):
            bench.act(FENCE, row, (bench.bounds(row)[0], limit))
        bench.act(TIGHTEN, 1)
        low, high = bench.bounds(1)
        least, most = (linprog(s * terms[0], terms[1:], limits, bounds=(-1, 1)) for s in (1, -1))
        if least.success:
            assert low <= least.fun + 1e-12 and -most.fun - 1e-12 <= high
            tight.append(high - low < -most.fun - least.fun + 1e-6)
    assert np.mean(tight) > 0.9
