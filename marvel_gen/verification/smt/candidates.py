"""A bound for every direction in every case, of which a proof takes up only those it needs.

Bounds start at what simulated runs reach and only ever rise, in growing steps, stopping at each
number that the loop compares with. Nothing here is trusted: Z3 checks whatever comes out.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.smt.claims import Claim, Inequality, State, value_at
from marvel_gen.verification.smt.runs import TOLERANCE
from marvel_gen.verification.smt.templates import Cases, Templates, matrix

Key = tuple[int, int]  # a case and a direction
# After n rises, a bound is a multiple of this many units. After the last, it is given up.
_STRIDES = np.array([1, 1, 1, 1, 2, 5, 10, 10, 20, 50, 100, 1e3, 1e4, 1e6, 1e9, 1e9])


class Candidates:
    """A direction's unit is the place of the given significant digit of its simulated spread."""

    def __init__(self, templates: Templates, digits: int) -> None:
        self.templates, system = templates, templates.system
        variables = len(system.variables)
        self.cases = Cases(templates.cases, variables)
        self.weights = matrix(templates.directions, variables)
        self.exact_levels = {float(level): level for level in templates.levels}
        self.levels = np.array([*self.exact_levels, np.inf])
        spreads = np.ptp(self.weights @ templates.points, axis=1)
        self.spreads = np.where(spreads > TOLERANCE, spreads, 1)
        self.units = 10 ** (np.floor(np.log10(self.spreads)) + 1 - digits)
        self.bounds = np.full((len(templates.cases), len(self.weights)), -np.inf)
        self.rises = np.full(self.bounds.shape, -1)
        self.complexity = np.add.outer(
            [len(case) for case in templates.cases],
            [len(direction.terms) for direction in templates.directions],
        )
        # A bound in a case that runs seldom visit is likely to be an accident.
        visits = self.cases.containing(templates.points).mean(axis=1, keepdims=True)
        self.complexity = self.complexity - np.log2(np.where(visits, visits, 1)) / 2
        self.boxes = [(0, direction) for direction in range(2 * variables)]
        self.taken: dict[Key, Claim] = {}
        self.admit(templates.points)
        if system.step is not None and not (system.spec.goal and not system.spec.forever):
            last = np.inf if system.spec.forever else system.spec.steps - 1
            self.bounds[0, 2 * system.step + 1] = last
        self._take_up(self.boxes)

    @property
    def claims(self) -> list[Claim]:
        return list(self.taken.values())

    def exclude(self, states: Sequence[State]) -> bool:
        """Take up a simple bound that one of these states is well beyond, if there is any."""
        # Z3's states lie too near a case's edge for doubles to place them.
        inside = [[not Claim(c, None).holds(s) for s in states] for c in self.templates.cases]
        beyond = (self._reach(as_points(states), np.array(inside)) - self.bounds) / self.spreads
        beyond[np.isnan(beyond)] = 0
        for key in self.taken:
            beyond[key] = 0
        if not (beyond > TOLERANCE).any():
            return False
        merit = np.log2(beyond.clip(TOLERANCE, 0.5)) - self.complexity - self.rises.clip(0)
        merit[beyond <= TOLERANCE] = -np.inf
        case, direction = np.unravel_index(np.argmax(merit), merit.shape)
        self._take_up([(int(case), int(direction))])
        return True

    def admit(self, points: Floats, exactly: State | None = None) -> None:
        """Raise bounds until they hold at the points, and past any claim that `exactly` breaks."""
        reach = self._reach(points, self.cases.containing(points)) - TOLERANCE * self.spreads
        for key, claim in self.taken.items():
            if exactly and not claim.holds(exactly):
                value = float(value_at(self.templates.directions[key[1]], exactly))
                past = self.bounds[key] + 1e-9 * (self.spreads[key[1]] + abs(value))
                reach[key] = max(reach[key], past if claim.then else value)
        exceeded = reach > self.bounds
        self.rises += exceeded
        self.bounds[exceeded] = self._rounded_up(reach, exceeded)
        stale = [key for key in self.taken if exceeded[key]]
        for key in stale:
            del self.taken[key]
        self._take_up([key for key in stale if key in self.boxes])

    def _reach(self, points: Floats, inside: NDArray[np.bool_]) -> Floats:
        values = self.weights @ points
        return np.array([values[:, mask].max(axis=1, initial=-np.inf) for mask in inside])

    def _rounded_up(self, reach: Floats, chosen: NDArray[np.bool_]) -> Floats:
        values, rises = reach[chosen], self.rises[chosen]
        strides = self.units[np.nonzero(chosen)[1]] * _STRIDES.take(rises, mode="clip")
        level = self.levels[np.searchsorted(self.levels, values)]
        bounds = np.minimum(np.ceil(values / strides) * strides, level)
        return np.where(rises < len(_STRIDES), bounds, np.inf)

    def _take_up(self, keys: Sequence[Key]) -> None:
        for key in keys:
            case, direction = self.templates.cases[key[0]], self.templates.directions[key[1]]
            if (bound := float(self.bounds[key])) == -np.inf:
                self.taken[key] = Claim(case, None)
            elif bound < np.inf:
                exact = self.exact_levels.get(bound, Fraction(f"{bound:.14g}"))
                self.taken[key] = Claim(case, Inequality(direction, exact))


def as_points(states: Sequence[State]) -> Floats:
    return np.array([[max(-1e100, min(v, 1e100)) for v in state] for state in states], float).T
