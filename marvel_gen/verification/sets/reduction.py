"""Fewer symbols for the same set, or a slightly larger one.

Boxing the smallest generators would wrap again and again over a long horizon. Instead a generator
g is folded into a nearly parallel one b that is kept: g = k*b + r, so b grows by the factor
1 + |k|, and only the small rest r is boxed.
"""

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats, Integers
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets.forms import ERROR, GROWTH, ROUNDING, Space

# Rows of the scratch matrix, which has a column for each symbol.
_LENGTH, _REST, _SHARE, _PARTNER, _FACTOR, _OVERLAP = range(6)
SCRATCH_ROWS = 6
_KEPT = -1.0


@compiled
def _weight(piece: Floats, row: int, first: int, width: int) -> float:
    """Makes rows in different units count alike."""
    radius = form.absolute_sum(piece, row, first, width)
    return 1.0 / (radius * radius) if radius > 1e-140 else 0.0


@compiled
def _choose(piece: Floats, first: int, width: int, keep: int, scratch: Floats) -> None:
    """Again and again keep the generator whose rest would be longest. Any choice is sound."""
    for line in range(SCRATCH_ROWS):
        form.clear(scratch, line, first, width)
    for row in range(len(piece)):
        weight = piece[row, form.RADIUS] = _weight(piece, row, first, width)
        for column in range(first, width if weight > 0.0 else 0):
            part = weight * piece[row, column] ** 2
            scratch[_LENGTH, column] += part
            scratch[_OVERLAP, column] = max(scratch[_OVERLAP, column], part)
    for column in range(first, width):
        scratch[_REST, column] = scratch[_LENGTH, column] - scratch[_OVERLAP, column]
    for _ in range(keep):
        best = first
        for column in range(first, width):
            best = column if scratch[_REST, column] > scratch[_REST, best] else best
        if not scratch[_REST, best] > 1e-24:
            return
        scratch[_REST, best], scratch[_FACTOR, best] = _KEPT, 1.0
        form.clear(scratch, _OVERLAP, first, width)
        for row in range(len(piece)):
            along = piece[row, form.RADIUS] * piece[row, best]
            for column in range(max(first, 0), width if along != 0.0 else 0):
                scratch[_OVERLAP, column] += along * piece[row, column]
        for column in range(first, width):
            share = scratch[_OVERLAP, column] / scratch[_LENGTH, best]
            rest = max(scratch[_LENGTH, column] - share * scratch[_OVERLAP, column], 0.0)
            if rest < scratch[_REST, column]:
                scratch[_REST, column], scratch[_SHARE, column] = rest, share
                scratch[_PARTNER, column] = best


@compiled
def reduce_symbols(
    piece: Floats, width: int, keep: int, tracked: Integers, space: Space, scratch: Floats
) -> int:
    """Leave at most `keep` symbols and one for each tracked row. Returns the new width."""
    first = space.first_symbol
    _choose(piece, first, width, keep, scratch)
    for column in range(first, width):
        if scratch[_REST, column] != _KEPT and scratch[_SHARE, column] != 0.0:
            scratch[_FACTOR, int(scratch[_PARTNER, column])] += abs(scratch[_SHARE, column])
    kept = first
    for row in range(len(piece)):
        error = 0.0
        for column in range(first, width):
            if scratch[_REST, column] != _KEPT:
                folded = scratch[_SHARE, column] * piece[row, int(scratch[_PARTNER, column])]
                error += abs(piece[row, column] - folded) + ROUNDING * abs(folded)
        kept = first
        for column in range(first, width):
            if scratch[_REST, column] == _KEPT:
                piece[row, kept] = piece[row, column] * (scratch[_FACTOR, column] * GROWTH)
                error += ROUNDING * abs(piece[row, kept])
                kept += 1
        known = form.bounds(piece, row)
        form.settle(piece, row, piece[row, ERROR] + error, known, kept, space.squares)
    for index in range(len(tracked)):
        kept = form.name_error(piece, tracked[index], kept)
    return kept
