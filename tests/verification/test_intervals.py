"""Interval operations and functions, against exact rationals and mpmath."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.sets import RUN, Bench

from marvel_gen.dynamics.controller import record_rounding
from marvel_gen.dynamics.tape import Op
from marvel_gen.program.formats import FLOAT32
from marvel_gen.verification.sets.machine import INTERVALS_ONLY, Outcome

INF = math.inf
FUNCTIONS = {
    Op.RECIPROCAL: lambda x: 1 / x,
    **{Op[n.upper()]: getattr(mpmath, n) for n in ("sqrt", "exp", "log", "sin", "cos")},
    **{Op[n.upper()]: getattr(mpmath, n) for n in ("tan", "atan", "tanh")},
}
doubles = st.floats(allow_nan=False, allow_infinity=False)
intervals = st.tuples(doubles, doubles).map(sorted) | doubles.map(lambda x: [x, x])


def on_intervals(record, *operands):
    """The bounds of what `record` puts on a tape, or the outcome if there are none."""
    bench = Bench(len(operands))
    for row, operand in enumerate(operands, 1):
        bench.set_bounds(row, *operand)
    bench.tape.output(record(bench.tape))
    outcome, _ = bench.act(RUN, width=INTERVALS_ONLY)
    return Outcome(outcome) if outcome else bench.bounds(bench.outputs[0])


def apply(op, *operands):
    return on_intervals(lambda tape: tape.emit(op, *range(1, len(operands) + 1)), *operands)


def add_scaled(a, k, b):
    return on_intervals(lambda tape: tape.emit(Op.ADD_SCALED, 1, 2, tape.constants.exact(k)), a, b)


@settings(max_examples=400)
@given(intervals, intervals, st.sampled_from([1, -1, Fraction(1, 10), Fraction(-7, 3)]))
def test_arithmetic_holds_exact_results_through_overflow_and_underflow(a, b, k):
    corners = [(Fraction(x), Fraction(y)) for x in a for y in b]
    cases = [
        (add_scaled(a, Fraction(k), b), [x + k * y for x, y in corners]),
        (apply(Op.MULTIPLY, a, b), [x * y for x, y in corners]),
        (apply(Op.SQUARE, a), [x * x for x, _ in corners] + [0] * (a[0] <= 0 <= a[1])),
        (apply(Op.MARGIN, a, b), [y - x for x, y in corners]),
    ]
    for (low, high), exact in cases:
        assert low <= min(exact) and max(exact) <= high


def test_exact_results_stay_exact():
    assert add_scaled((19, 19), Fraction(1), (1, 1)) == (20, 20)
    assert apply(Op.MULTIPLY, (0, 3), (0, 0.5)) == (0, 1.5)
    assert apply(Op.SQUARE, (-2, 1)) == (0, 4)


def test_a_clock_with_no_upper_bound():
    assert add_scaled((5, INF), Fraction(1), (1, 1)) == (6, INF)
    assert apply(Op.MULTIPLY, (5, INF), (0, 0)) == (0, 0)
    assert apply(Op.MULTIPLY, (5, INF), (-1, 0)) == (-INF, 0)
    assert apply(Op.SIN, (5, INF)) == (-1, 1)


def test_a_strict_comparison_fails_at_equality():
    def margin(strict):
        return on_intervals(lambda tape: tape.emit(Op.MARGIN, 1, 2, strict), (0, 1), (1, 1))

    assert margin(strict=0)[0] == 0 and margin(strict=1)[0] < 0


def assert_holds_function(op, low, high, rng):
    bounds = apply(op, (low, high))
    with mpmath.workprec(200):
        quarter = mpmath.pi / 2
        turns = [quarter * (mpmath.ceil(low / quarter) + k) for k in range(4)]
        points = [x for x in (low, high, *rng.uniform(low, high, 3), *turns) if low <= x <= high]
        if isinstance(bounds, Outcome):
            return
        for x in points:
            value = FUNCTIONS[op](mpmath.mpf(x))
            assert mpmath.im(value) == 0 and bounds[0] <= value <= bounds[1], (low, high, x)


@pytest.mark.parametrize("op", FUNCTIONS, ids=lambda op: op.name)
def test_functions_against_mpmath(op):
    rng = np.random.default_rng(int(op))
    for _ in range(300):
        low = rng.choice([-1, 1]) * 10 ** rng.uniform(-12, 3.2)
        assert_holds_function(op, low, low + abs(low) * 10 ** rng.uniform(-17, 1), rng)
    assert apply(op, (0.5, 0.5)) == pytest.approx([float(FUNCTIONS[op](0.5))] * 2, rel=1e-13)


@pytest.mark.parametrize("op", [Op.SIN, Op.COS, Op.TAN], ids=lambda op: op.name)
def test_quadrant_boundaries(op):
    rng = np.random.default_rng(0)
    for quarter in (*range(-8, 9), 1001, 10**6 + 1, 10**8 + 3, 10**15):
        edge = quarter * math.pi / 2
        for before, after in (0, 0), (1e-16, 1e-16), (1e-3, 0), (0, 1e-3), (1, 1e-12):
            low = math.nextafter(edge - before, -INF) if before else edge
            assert_holds_function(op, low, edge + after, rng)


@pytest.mark.parametrize(
    ("op", "operand"),
    [
        (Op.RECIPROCAL, (0, 1)),
        (Op.RECIPROCAL, (-1, -0.0)),
        (Op.SQRT, (-1e-300, 1)),
        (Op.LOG, (0, 1)),
        (Op.TAN, (1.5, 1.6)),
        (Op.TAN, (math.pi / 2, math.nextafter(math.pi / 2, 2))),
        (Op.TAN, (-4.8, -4.7)),
    ],
)
def test_a_possible_pole_or_domain_error_is_reported(op, operand):
    assert apply(op, operand) is Outcome.UNDEFINED


def test_an_overflowing_exponential_is_unbounded_above_only():
    low, high = apply(Op.EXP, (800, 900))
    assert 1e300 < low < high == INF


@settings(max_examples=300)
@given(st.floats(-3e38, 3e38) | st.floats(-1e-37, 1e-37))
def test_rounding_holds_the_rounded_the_unrounded_and_the_flushed(x):
    low, high = on_intervals(lambda tape: record_rounding(tape, 1, FLOAT32.rounding), (x, x))
    flushed = [0.0] * (abs(x) < 2.0**-126)
    assert all(low <= value <= high for value in (x, float(np.float32(x)), *flushed))
    assert low == high or float(np.float32(x)) != x or flushed


def test_rounding_reports_a_possible_overflow():
    outcome = on_intervals(lambda tape: record_rounding(tape, 1, FLOAT32.rounding), (0, 3.5e38))
    assert outcome is Outcome.OVERFLOW
