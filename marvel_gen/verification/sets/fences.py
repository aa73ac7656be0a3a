"""Fences: how a piece remembers the guards that cut it.

Cutting leaves every form as it is. The guard's form is kept in a fence row, with bounds narrower
than the form's own range. For any multipliers k, a value f equals (f + sum k*g) - sum k*g over the
fences g, and the first part is bounded by its form, the second by the fences' bounds. The simplex
method looks for good multipliers. It need not be right: the bound is then computed rigorously.
"""

from typing import NamedTuple

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats, Integers
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets import intervals
from marvel_gen.verification.sets.forms import CENTRE, ERROR, FIRST_TERM, HIGH, LOW, RADIUS
from marvel_gen.verification.sets.intervals import INFINITY, Interval

_USELESS_ABOVE = 0.999  # as a share of the form's range that the bounds leave
_KEPT_FREE = 2  # with fewer unused fences than this, a piece's fences are full
_NUDGE = 1e-9  # of a row's radius


class Fences(NamedTuple):
    first: int  # row
    rows: int
    tableau: Floats  # a row for each fence and one more; a column for each term and each fence
    work: Integers  # its one entry counts what the simplex method does


@compiled
def _share_left(forms: Floats, row: int, kept: Interval) -> float:
    centre, radius = forms[row, CENTRE], forms[row, RADIUS]
    error = forms[row, ERROR]
    low, high = intervals.meet(
        (centre - radius, centre + radius), (kept[0] - error, kept[1] + error)
    )
    return (high - low) / (2.0 * radius) if radius > 0.0 else 1.0


@compiled
def add_fence(forms: Floats, fences: Fences, row: int, kept: Interval, width: int) -> None:
    """Remember that the row lies in `kept`, in place of the fence that cuts off least."""
    weakest, most_left = 0, -INFINITY
    for fence in range(fences.first, fences.first + fences.rows):
        left = _share_left(forms, fence, form.bounds(forms, fence))
        if left > most_left:
            weakest, most_left = fence, left
    if fences.rows > 0 and _share_left(forms, row, kept) < _USELESS_ABOVE:
        form.copy(forms, weakest, forms, row, width)
        form.set_bounds(forms, weakest, kept)


@compiled
def are_full(forms: Floats, fences: Fences) -> bool:
    free = 0
    for fence in range(fences.first, fences.first + fences.rows):
        free += not _share_left(forms, fence, form.bounds(forms, fence)) < _USELESS_ABOVE
    return free < _KEPT_FREE


@compiled
def _descend(tableau: Floats, line: int, lines: int, width: int) -> bool:
    """Add to the last row the multiple of this line that most lowers centre + sum |terms|.

    One term then vanishes, and the other lines are pivoted so that they leave it at 0.
    """
    goal = len(tableau) - 1
    slope, friction = tableau[line, CENTRE], 0.0
    for column in range(FIRST_TERM, width):
        term, change = tableau[goal, column], tableau[line, column]
        slope += change if term > 0.0 else (-change if term < 0.0 else 0.0)
        friction += abs(change) if term == 0.0 else 0.0
    if not abs(slope) > friction * (1.0 + 1e-9):
        return False
    way, slope, step, pivot = (-1.0 if slope > 0.0 else 1.0), friction - abs(slope), 0.0, 0
    while slope < 0.0:
        nearest, turn = INFINITY, 0.0
        for column in range(FIRST_TERM, width):
            kink = -way * tableau[goal, column] / tableau[line, column]
            if step < kink <= nearest:
                turn = abs(tableau[line, column]) + (turn if kink == nearest else 0.0)
                nearest, pivot = kink, column
        if nearest == INFINITY:
            step = 1e3 * step + 1e3  # it falls for ever: no point is inside all the fences
            pivot = 0
            break
        step, slope = nearest, slope + 2.0 * turn
    form.add_multiple(tableau, goal, way * step, line, width)
    if pivot == 0:
        return False
    for other in range(lines):
        if other != line and tableau[other, pivot] != 0.0:
            form.add_multiple(
                tableau, other, -tableau[other, pivot] / tableau[line, pivot], line, width
            )
            tableau[other, pivot] = 0.0
    tableau[goal, pivot] = 0.0
    return True


