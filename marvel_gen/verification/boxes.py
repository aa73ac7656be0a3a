"""Sheared boxes over a model's merged rows, as Python handles them."""

from collections.abc import Iterable

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.model import Model
from marvel_gen.verification.sets.forms import HIGH, LOW
from marvel_gen.verification.sets.sheared import NEGLIGIBLE, ShearedBox
from marvel_gen.verification.spaces import MAX_VARIABLES

FLIP = np.array([1.0, -1.0])  # makes a high bound a low one, so that one minimum takes a hull


def hull_of(bounds: Floats | list[Floats]) -> Floats:
    """Over the first axis, of an array whose last holds low and high."""
    return np.asarray((np.asarray(bounds) * FLIP).min(axis=0) * FLIP)


def plain_box(model: Model, ranges: Floats) -> ShearedBox:
    rows = model.system.rows.merged
    return ShearedBox(rows, np.zeros((len(rows), len(rows))), ranges, ranges)


def empty_box(model: Model, shear: Floats | None = None) -> ShearedBox:
    box = copy(plain_box(model, np.full((len(model.system.rows.merged), 2), np.inf * FLIP)))
    return box if shear is None else box._replace(shear=shear)


def copy(box: ShearedBox) -> ShearedBox:
    return box._replace(residuals=box.residuals.copy(), ranges=box.ranges.copy())


def hull(boxes: Iterable[ShearedBox | None]) -> ShearedBox:
    """Of boxes that share one shear."""
    given = [box for box in boxes if box is not None]
    residuals, ranges = hull_of([b.residuals for b in given]), hull_of([b.ranges for b in given])
    return given[0]._replace(residuals=residuals, ranges=ranges)


def holds(outer: ShearedBox, inner: ShearedBox | None) -> bool:
    """Whether one box is sure to hold another with the same shear."""
    if inner is None or not np.array_equal(inner.shear, outer.shear):
        return False
    pairs = (outer.residuals, inner.residuals), (outer.ranges, inner.ranges)
    return all((big * FLIP <= small * FLIP).all() for big, small in pairs)


def padded(model: Model, box: ShearedBox, share: float) -> ShearedBox:
    """Wider on each side by a share of its width, in all but parameters, modes and clocks."""
    rows, box = model.system.rows, copy(box)
    for bounds in box.residuals, box.ranges:
        moving = bounds[rows.parameters : rows.sheared]
        moving -= np.outer(moving[:, HIGH] - moving[:, LOW], share * FLIP)
    return box


def open_clocks(model: Model, bounds: Floats) -> None:
    """Let the clocks be as late as they like, and the timers as early."""
    first_clock = model.system.rows.sheared + len(model.modes)
    bounds[first_clock:, HIGH] = np.inf
    bounds[first_clock : first_clock + len(model.loop.timers), LOW] = -model.system.jumps.period


def wide_entries(model: Model, box: ShearedBox) -> list[int]:
    """The entries that become the polynomial's variables, in order."""
    residuals = enumerate(box.residuals[: model.system.rows.sheared].tolist())
    wide = [i for i, (low, high) in residuals if high - low > NEGLIGIBLE * max(-low, high)]
    return wide[:MAX_VARIABLES]


def halves(box: ShearedBox, entry: int) -> list[ShearedBox]:
    parts = [box._replace(residuals=box.residuals.copy()) for _ in (LOW, HIGH)]
    middle = (box.residuals[entry] / 2).sum()
    parts[0].residuals[entry, HIGH] = parts[1].residuals[entry, LOW] = middle
    return parts
