"""Sheared boxes: how several sets become one.

Given rows z_0, z_1, ..., a sheared box bounds each z_i, and each residual
y_i = z_i - sum(shear[i, j]*z_j for j < i). Any shear is sound. It is fitted by regression, so that
the box is thin where the sets are, and being triangular it needs no inverse.
"""

from typing import NamedTuple

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats, Integers
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets import intervals
from marvel_gen.verification.sets.fences import add_fence, tighten
from marvel_gen.verification.sets.forms import CENTRE, ERROR, FIRST_TERM, Space
from marvel_gen.verification.sets.intervals import INFINITY
from marvel_gen.verification.sets.machine import Machine

NO_COLUMN = 0
NEGLIGIBLE = 1e-14  # a range this narrow, relative to its ends, is a point that was rounded
_DEPENDENT_BELOW = 1e-9  # a row with less of its variance unexplained is not regressed on


class ShearedBox(NamedTuple):
    """Entry i describes row `rows[i]`. The arrays may be longer than `rows`."""

    rows: Integers
    shear: Floats
    residuals: Floats  # low and high
    ranges: Floats  # low and high


class Moments(NamedTuple):
    """Sums over the sets, about the first one's centre."""

    origin: Floats
    first: Floats
    second: Floats


@compiled
def add_moments(moments: Moments, seen: int, forms: Floats, rows: Integers, width: int) -> None:
    """Count in one more set, as if its symbols were independent and uniform."""
    origin, first, second = moments
    for i in range(len(rows)):
        if seen == 0:
            origin[i], first[i] = forms[rows[i], CENTRE], 0.0
            form.clear(second, i, 0, i + 1)
        offset = forms[rows[i], CENTRE] - origin[i]
        first[i] += offset
        second[i, i] += forms[rows[i], ERROR] ** 2 / 3.0
        for j in range(i + 1):
            spread = form.inner_product(forms, rows[i], rows[j], FIRST_TERM, width) / 3.0
            second[i, j] += spread + offset * (forms[rows[j], CENTRE] - origin[j])


@compiled
def fit(
    box: ShearedBox, moments: Moments, seen: int, sheared_from: int, sheared_to: int, least: float
) -> None:
    """Regress each row on those before it, by Gram-Schmidt, and empty the bounds.

    Rows before `sheared_from` are only regressed on, and only where they explain the `least` share
    of the variance. Rows from `sheared_to` take no part.
    """
    unexplained, first, second = moments  # `origin` is done with, and is reused
    shear = box.shear
    for i in range(len(box.rows)):
        form.clear(shear, i, 0, i)
        for j in range(i + 1):
            second[i, j] = second[i, j] / seen - first[i] * first[j] / seen**2
        left = second[i, i]
        for j in range(i if i < sheared_to else 0):
            overlap = second[i, j]
            for k in range(j):
                overlap -= shear[j, k] * second[i, k]
            share = overlap / unexplained[j]
            if abs(share) < INFINITY and (j >= sheared_from or share * overlap >= least * left):
                left -= share * overlap
                shear[i, j] += share
                for k in range(j):
                    shear[i, k] -= share * shear[j, k]
        unexplained[i] = left if left > _DEPENDENT_BELOW * second[i, i] else 0.0
    for i in range(len(box.rows)):
        for j in range(i):
            shear[i, j] = shear[i, j] if i >= sheared_from and abs(shear[i, j]) < INFINITY else 0.0
        form.set_bounds(box.residuals, i, (INFINITY, -INFINITY))
        form.set_bounds(box.ranges, i, (INFINITY, -INFINITY))


@compiled
def _weighted_sum(
    forms: Floats, to: int, box: ShearedBox, i: int, sign: float, width: int, squares: Integers
) -> None:
    """Add sign*sum(shear[i, j]*z_j) to a settled row."""
    error, known = form.rounded_error(forms, to), form.bounds(forms, to)
    for j in range(i):
        weight, row = sign * box.shear[i, j], box.rows[j]
        if weight != 0.0:
            form.add_multiple(forms, to, weight, row, width)
            error += abs(weight) * form.rounded_error(forms, row)
            known = intervals.add(known, intervals.scale(form.bounds(forms, row), weight))
    form.settle(forms, to, error, known, width, squares)


@compiled
def cover(box: ShearedBox, registers: Floats, width: int, machine: Machine) -> None:
    """Grow the box's bounds until it holds this set."""
    residual, squares = len(registers) - 1, machine.space.squares
    for i in range(len(box.rows)):
        tighten(registers, box.rows[i], machine.fences, width, squares)
        form.copy(registers, residual, registers, box.rows[i], width)
        _weighted_sum(registers, residual, box, i, -1.0, width, squares)
        if form.absolute_sum(box.shear, i, 0, i) > 0.0:
            tighten(registers, residual, machine.fences, width, squares)
        spanned = intervals.hull(form.bounds(box.residuals, i), form.bounds(registers, residual))
        form.set_bounds(box.residuals, i, spanned)
        spanned = intervals.hull(form.bounds(box.ranges, i), form.bounds(registers, box.rows[i]))
        form.set_bounds(box.ranges, i, spanned)


@compiled
def rebuild_row(
    box: ShearedBox, i: int, forms: Floats, column: int, width: int, space: Space
) -> None:
    """Make row i from the rows before it. An unused `column`, if any, spans its residual."""
    row = box.rows[i]
    form.set_interval(forms, row, form.bounds(box.residuals, i), width)
    if column != NO_COLUMN:
        form.move_error(forms, row, column)
    _weighted_sum(forms, row, box, i, 1.0, width, space.squares)
    form.set_bounds(forms, row, intervals.meet(form.bounds(forms, row), form.bounds(box.ranges, i)))


@compiled
def rebuild(
    box: ShearedBox, tracked: int, piece: Floats, defaults: Floats, machine: Machine
) -> int:
    """Make a whole piece, with `defaults` as the bounds of other rows. Returns its width.

    Of the first `tracked` rows, those with a range get the polynomial's variables, then symbols.
    """
    space = machine.space
    width, variable = space.first_symbol, FIRST_TERM
    for row in range(len(piece)):
        form.set_interval(piece, row, form.bounds(defaults, row), width)
    for i in range(len(box.rows)):
        low, high = form.bounds(box.residuals, i)
        column = NO_COLUMN
        if i < tracked and high - low > NEGLIGIBLE * max(abs(low), abs(high)):
            if variable < FIRST_TERM + space.variables:
                column, variable = variable, variable + 1
            else:
                column, width = width, form.new_column(piece, len(piece), width)
        rebuild_row(box, i, piece, column, width, space)
        add_fence(piece, machine.fences, box.rows[i], form.bounds(piece, box.rows[i]), width)
    return width