@compiled
def _set_up(registers: Floats, fences: Fences, width: int) -> int:
    """Fill the tableau with a line for each useful fence, and return their number.

    A line says 0 = g - middle - radius*(a symbol of its own). Its LOW holds its fence's row, and
    its HIGH the first coefficient of that symbol.
    """
    tableau, lines = fences.tableau, 0
    for fence in range(fences.first, fences.first + fences.rows):
        if _share_left(registers, fence, form.bounds(registers, fence)) < _USELESS_ABOVE:
            form.copy(tableau, lines, registers, fence, width)
            form.clear(tableau, lines, width, width + fences.rows)
            middle, radius = intervals.middle_and_radius(form.bounds(registers, fence))
            tableau[lines, CENTRE] -= middle
            tableau[lines, LOW] = fence
            tableau[lines, HIGH] = (
                -radius - registers[fence, ERROR] - 1e-9 * registers[fence, RADIUS]
            )
            tableau[lines, width + lines] = tableau[lines, HIGH]
            lines += 1
    return lines


@compiled
def tighten(registers: Floats, row: int, fences: Fences, width: int, squares: Integers) -> None:
    """Narrow a row's bounds by the fences. They cross if the piece is empty."""
    tableau, goal, total = fences.tableau, len(fences.tableau) - 1, len(registers) - 2
    for sign in (1.0, -1.0):
        lines = _set_up(registers, fences, width) if registers[row, RADIUS] > 0.0 else 0
        if lines == 0:
            return
        for column in range(CENTRE, width + lines):
            tableau[goal, column] = sign * registers[row, column] if column < width else 0.0
            # With no term at exactly 0, no step is blocked by a tie.
            tableau[goal, column] += _NUDGE * registers[row, RADIUS] * (column * 0.618 % 1.0 - 0.49)
        idle = 0
        fences.work[0] += (lines + 4) * (10 + width // 2)
        for turn in range(6 * lines):
            idle = 1 if _descend(tableau, turn % lines, lines, width + lines) else idle + 1
            fences.work[0] += (width + lines) * (1 if idle > 1 else 3 + lines // 4)
            if idle == lines:
                break
        form.copy(registers, total, registers, row, width)
        error, fenced = form.rounded_error(registers, row), (0.0, 0.0)
        for line in range(lines):
            fence = int(tableau[line, LOW])
            k = sign * tableau[goal, width + line] / tableau[line, HIGH]
            if 0.0 < abs(k) < INFINITY:
                form.add_multiple(registers, total, k, fence, width)
                error += abs(k) * form.rounded_error(registers, fence)
                fenced = intervals.add(fenced, intervals.scale(form.bounds(registers, fence), k))
        form.settle(registers, total, error, form.EVERYTHING, width, squares)
        bound = intervals.subtract(form.bounds(registers, total), fenced)
        form.set_bounds(registers, row, intervals.meet(form.bounds(registers, row), bound))


@compiled
def approximate(registers: Floats, count: int, fences: Fences, width: int) -> None:
    """Squeeze the rows roughly into the fences. The result is fit only for taking moments."""
    guard = len(registers) - 2
    for fence in range(fences.first, fences.first + fences.rows):
        weight = form.inner_product(registers, fence, fence, FIRST_TERM, width)
        centre = registers[fence, CENTRE]
        radius = form.absolute_sum(registers, fence, FIRST_TERM, width)
        low, high = intervals.meet(
            (centre - radius, centre + radius), form.bounds(registers, fence)
        )
        if weight > 0.0 and high >= low:
            form.copy(registers, guard, registers, fence, width)
            squeeze = 1.0 - (high - low) / (2.0 * radius)
            registers[guard, CENTRE] = 0.0
            for row in range(count):
                share = form.inner_product(registers, row, guard, FIRST_TERM, width) / weight
                form.add_multiple(registers, row, -share * squeeze, guard, width)
                registers[row, CENTRE] += share * (0.5 * (low + high) - centre)
