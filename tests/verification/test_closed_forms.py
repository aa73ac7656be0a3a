"""Flowpipes of ODEs whose solutions are known: they hold the solution, and not much more."""

import mpmath
import numpy as np
import pytest
from mpmath import asinh, atan, cos, exp, log, sin, sinh, sqrt
from support.problems import problem

from marvel_gen import verify

MPMATH_ERROR = 1e-25
# The derivative, and the solution from x0 at time t. Each solution rises with x0.
SCALAR = {
    "-2*x": lambda x0, t: x0 * exp(-2 * t),
    "x^2": lambda x0, t: x0 / (1 - x0 * t),
    "-x^3": lambda x0, t: x0 / sqrt(1 + 2 * x0**2 * t),
    "1/x": lambda x0, t: sqrt(x0**2 + 2 * t),
    "-sqrt(x)/2": lambda x0, t: (sqrt(x0) - t / 4) ** 2,
    "x^0.25": lambda x0, t: (x0**0.75 + 0.75 * t) ** (mpmath.mpf(4) / 3),
    "exp(-x)": lambda x0, t: log(exp(x0) + t),
    "-x*log(x)": lambda x0, t: exp(log(x0) * exp(-t)),
    "sin(x)": lambda x0, t: 2 * atan(mpmath.tan(x0 / 2) * exp(t)),
    "cos(x)^2": lambda x0, t: atan(mpmath.tan(x0) + t),
    "-tan(x)": lambda x0, t: mpmath.asin(sin(x0) * exp(-t)),
    "tanh(x)": lambda x0, t: asinh(sinh(x0) * exp(t)),
    "-(1 + x^2)*atan(x)": lambda x0, t: mpmath.tan(atan(x0) * exp(-t)),
    "cos(2*pi*t)": lambda x0, t: x0 + sin(2 * mpmath.pi * t) / (2 * mpmath.pi),
    "-2000*(x - 0.25)": lambda x0, t: 0.25 + (x0 - 0.25) * exp(-2000 * t),
    "1 if step < 5 else -1": lambda x0, t: x0 + 0.5 - abs(t - 0.5),
}
KINKED = {
    "1 if t < 0.43 else -1": lambda x0, t: x0 + min(t, 0.86 - t),
    "-min(x, 0.25)": lambda x0, t: x0 - t / 4 if t <= 4 * x0 - 1 else exp(-(t - 4 * x0 + 1)) / 4,
    "-1 - abs(x)": lambda x0, t: (
        (x0 + 1) * exp(-t) - 1 if t <= log(x0 + 1) else 1 - exp(t) / (x0 + 1)
    ),
    "-1 if x > 0 else 1": lambda x0, t: max(x0 - t, 0),
}


def assert_encloses(flowpipe, state, solution, starts):
    """Returns how far the last sample's bounds reach beyond the solutions."""
    for k, (low, high) in enumerate(flowpipe.segments[:, state]):
        for start in starts:
            values = [solution(start, mpmath.mpf(8 * k + j) / 80) for j in range(9)]
            assert low <= min(values) + MPMATH_ERROR and max(values) - MPMATH_ERROR <= high
    for k, (low, high) in enumerate(flowpipe.samples[:, state]):
        values = [solution(start, mpmath.mpf(k) / 10) for start in starts]
        assert low <= min(values) + MPMATH_ERROR and max(values) - MPMATH_ERROR <= high
    return max(min(values) - low, high - max(values))


@pytest.mark.parametrize("ends", [(0.375, 0.375), (0.375, 0.4375)], ids=["point", "box"])
@pytest.mark.parametrize("derivative", [*SCALAR, *KINKED])
def test_scalar_ode(derivative, ends):
    result = verify(problem("abs(x) < 9", {"x": list(ends)}, ode={"x": derivative}))
    assert result.proved
    with mpmath.workprec(100):
        solution = (SCALAR | KINKED)[derivative]
        excess = assert_encloses(result.flowpipe, 0, solution, list(map(mpmath.mpf, ends)))
    assert excess < (0.01 if derivative in SCALAR else 0.15)


def test_a_rotation_does_not_wrap_over_a_long_horizon():
    initial = {"x": [0.9, 1.1], "y": [-0.1, 0.1]}
    result = verify(problem("x < 1.2", initial, ode={"x": "y", "y": "-x"}, steps=5000))
    assert result.proved
    low, high = result.flowpipe.samples[-1, 0]
    reach = 0.1 * (abs(cos(500)) + abs(sin(500)))
    assert cos(500) - 1.05 * reach < low <= cos(500) - reach
    assert cos(500) + reach <= high < cos(500) + 1.05 * reach


def test_a_disturbance_at_resonance_is_covered_within_a_period():
    """One period is one whole swing, so a disturbance that is held over periods does nothing."""
    worst = 10 * 2 / np.pi  # the integral of |sin(2*pi*t)|
    swing = problem(
        f"abs(x) < {1.1 * worst}",
        {"x": 0, "y": 0},
        ode={"x": "2*pi*y", "y": "-2*pi*x + w"},
        disturbances={"w": [-1, 1]},
        period=1,
    )
    result = verify(swing)
    low, high = result.flowpipe.samples[-1, 0]
    assert result.proved and low <= -worst and worst <= high


def test_an_uncertain_parameter_keeps_one_value_over_time():
    there_and_back = {"x": "rate if step < 5 else -rate"}
    plant = {"ode": there_and_back, "parameters": {"rate": [1, 2]}}
    assert verify(problem({"final": "abs(x) < 1e-6"}, {"x": 0}, **plant)).proved


def test_latency_covers_every_switching_time():
    late = problem("x < 9", {"x": 0}, "u = 1", ode={"x": "u"}, latency=[0.02, 0.05], steps=1)
    assert verify(late).flowpipe.samples[1, 0] == pytest.approx([0.05, 0.08], abs=1e-9)
