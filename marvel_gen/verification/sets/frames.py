"""Gram-Schmidt on the rows of a matrix whose columns are a zonotope's generators.

A set is often thin, as where a fast mode has died out. What is added along an axis then sticks out
of it, into directions that feedback is slow to undo. So lengths are measured, and boxes are drawn,
in a frame that is fitted to the generators.
"""

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets.forms import ERROR, GROWTH, ROUNDING, UNDERFLOW

_THINNEST = 1e-5  # of a row's squared length: what is left of it counts as at least so much


@compiled
def _take_out(rows: Floats, row: int, pivot: int, inverse: float, start: int, stop: int) -> float:
    """Subtract the multiple of the pivot that leaves the row shortest, and return it."""
    share = form.inner_product(rows, row, pivot, start, stop) * inverse
    for column in range(max(start, 0), stop if share != 0.0 else 0):
        rows[row, column] -= share * rows[pivot, column]
    return share


@compiled
def whiten(whitened: Floats, forms: Floats, start: int, stop: int) -> int:
    """About orthonormal rows that span these columns of the forms. Returns their number."""
    found = 0
    for row in range(len(forms)):
        before = form.inner_product(forms, row, row, start, stop)
        if not before > UNDERFLOW**2:
            continue
        form.copy(whitened, found, forms, row, stop)
        for pivot in range(found):
            _take_out(whitened, found, pivot, 1.0, start, stop)
        left = form.inner_product(whitened, found, found, start, stop)
        if left > _THINNEST**2 * before:
            scale = (left + _THINNEST * before) ** -0.5
            for column in range(max(start, 0), stop):
                whitened[found, column] *= scale
            found += 1
    return found


@compiled
def box_in(generators: Floats, start: int, stop: int, forms: Floats, width: int, most: int) -> int:
    """Add the zonotope to unsettled forms, as at `most` so many new symbols. Returns the width.

    A row of absolute sum r is r times some number in [-1, 1], which is the new symbol. Each later
    row is a share of this one plus a rest, which takes its place.
    """
    widest = width + most
    for row in range(len(forms)):
        radius = form.absolute_sum(generators, row, start, stop) * GROWTH
        if not (forms[row, ERROR] + 1e6 * UNDERFLOW < radius < 1e100 and width < widest):
            forms[row, ERROR] += radius
            continue
        width = form.new_column(forms, len(forms), width)
        forms[row, width - 1] = radius
        inverse = 1.0 / form.inner_product(generators, row, row, start, stop)
        for later in range(row + 1, len(forms)):
            share = _take_out(generators, later, row, inverse, start, stop)
            if share != 0.0:
                forms[later, width - 1] = share * radius
                rest = form.absolute_sum(generators, later, start, stop)
                forms[later, ERROR] += ROUNDING * (abs(share) * radius + rest)
    return width
