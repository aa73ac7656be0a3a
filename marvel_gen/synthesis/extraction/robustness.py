"""How far readings must move before a tree gives another command."""

from collections.abc import Iterator, Sequence

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import InputError
from marvel_gen.synthesis.extraction.trees import Leaf, Node, Tree

Bounds = dict[tuple[float, ...], tuple[float, float]]  # low < direction . readings <= high
_UNBOUNDED = -np.inf, np.inf


class Robustness:
    """Called with readings, it gives the L-infinity distance to any with another command.

    A leaf is a slab for each direction on its path. Where those share no sensor, as in a box, the
    distance to the leaf is that to its farthest slab. Otherwise it is a linear program's optimum.
    """

    def __init__(self, tree: Tree) -> None:
        leaves, cells = zip(*_cells(tree.root, {}), strict=True)
        laws = np.array([leaf.laws for leaf in leaves])
        if laws[..., :-1].any():
            raise InputError("robustness is for trees whose leaves are constants")
        self.tree = tree
        self._commands = laws[..., -1].clip(*np.array(list(tree.limits.values())).T)
        directions = sorted({direction for cell in cells for direction in cell})
        ends = np.array([[cell.get(d, _UNBOUNDED) for d in directions] for cell in cells])
        rows = np.reshape(directions, (len(directions), len(tree.sensors)))
        lengths = np.abs(rows).sum(axis=1)
        self._directions = rows / lengths[:, None]
        self._low, self._high = np.moveaxis(ends.reshape(len(cells), -1, 2), 2, 0) / lengths
        bounded = np.isfinite(self._low) | np.isfinite(self._high)
        self._coupled = (bounded @ (rows != 0).astype(int) > 1).any(axis=1)

    def __call__(self, readings: Sequence[float]) -> float:
        """Infinite if the tree has no other command."""
        point, sensors = np.asarray(readings, np.float64), self.tree.sensors
        if point.shape != (len(sensors),) or not np.isfinite(point).all():
            raise InputError(f"a point is a finite number for each of {', '.join(sensors)}")
        along = self._directions @ point
        gaps = np.maximum(self._low - along, along - self._high).max(axis=1, initial=0)
        gaps[(self._commands == self.tree(point[None])).all(axis=1)] = np.inf
        least = float(gaps[~self._coupled].min(initial=np.inf))
        for leaf in sorted(np.flatnonzero(gaps < least), key=gaps.__getitem__):
            if gaps[leaf] < least:
                least = min(least, self._distance(int(leaf), along))
        return least

    def _distance(self, leaf: int, along: Floats) -> float:
        """The least d with a move in [-d, d] on each sensor that ends in the leaf."""
        from scipy.optimize import linprog

        axes = np.eye(len(self.tree.sensors))
        rows = np.vstack([self._directions, -self._directions, axes, -axes])
        room = np.r_[self._high[leaf] - along, along - self._low[leaf], np.zeros(2 * len(axes))]
        by_distance = np.where(np.arange(len(rows)) < 2 * len(along), 0.0, -1.0)
        used, cost = np.isfinite(room), np.r_[np.zeros(len(axes)), 1]
        optimum = linprog(cost, np.c_[rows, by_distance][used], room[used], bounds=(None, None))
        if optimum.status not in (0, 2):  # 2: no readings reach this leaf
            raise ArithmeticError(optimum.message)
        return float(optimum.fun) if optimum.success else np.inf


def _cells(node: Node, bounds: Bounds) -> Iterator[tuple[Leaf, Bounds]]:
    """Without the leaves that two guards on one direction shut off."""
    if isinstance(node, Leaf):
        yield node, bounds
    elif not any(node.direction):
        yield from _cells(node.below if node.threshold >= 0 else node.above, bounds)
    else:
        factor = next(filter(None, node.direction))
        direction, cut = tuple(d / factor for d in node.direction), node.threshold / factor
        below, above = (node.below, node.above) if factor > 0 else (node.above, node.below)
        if factor < 0:
            cut = float(np.nextafter(cut, -np.inf))  # the guard's own value now lies above
        low, high = bounds.get(direction, _UNBOUNDED)
        for side, ends in (below, (low, min(high, cut))), (above, (max(low, cut), high)):
            if ends[0] < ends[1]:
                yield from _cells(side, bounds | {direction: ends})
