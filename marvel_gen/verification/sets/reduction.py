"""Fewer symbols for the same set, or a slightly larger one.

Boxing the smallest generators would wrap again and again over a long horizon. Instead a generator
g is folded into a nearly parallel one b that is kept: g = k*b + r, so b grows by the factor
1 + |k|, and the short rest r takes g's place. The rests are folded into each other in the same way,
and only what remains of them is boxed.
"""

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats, Integers
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets.forms import ERROR, GROWTH, RADIUS, ROUNDING, Space

# Rows of the scratch matrix, which has a column for each symbol.
_LENGTH, _REST, _SHARE, _PARTNER, _FACTOR, _OVERLAP = range(6)
SCRATCH_ROWS = 6
_KEPT = -1.0
_ROUNDS = 2
_FOLD_BELOW = 0.5  # the squared sine of the angle; at a wider one, folding adds more than it saves


@compiled
def _choose(piece: Floats, first: int, width: int, keep: int, scratch: Floats) -> None:
    """Again and again keep the generator whose rest would be longest. Any choice is sound.

    Each row's RADIUS holds its weight in lengths and angles.
    """
    for line in range(SCRATCH_ROWS):
        form.clear(scratch, line, first, width)
    for row in range(len(piece)):
        for column in range(max(first, 0), width if piece[row, RADIUS] > 0.0 else 0):
            scratch[_LENGTH, column] += piece[row, RADIUS] * piece[row, column] ** 2
            scratch[_REST, column] = scratch[_LENGTH, column]
    for _ in range(keep if first < width else 0):
        best = first
        for column in range(first, width):
            best = column if scratch[_REST, column] > scratch[_REST, best] else best
        if not scratch[_REST, best] > 1e-20:
            return
        scratch[_REST, best], scratch[_FACTOR, best] = _KEPT, 1.0
        form.clear(scratch, _OVERLAP, first, width)
        for row in range(len(piece)):
            along = piece[row, RADIUS] * piece[row, best]
            for column in range(max(first, 0), width if along != 0.0 else 0):
                scratch[_OVERLAP, column] += along * piece[row, column]
        inverse = 1.0 / scratch[_LENGTH, best]
        for column in range(first, width):
            share = scratch[_OVERLAP, column] * inverse
            rest = max(scratch[_LENGTH, column] - share * scratch[_OVERLAP, column], 0.0)
            if rest < scratch[_REST, column] and rest < _FOLD_BELOW * scratch[_LENGTH, column]:
                scratch[_SHARE, column], scratch[_PARTNER, column] = share, best
                scratch[_REST, column] = rest


@compiled
def _fold(piece: Floats, first: int, width: int, scratch: Floats) -> int:
    """Fold as chosen, and move the kept generators to the front. Returns where the rests start."""
    for column in range(first, width):
        if scratch[_REST, column] != _KEPT and scratch[_SHARE, column] != 0.0:
            scratch[_FACTOR, int(scratch[_PARTNER, column])] += abs(scratch[_SHARE, column])
    rests = first
    for row in range(len(piece)):
        if form.absolute_sum(piece, row, first, width) > 0.0:
            for column in range(first, width):
                if scratch[_REST, column] != _KEPT:
                    partner = piece[row, int(scratch[_PARTNER, column])]
                    piece[row, column] -= scratch[_SHARE, column] * partner
            rests = first
            for column in range(first, width):
                if scratch[_REST, column] == _KEPT:
                    grown = piece[row, column] * (scratch[_FACTOR, column] * GROWTH)
                    piece[row, column], piece[row, rests] = piece[row, rests], grown
                    rests += 1
            piece[row, ERROR] += ROUNDING * form.absolute_sum(piece, row, first, width)
    return rests


@compiled
def reduce_symbols(
    piece: Floats, width: int, keep: int, tracked: Integers, space: Space, scratch: Floats
) -> int:
    """Leave at most `keep` symbols and one for each tracked row. Returns the new width."""
    kept = space.first_symbol
    for row in range(len(piece)):
        radius = form.absolute_sum(piece, row, kept, width)
        piece[row, RADIUS] = 1.0 / (radius * radius) if radius > 1e-140 else 0.0
    for _ in range(_ROUNDS):
        _choose(piece, kept, width, keep // _ROUNDS, scratch)
        kept = _fold(piece, kept, width, scratch)
    for row in range(len(piece)):
        error = piece[row, ERROR] + form.absolute_sum(piece, row, kept, width)
        form.settle(piece, row, error, form.bounds(piece, row), kept, space.squares)
    for index in range(len(tracked)):
        kept = form.name_error(piece, tracked[index], kept)
    return kept
