"""How hard a flow may try. Each ladder climbs from a cheap effort to a costly one."""

from marvel_gen.verification.sets.facets import MAX_FACETS
from marvel_gen.verification.sets.layout import Effort

# Each effort has a rank: the higher, the later it starts and the less work it gets.
Ladder = list[tuple[int, Effort]]

QUICK = Effort(5e-4, coarsest=0, headroom=5, refinements=2, symbols=18, pieces=1, cuts=False)
FINE = Effort(5e-5, coarsest=0, headroom=7, refinements=4, symbols=32, pieces=1, cuts=False)
FINER = Effort(2e-6, coarsest=2, headroom=10, refinements=7, symbols=48, pieces=1, cuts=False)
FINEST = Effort(5e-8, coarsest=5, headroom=16, refinements=10, symbols=96, pieces=1, cuts=False)
CUTTING = QUICK._replace(symbols=6, cuts=True)
FEWEST_PIECES_WITH_JUMPS = 32
_ROUND_PIECES = 4, 16
_PIECES = 32, 128, 512, 1536


def finer(lowest: int) -> Ladder:
    """Smaller steps and more symbols, for one piece."""
    return [(lowest, QUICK), (lowest + 1, FINE), (lowest + 3, FINER), (lowest + 5, FINEST)]


def cutting(lowest: int) -> tuple[Ladder, Ladder]:
    """For guards: a few round pieces, then many plain ones; and the latter with smaller steps."""
    rounded = [CUTTING._replace(pieces=count, facets=MAX_FACETS) for count in _ROUND_PIECES]
    plain = [CUTTING._replace(pieces=count) for count in _PIECES]
    fine = [FINER._replace(pieces=count, cuts=True) for count in _PIECES]
    return list(enumerate(rounded + plain, lowest)), list(enumerate(fine, lowest + 4))


def with_jumps(lowest: int) -> Ladder:
    """Ever more pieces, for the times at which a parameter may have jumped."""
    counts = [count for count in _PIECES if count > FEWEST_PIECES_WITH_JUMPS]
    return list(enumerate([QUICK._replace(pieces=n, facets=MAX_FACETS) for n in counts], lowest))
