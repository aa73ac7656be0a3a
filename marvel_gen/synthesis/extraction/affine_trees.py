"""Trees with affine leaves. CART would cut where the command is large; this cuts where it bends.

Each cut is the one after which two least-squares fits leave the least error, and the leaf that
gains most is cut first.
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


class Cut(NamedTuple):
    gain: float
    feature: int
    value: float


def _errors(moments: Floats, regressors: int) -> Floats:
    """The squared error of a fit, from each [..., column, column] of sums of products."""
    curvature, pull = moments[..., :regressors, :regressors], moments[..., :regressors, regressors:]
    ridge = _RIDGE * moments[..., :1, :1] * np.eye(regressors)
    explained = (pull * np.linalg.solve(curvature + ridge, pull)).sum(axis=(-2, -1))
    return np.asarray(np.einsum("...ii", moments[..., regressors:, regressors:]) - explained)


def _best_cut(features: Floats, table: Floats, regressors: int) -> Cut:
    """Each side keeps four rows for each number to fit."""
    best, fewest, whole = Cut(0.0, 0, 0.0), 4 * regressors, table.T @ table
    before = _errors(whole, regressors)
    for feature, column in enumerate(features.T):
        values = column[order := column.argsort()]
        ends = np.unique(values.searchsorted(values[(_TRIED * len(values)).astype(int)], "right"))
        if len(ends := ends[(fewest <= ends) & (ends <= len(values) - fewest)]):
            below = np.cumsum([part.T @ part for part in np.split(table[order], ends)[:-1]], axis=0)
            gains = before - _errors(np.array([below, whole - below]), regressors).sum(axis=0)
            end = ends[gains.argmax()]
            best = max(best, Cut(gains.max(), feature, (values[end - 1] + values[end]) / 2))
    return best


def grow(
    features: Floats, readings: Floats, commands: Floats, leaves: int, deepest: int
) -> tuple[dict[Path, Cut], dict[Path, Rows]]:
    """The cuts, and the rows of each leaf. Readings and commands must have a spread of about 1."""
    table = np.column_stack([np.ones(len(readings)), readings, commands])
    cuts: dict[Path, Cut] = {}
    rows: dict[Path, Rows] = {(): np.arange(len(table))}
    offers: dict[Path, Cut] = {}
    while len(rows) < leaves:
        for path in rows.keys() - offers.keys():
            offers[path] = _best_cut(features[rows[path]], table[rows[path]], 1 + readings.shape[1])
        path = max(rows, key=lambda path: offers[path].gain * (len(path) < deepest))
        if offers[path].gain <= _LEAST_GAIN * len(table) or len(path) == deepest:
            break
        cut, parted = cuts.setdefault(path, offers[path]), rows.pop(path)
        above = features[parted, cut.feature] > cut.value
        rows |= {(*path, False): parted[~above], (*path, True): parted[above]}
    return cuts, rows
