"""Fewer symbols for the same set, or a slightly larger one.

Boxing the smallest generators would wrap again and again over a long horizon. Instead a generator
g is folded into a nearly parallel one b that is kept: g = k*b + r, so b grows by the factor
1 + |k|, and the short rest r takes g's place. The rests are folded into each other in the same way,
and only what remains of them is boxed.
"""

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets import frames
from marvel_gen.verification.sets.forms import ERROR, GROWTH, ROUNDING, Space

# Rows of the scratch matrix, which has a column for each symbol.
_LENGTH, _REST, _SHARE, _PARTNER, _FACTOR, _OVERLAP = range(6)
SCRATCH_ROWS = 6
_KEPT = -1.0
_ROUNDS = 2
_FOLD_BELOW = 0.5  # the squared sine of the angle; at a wider one, folding adds more than it saves


@compiled
def _choose(
    whitened: Floats, rows: int, first: int, width: int, keep: int, scratch: Floats
) -> None:
    """Again and again keep the generator whose rest would be longest. Any choice is sound."""
    for line in range(SCRATCH_ROWS):
        form.clear(scratch, line, first, width)
    for row in range(rows):
        for column in range(max(first, 0), width):
            scratch[_LENGTH, column] += whitened[row, column] ** 2
            scratch[_REST, column] = scratch[_LENGTH, column]
    for _ in range(keep if first < width else 0):
        best = first
        for column in range(first, width):
            best = column if scratch[_REST, column] > scratch[_REST, best] else best
        if not scratch[_REST, best] > 1e-20:
            return
        scratch[_REST, best], scratch[_FACTOR, best] = _KEPT, 1.0
        form.clear(scratch, _OVERLAP, first, width)
        for row in range(rows):
            along = whitened[row, best]
            for column in range(max(first, 0), width):
                scratch[_OVERLAP, column] += along * whitened[row, column]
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
    piece: Floats, width: int, keep: int, boxed: int, space: Space, scratch: Floats, spare: Floats
) -> int:
    """Leave at most `keep` + `boxed` symbols. Returns the width. `spare` can hold a piece."""
    kept = space.first_symbol
    for _ in range(_ROUNDS):
        rows = frames.whiten(spare, piece, space.first_symbol, width)
        _choose(spare, rows, kept, width, keep // _ROUNDS, scratch)
        kept = _fold(piece, kept, width, scratch)
    for row in range(len(piece)):
        form.copy(spare, row, piece, row, width)
    width = frames.box_in(spare, kept, width, piece, kept, min(boxed, width - kept))
    for row in range(len(piece)):
        form.settle(piece, row, piece[row, ERROR], form.bounds(piece, row), width, space.squares)
    return width
