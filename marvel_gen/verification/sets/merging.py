"""Keeping the pieces few: similar ones become one."""

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.sets import facets, sheared
from marvel_gen.verification.sets.fences import approximate, are_full
from marvel_gen.verification.sets.forms import HIGH, LOW
from marvel_gen.verification.sets.intervals import INFINITY
from marvel_gen.verification.sets.layout import Pool, Rows, Tally
from marvel_gen.verification.sets.machine import Machine
from marvel_gen.verification.sets.pieces import copy_rows, drop_piece, load
from marvel_gen.verification.sets.sheared import ShearedBox


@compiled
def _distance(pieces: Floats, a: int, b: int, rows: Rows, spans: Floats) -> float:
    """At most 1 between pieces in the same mode."""
    most = penalty = 0.0
    for i in range(len(rows.merged)):
        row, cap = rows.merged[i], rows.likeness[i, 1]
        gap = abs(min(pieces[a, row, LOW], cap) - min(pieces[b, row, LOW], cap))
        gap += abs(min(pieces[a, row, HIGH], cap) - min(pieces[b, row, HIGH], cap))
        if gap > 0.0:
            most, penalty = max(most, 0.5 * gap / spans[i]), penalty + rows.likeness[i, 0]
    return most + penalty


@compiled
def _cluster(pool: Pool, rows: Rows, first: int, most: int, radius: float) -> None:
    """Gonzalez's farthest-point clustering. Each piece's entry in `clusters` is its centre."""
    count, spans = pool.tallies[Tally.PIECES.value], pool.moments.first  # borrowed as scratch
    for i in range(len(rows.merged)):
        low, high = INFINITY, -INFINITY
        for piece in range(first, count):
            low = min(low, pool.pieces[piece, rows.merged[i], LOW])
            high = max(high, pool.pieces[piece, rows.merged[i], HIGH])
        spans[i] = min(high, rows.likeness[i, 1]) - low
    centre = first
    for turn in range(most):
        farthest = centre
        for piece in range(first, count):
            distance = _distance(pool.pieces, piece, centre, rows, spans)
            if turn == 0 or piece == centre or distance < pool.distances[piece]:
                pool.distances[piece], pool.clusters[piece] = distance, centre
        for piece in range(first, count):
            farthest = piece if pool.distances[piece] > pool.distances[farthest] else farthest
        pool.tallies[Tally.WORK.value] += 3 * (count - first) * len(rows.merged)
        if not pool.distances[farthest] > radius:
            return
        centre = farthest


@compiled
def enclose(
    pool: Pool, rows: Rows, box: ShearedBox, first: int, cluster: int, refit: bool, machine: Machine
) -> None:
    """Grow the box over this cluster's pieces, or with `refit` make it anew for them."""
    count, seen = pool.tallies[Tally.PIECES.value], 0
    for piece in range(first, count if refit else 0):
        if pool.clusters[piece] == cluster:
            width = load(pool, piece)
            approximate(pool.registers, pool.pieces.shape[1], machine.fences, width)
            sheared.add_moments(pool.moments, seen, pool.registers, box.rows, width)
            seen += 1
    if refit:
        sheared.fit(box, pool.moments, seen, rows.parameters, rows.sheared, pool.least_explained)
    for piece in range(first, count):
        if pool.clusters[piece] == cluster:
            sheared.cover(box, pool.registers, load(pool, piece), machine)
            pool.tallies[Tally.WORK.value] += len(box.rows) ** 2 * (15 + pool.widths[piece])


@compiled
def _remake(pool: Pool, rows: Rows, first: int, centre: int, machine: Machine) -> None:
    """Make the centre a piece that holds its whole cluster."""
    box, registers, forms = pool.box, pool.registers, pool.pieces[centre]
    enclose(pool, rows, box, first, centre, True, machine)
    count = facets.choose(pool.facets, box, rows.parameters, rows.sheared)
    for piece in range(first, pool.tallies[Tally.PIECES.value] if count else 0):
        if pool.clusters[piece] == centre:
            facets.cover(pool.facets, count, box, registers, load(pool, piece), machine)
    pool.widths[centre] = sheared.rebuild(box, rows.sheared, forms, rows.defaults, machine)
    facets.fence_in(pool.facets, count, box, registers, load(pool, centre), machine)
    copy_rows(forms, registers, len(forms), pool.widths[centre])


@compiled
def merge(pool: Pool, rows: Rows, first: int, most: int, radius: float, machine: Machine) -> None:
    """Merge the pieces from `first` on into at most `most`; into fewer, if within `radius`.

    A piece that is left alone is made anew too, if its next cut would cost it a fence.
    """
    count = pool.tallies[Tally.PIECES.value]
    _cluster(pool, rows, first, most, radius)
    for centre in range(first, count):
        members = 0
        for piece in range(first, count if pool.clusters[centre] == centre else 0):
            members += pool.clusters[piece] == centre
        if members > 1 or (members and are_full(pool.pieces[centre], machine.fences)):
            _remake(pool, rows, first, centre, machine)
    for piece in range(count - 1, first - 1, -1):
        if pool.clusters[piece] != piece:
            drop_piece(pool, piece)
