"""Elementary functions and their derivatives on intervals, and rounding to a target's format."""

import math

import numpy as np

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Op
from marvel_gen.verification.sets.intervals import (
    INFINITY,
    LARGEST,
    TINY,
    Interval,
    add,
    below,
    meet,
    multiply,
    scale,
    square,
)

UNDEFINED = (math.nan, math.nan)
_LIBM_ERROR = 2.0**-48  # trusted: the C library's functions are within 16 ulp
_LARGEST_ANGLE = 1e9
_TURN_ERROR = 1e-6  # exceeds the rounding error of angle/spacing, up to the largest angle
_ONE = (1.0, 1.0)


@compiled
def _outward(low: float, high: float) -> Interval:
    """Widens results of the C library."""
    low, high = min(low, LARGEST), max(high, -LARGEST)
    return low - abs(low) * _LIBM_ERROR - TINY, high + abs(high) * _LIBM_ERROR + TINY


@compiled
def _may_contain(x: Interval, angle: float, spacing: float) -> bool:
    """False only if no angle + k*spacing, for a whole k, lies in x."""
    if not (x[0] > -_LARGEST_ANGLE and x[1] < _LARGEST_ANGLE):
        return True
    first = np.ceil((x[0] - angle) / spacing - _TURN_ERROR)
    return bool(first <= (x[1] - angle) / spacing + _TURN_ERROR)


@compiled
def _wave(x: Interval, is_sine: bool) -> Interval:
    first = last = math.sin(x[0]) if is_sine else math.cos(x[0])
    if x[0] != x[1]:
        last = math.sin(x[1]) if is_sine else math.cos(x[1])
    low, high = _outward(min(first, last), max(first, last))
    peak = 0.5 * math.pi if is_sine else 0.0
    low = -1.0 if _may_contain(x, peak + math.pi, math.tau) else low
    high = 1.0 if _may_contain(x, peak, math.tau) else high
    return meet((-1.0, 1.0), (low, high))


@compiled
def _reciprocal(x: Interval) -> Interval:
    if x[0] <= 0.0 <= x[1]:
        return UNDEFINED
    return below(1.0 / x[1]), -below(-1.0 / x[0])


@compiled
def image(op: int, x: Interval) -> Interval:
    """Bounds on the function over x, or NaNs if it may be undefined somewhere in x."""
    if op == Op.RECIPROCAL:
        return _reciprocal(x)
    if op == Op.SIN or op == Op.COS:
        return _wave(x, op == Op.SIN)
    if op == Op.EXP:
        return meet((0.0, INFINITY), _outward(math.exp(x[0]), math.exp(x[1])))
    if op == Op.TANH:
        return meet((-1.0, 1.0), _outward(math.tanh(x[0]), math.tanh(x[1])))
    if op == Op.ATAN:
        return _outward(math.atan(x[0]), math.atan(x[1]))
    if op == Op.SQRT and x[0] >= 0.0:
        return meet((0.0, INFINITY), _outward(math.sqrt(x[0]), math.sqrt(x[1])))
    if op == Op.LOG and x[0] > 0.0:
        return _outward(math.log(x[0]), math.log(x[1]))
    if op == Op.TAN and not _may_contain(x, 0.5 * math.pi, math.pi):
        return _outward(math.tan(x[0]), math.tan(x[1]))
    return UNDEFINED


@compiled
def _line(x: Interval, slope: float, offset: float) -> Interval:
    return add(scale(x, slope), (offset, offset))


@compiled
def derivatives(op: int, x: Interval, y: Interval) -> tuple[Interval, Interval, Interval, Interval]:
    """The first four derivatives over x, where y is the function's image of x."""
    if op == Op.EXP:
        return y, y, y, y
    if op == Op.SIN or op == Op.COS:
        first = scale(_wave(x, op == Op.COS), 1.0 if op == Op.SIN else -1.0)
        return first, (-y[1], -y[0]), (-first[1], -first[0]), y
    if op == Op.TAN or op == Op.TANH:
        sign, y2 = (1.0 if op == Op.TAN else -1.0), square(y)
        first = _line(y2, sign, 1.0)
        half_second = multiply(y, first)
        third = multiply(first, _line(y2, 6.0, 2.0 * sign))
        fourth = multiply(half_second, _line(y2, 24.0 * sign, 16.0))
        return first, scale(half_second, 2.0 * sign), third, fourth
    if op == Op.ATAN:
        x2 = square(x)
        first = _reciprocal(add(x2, _ONE))
        second = multiply(scale(x, -2.0), square(first))
        third = multiply(_line(x2, 6.0, -2.0), multiply(first, square(first)))
        fourth = multiply(multiply(second, square(first)), _line(x2, 12.0, -12.0))
        return first, second, third, fourth
    # The rest are x^p, or the logarithm with p = 0: derivative k + 1 is derivative k * (p - k)/x.
    power = -1.0 if op == Op.RECIPROCAL else (0.5 if op == Op.SQRT else 0.0)
    inverse = _reciprocal(x) if x[0] > 0.0 or x[1] < 0.0 else (-INFINITY, INFINITY)
    first = inverse if op == Op.LOG else scale(multiply(y, inverse), power)
    second = scale(multiply(first, inverse), power - 1.0)
    third = scale(multiply(second, inverse), power - 2.0)
    return first, second, third, scale(multiply(third, inverse), power - 3.0)


@compiled
def grid_below(x: float, bits: int, smallest_normal: float) -> float:
    """The greatest number at most x that is zero, or normal with so many significant bits."""
    if abs(x) < smallest_normal:
        return 0.0 if x >= 0.0 else -smallest_normal
    dropped = (1 << (53 - bits)) - 1
    pattern = np.float64(x).view(np.int64) + (dropped if x < 0.0 else 0)
    return float(np.int64(pattern & ~dropped).view(np.float64))
