"""A zonotope with many generators, enclosed in a parallelotope that is fitted to it.

A set is often thin, as where a fast mode has died out. A box along the axes would stick out of it,
into directions that feedback is slow to undo.
"""

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets.forms import ERROR, GROWTH, ROUNDING, UNDERFLOW


@compiled
def add_zonotope(forms: Floats, width: int, generators: Floats, count: int) -> int:
    """Add it to unsettled forms, with at most one new symbol for each. Returns the new width.

    A row of `generators` with absolute sum r stands for r times some number in [-1, 1], which is
    the new symbol. Each later row is a share of this one plus a rest, which takes its place.
    """
    for row in range(len(forms)):
        radius = form.absolute_sum(generators, row, 0, count) * GROWTH
        if not forms[row, ERROR] + 1e6 * UNDERFLOW < radius < 1e100:
            forms[row, ERROR] += radius
            continue
        width = form.new_column(forms, len(forms), width)
        forms[row, width - 1] = radius
        length = form.inner_product(generators, row, row, 0, count)
        for later in range(row + 1, len(forms)):
            share = form.inner_product(generators, later, row, 0, count) / length
            for column in range(count):
                generators[later, column] -= share * generators[row, column]
            forms[later, width - 1] = share * radius
            rest = form.absolute_sum(generators, later, 0, count)
            forms[later, ERROR] += ROUNDING * (abs(share) * radius + rest)
    return width
