"""Trees with affine leaves. CART would cut where the command is large; this cuts where it bends.

Each cut is the one after which two least-squares fits leave the least error, and the leaf that
gains most is cut first. A cut made early knew nothing of later ones, so then all are moved.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marvel_gen.dynamics.tape import Floats

Rows = NDArray[np.intp]
Path = tuple[bool, ...]  # from the root: True where it goes above the cut
_TRIED = np.linspace(0, 1, 18)[1:-1]  # the quantiles at which a feature may be cut
_RIDGE = 1e-9
_LEAST_GAIN = 1e-6  # of one command's variance
_MOVES = 3


class Cut(NamedTuple):
    gain: float
    feature: int
    value: float


class AffineTree:
    """`cuts` has the splits, and `rows` the leaves. All columns must have a spread of about 1."""

    def __init__(self, features: Floats, readings: Floats, commands: Floats) -> None:
        self._features, self._width = features, 1 + readings.shape[1]
        self._table = np.column_stack([np.ones(len(readings)), readings, commands])
        self._fewest = 4 * self._width  # rows on either side of a new cut
        self.cuts: dict[Path, Cut] = {}
        self.rows: dict[Path, Rows] = {(): np.arange(len(readings))}

    def grow(self, leaves: int, deepest: int) -> None:
        offers: dict[Path, Cut] = {}
        while len(self.rows) < leaves:
            paths = [path for path in self.rows if len(path) < deepest]
            offers |= {p: self._best_cut(self.rows[p]) for p in paths if p not in offers}
            path = max(paths, key=offers.__getitem__)
            if offers[path].gain <= _LEAST_GAIN * len(self._table):
                break
            self.cuts[path] = offers[path]
            self.rows |= self._routed(path, self.rows.pop(path))
        for _ in range(_MOVES):
            laws = {p: self._law(self._moments(rows)) for p, rows in self.rows.items()}
            for path in self.cuts:
                self._move(path, laws)

    def _routed(self, path: Path, rows: Rows) -> dict[Path, Rows]:
        """Which leaves these rows reach from this node."""
        if path not in self.cuts:
            return {path: rows}
        above = self._features[rows, self.cuts[path].feature] > self.cuts[path].value
        return self._routed((*path, False), rows[~above]) | self._routed((*path, True), rows[above])

    def _moments(self, rows: Rows) -> Floats:
        part = self._table[rows]
        return np.asarray(part.T @ part)

    def _law(self, moments: Floats) -> Floats:
        """The least-squares factors [..., regressor, command]."""
        width = self._width
        curvature = moments[..., :width, :width] + _RIDGE * moments[..., :1, :1] * np.eye(width)
        return np.asarray(np.linalg.solve(curvature, moments[..., :width, width:]))

    def _explained(self, moments: Floats) -> Floats:
        """By how much that law lowers the squared error."""
        pull = moments[..., : self._width, self._width :]
        return np.asarray((pull * self._law(moments)).sum(axis=(-2, -1)))

    def _best_cut(self, rows: Rows) -> Cut:
        best, whole, count = Cut(0.0, 0, 0.0), self._moments(rows), len(rows)
        for feature, column in enumerate(self._features[rows].T):
            values = column[order := column.argsort()]
            ends = np.unique(values.searchsorted(values[(_TRIED * count).astype(int)], "right"))
            if len(ends := ends[np.minimum(ends, count - ends) >= self._fewest]):
                below = np.cumsum([*map(self._moments, np.split(rows[order], ends)[:-1])], axis=0)
                sides = self._explained(np.array([below, whole - below])).sum(axis=0)
                gain, end = float(sides.max() - self._explained(whole)), ends[sides.argmax()]
                best = max(best, Cut(gain, feature, values[end - 1 : end + 1].mean()))
        return best

    def _errors(self, path: Path, rows: Rows, laws: dict[Path, Floats]) -> Floats:
        """Each row's squared error, were it sent to this node."""
        errors = np.zeros(len(self._table))
        for leaf, reaching in self._routed(path, rows).items():
            given, wanted = np.split(self._table[reaching], [self._width], axis=1)
            errors[reaching] = ((given @ laws[leaf] - wanted) ** 2).sum(axis=1)
        return errors[rows]

    def _move(self, path: Path, laws: dict[Path, Floats]) -> None:
        """To where the side above begins to fit better, unless that would starve a leaf."""
        cut = self.cuts[path]
        rows = np.concatenate([r for leaf, r in self.rows.items() if leaf[: len(path)] == path])
        rows = rows[self._features[rows, cut.feature].argsort()]
        values = self._features[rows, cut.feature]
        below, above = (self._errors((*path, side), rows, laws) for side in (False, True))
        end = np.where(np.diff(values) > 0, np.cumsum(below - above)[:-1], np.inf).argmin() + 1
        self.cuts[path] = cut._replace(value=values[end - 1 : end + 1].mean())
        if min(map(len, (moved := self._routed(path, rows)).values())) >= self._fewest:
            self.rows |= moved
        else:
            self.cuts[path] = cut
