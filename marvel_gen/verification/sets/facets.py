"""Fences across the corners of a merged piece.

A box that turns with the flow, and is boxed again in every period, grows faster than most loops
contract. A rounder shape does not. A facet is a row of a matrix: its bounds, then the weights of
the merged rows whose sum they bound. Any weights are sound.
"""

import numpy as np

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets.fences import add_fence, tighten
from marvel_gen.verification.sets.forms import HIGH, LOW
from marvel_gen.verification.sets.intervals import INFINITY
from marvel_gen.verification.sets.machine import Machine
from marvel_gen.verification.sets.record import include
from marvel_gen.verification.sets.sheared import ShearedBox

FIRST_WEIGHT = 2
MAX_FACETS = 6
_FLAT_BELOW = 1e-3  # of an entry's range: a residual this narrow makes no corner worth cutting


@compiled
def _side(box: ShearedBox, i: int) -> float:
    """The length of the box along a residual, or 0 if it is flat there."""
    side = box.residuals[i, HIGH] - box.residuals[i, LOW]
    low, high = form.bounds(box.ranges, i)
    return side if _FLAT_BELOW * (high - low) + 1e-9 * abs(high) < side < INFINITY else 0.0


@compiled
def _add_residual(facets: Floats, facet: int, box: ShearedBox, i: int, share: float) -> None:
    weight = share / _side(box, i)
    facets[facet, FIRST_WEIGHT + i] += weight
    for j in range(i):
        facets[facet, FIRST_WEIGHT + j] -= weight * box.shear[i, j]


@compiled
def choose(facets: Floats, box: ShearedBox, first: int, stop: int) -> int:
    """Directions between each two of these residuals, with empty bounds. Returns their number."""
    sides = count = 0
    for i in range(first, stop):
        sides += _side(box, i) > 0.0
    quarter = 1 + max(len(facets) // max(sides * (sides - 1), 1), 1)  # angles in a right angle
    for i in range(first, stop):
        for j in range(first, i if _side(box, i) > 0.0 else 0):
            for angle in range(1, 2 * quarter if _side(box, j) > 0.0 else 0):
                if angle != quarter and count < len(facets):
                    form.clear(facets, count, FIRST_WEIGHT, facets.shape[1])
                    form.set_bounds(facets, count, (INFINITY, -INFINITY))
                    _add_residual(facets, count, box, i, np.cos(0.5 * np.pi * angle / quarter))
                    _add_residual(facets, count, box, j, np.sin(0.5 * np.pi * angle / quarter))
                    count += 1
    return count


@compiled
def _sum(
    facets: Floats, facet: int, box: ShearedBox, registers: Floats, width: int, machine: Machine
) -> int:
    """The register that now holds the facet's sum."""
    to, error = len(registers) - 1, 0.0
    form.clear(registers, to, form.CENTRE, width)
    for i in range(len(box.rows)):
        weight = facets[facet, FIRST_WEIGHT + i]
        if weight != 0.0:
            form.add_multiple(registers, to, weight, box.rows[i], width)
            error += abs(weight) * form.rounded_error(registers, box.rows[i])
    form.settle(registers, to, error, form.EVERYTHING, width, machine.space.squares)
    return to


@compiled
def cover(
    facets: Floats, count: int, box: ShearedBox, registers: Floats, width: int, machine: Machine
) -> None:
    """Grow the facets' bounds until they hold this set."""
    for facet in range(count):
        row = _sum(facets, facet, box, registers, width, machine)
        tighten(registers, row, machine.fences, width, machine.space.squares)
        include(facets, facet, form.bounds(registers, row))


@compiled
def fence_in(
    facets: Floats, count: int, box: ShearedBox, registers: Floats, width: int, machine: Machine
) -> None:
    for facet in range(count):
        row = _sum(facets, facet, box, registers, width, machine)
        add_fence(registers, machine.fences, row, form.bounds(facets, facet), width)
