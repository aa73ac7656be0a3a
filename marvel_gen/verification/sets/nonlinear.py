"""Elementary functions and `max` of forms."""

import numpy as np

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import ONE, Floats
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets import intervals
from marvel_gen.verification.sets.forms import CENTRE, ERROR, FIRST_TERM, ROUNDING, Space
from marvel_gen.verification.sets.functions import derivatives, image
from marvel_gen.verification.sets.intervals import INFINITY, Interval

SCRATCH_ROWS = 2  # at the end of every register file
_CHORD_CELLS = 16
_TRY_CHORD_ABOVE = 0.01  # of the image's width
_SLOPE_GRID = 2.0**20  # slopes are multiples of its inverse, so 1 - slope is exact


@compiled
def kink_slope(x: Interval) -> float:
    """The slope of the chord of max(x, 0)."""
    if x[0] >= 0.0 or x[1] <= 0.0:
        return 1.0 if x[0] >= 0.0 else 0.0
    slope = np.floor(x[1] / (x[1] - x[0]) * _SLOPE_GRID) / _SLOPE_GRID
    return float(slope) if 0.0 <= slope <= 1.0 else 0.5


@compiled
def kink_offset(x: Interval, slope: float) -> Interval:
    """max(x, 0) - slope*x is convex and not negative, so it is greatest at an end of x."""
    return 0.0, max(intervals.scale(x, -slope)[1], intervals.scale(x, 1.0 - slope)[1])


@compiled
def switch_slope(margin: Interval) -> float:
    """With this slope, (1 if margin >= 0 else 0) - slope*margin still lies from 0 to 1."""
    reach = intervals.magnitude(margin)
    return 0.99 / reach if margin[0] < 0.0 <= margin[1] and reach > 1e-100 else 0.0


@compiled
def _taylor(
    forms: Floats, to: int, op: int, a: int, y: Interval, width: int, space: Space
) -> float:
    """The cubic Taylor polynomial about a point of a's range, and Lagrange's remainder."""
    x, step, step2 = form.bounds(forms, a), len(forms) - 1, len(forms) - 2
    point = min(max(forms[a, CENTRE], x[0]), x[1])
    steps = intervals.subtract(x, (point, point))
    error = form.combine(forms, step, 1.0, a, -point, ONE, width)
    form.settle(forms, step, error, steps, width, space.squares)
    error = form.product(forms, step2, step, step, width, space)
    form.settle(forms, step2, error, intervals.square(steps), width, space.squares)
    cube_error = form.product(forms, to, step2, step, width, space)

    value = image(op, (point, point))
    first, second, third, _ = derivatives(op, (point, point), value)
    k1, doubt1 = intervals.middle_and_radius(first)
    k2, doubt2 = intervals.middle_and_radius(intervals.scale(second, 0.5))
    k3, doubt3 = intervals.middle_and_radius(third)
    k3 /= 6.0
    for column in range(CENTRE, width):
        linear, quadratic = k1 * forms[step, column], k2 * forms[step2, column]
        forms[to, column] = linear + quadratic + k3 * forms[to, column]
    reach, size = intervals.magnitude(steps), form.size(forms, step) + forms[step, ERROR]
    error = abs(k1) * forms[step, ERROR] + abs(k2) * forms[step2, ERROR] + abs(k3) * cube_error
    error += reach * (doubt1 + reach * (doubt2 + reach * doubt3))
    error += ROUNDING * size * (abs(k1) + size * (abs(k2) + size * abs(k3))) * 4.0
    fourth_power = (0.0, (reach * reach) * (reach * reach) / 24.0 * form.GROWTH + form.UNDERFLOW)
    remainder = intervals.multiply(derivatives(op, x, y)[3], fourth_power)
    return float(error + form.shift(forms, to, intervals.add(value, remainder)))


@compiled
def _chord(op: int, x: Interval) -> tuple[float, Interval]:
    """A slope, and bounds on f(x) - slope*x from the mean value theorem on each of some cells."""
    slope = (image(op, (x[1], x[1]))[0] - image(op, (x[0], x[0]))[0]) / (x[1] - x[0])
    offset, start = (INFINITY, -INFINITY), x[0]
    for index in range(1, _CHORD_CELLS + 1):
        end = x[0] + (x[1] - x[0]) * index / _CHORD_CELLS
        cell = start, (x[1] if index == _CHORD_CELLS else min(end, x[1]))
        middle = intervals.middle_and_radius(cell)[0]
        point, values = (middle, middle), image(op, cell)
        tilt = intervals.subtract(derivatives(op, cell, values)[0], (slope, slope))
        at_point = intervals.subtract(image(op, point), intervals.scale(point, slope))
        near = intervals.add(at_point, intervals.multiply(tilt, intervals.subtract(cell, point)))
        direct = intervals.subtract(values, intervals.scale(cell, slope))
        offset, start = intervals.hull(offset, intervals.meet(direct, near)), cell[1]
    return slope, offset


@compiled
def apply_function(
    forms: Floats, to: int, op: int, a: int, y: Interval, width: int, space: Space
) -> float:
    """The function of row a, whose image y is defined: by Taylor or by a chord, as is tighter."""
    x = form.bounds(forms, a)
    if form.absolute_sum(forms, a, FIRST_TERM, width) == 0.0 or not 0.0 < x[1] - x[0] < 1e100:
        return INFINITY
    error = _taylor(forms, to, op, a, y, width, space)
    if error < _TRY_CHORD_ABOVE * (y[1] - y[0]) or y[1] - y[0] < 1e-9 * intervals.magnitude(y):
        return error
    slope, offset = _chord(op, x)
    if error < 0.5 * (offset[1] - offset[0]) + abs(slope) * forms[a, ERROR]:
        return error
    return form.combine(forms, to, slope, a, 0.0, ONE, width) + form.shift(forms, to, offset)
