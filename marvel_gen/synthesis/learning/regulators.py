"""Linear-quadratic regulators for a plant, from the bands that its spec names."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.simulator import Simulator
from marvel_gen.dynamics.tape import Floats
from marvel_gen.problem.expressions import Apply, Expression, Number, Operator
from marvel_gen.problem.model import Problem, Range
from marvel_gen.synthesis.learning.frames import Frame, frame_of, linear_fit
from marvel_gen.synthesis.learning.numerals import to_digits
from marvel_gen.synthesis.learning.rewards import at_least_zero, watching
from marvel_gen.synthesis.learning.worlds import ProblemWorld, lawless_kernel

_PRICES = 10.0 ** np.arange(-2, 5)  # of a standard command, against an error that fills its band
_NEWTON_STEPS = 6
_PROBES = 256
_NUDGE = 0.02  # of a state's size


def _orderings(formula: Expression) -> Iterator[tuple[Expression, Expression]]:
    """The smaller and the larger side of each comparison that is not negated."""
    match formula:
        case Apply(Operator.AND | Operator.OR, operands):
            for operand in operands:
                yield from _orderings(operand)
        case Apply(Operator.LESS | Operator.LESS_EQUAL, (small, large)) | Apply(
            Operator.GREATER | Operator.GREATER_EQUAL, (large, small)
        ):
            if isinstance(small, Apply) and small.operator is Operator.ABS:
                small = small.operands[0]
                yield Apply(Operator.NEGATE, (large,)), small
            yield small, large


def _band_margins(problem: Problem) -> Iterator[Expression]:
    """For each `low <= x <= high` of the spec, x - low and then high - x."""
    spec = problem.spec
    for formula in filter(None, (*spec.safe.values(), spec.goal, spec.final)):
        for (low, value), (same, high) in product(list(_orderings(formula)), repeat=2):
            if value == same and not isinstance(value, Number):
                yield Apply(Operator.SUBTRACT, (value, low))
                yield Apply(Operator.SUBTRACT, (high, value))


def _idealised(problem: Problem) -> Problem:
    """Without noise, delays and limits, and with states that start wherever they are put."""
    zero, plant = Number(Fraction(0)), problem.plant
    calm = {
        name: Range(*[sum(ends) / Fraction(2)] * 2) for name, ends in plant.disturbances.items()
    }
    return replace(
        problem,
        plant=replace(plant, disturbances=calm),
        sensors={
            name: replace(s, noise=Fraction(0), resolution=None, delay=0, every=1, valid=None)
            for name, s in problem.sensors.items()
        },
        actuators={
            name: replace(a, limits=None, values=None, resolution=None, delay=0)
            for name, a in problem.actuators.items()
        },
        spec=replace(problem.spec, initial=dict.fromkeys(problem.states, (zero, zero))),
    )


class Linear(NamedTuple):
    """Matrices over z = (states, parameters, 1, commands), all in standard units."""

    following: Floats  # the next z, but for the commands
    readings: Floats
    errors: Floats  # from the middle of each band, in half widths


class Probes(NamedTuple):
    """By probe: both ends of one period."""

    before: Floats  # z
    after: Floats
    readings: Floats
    next_readings: Floats
    errors: Floats  # at the end


class Regulators:
    """`gains[k] @ true_state(world)` are standard commands, for a range of prices on them."""

    def __init__(self, world: ProblemWorld, commands: Frame, random: np.random.Generator) -> None:
        problem, self.commands, self.random = world.problem, commands, random
        self.states, self.steps = len(problem.states), problem.spec.steps
        ideal = _idealised(watching(problem, map(at_least_zero, _band_margins(problem))))
        self.simulator = Simulator(ideal, lawless_kernel(ideal))
        self._rows = [*world.loop.states.values(), *world.loop.parameters.values()]
        world.reset(_PROBES, random)
        starts = world.runs.values(self._rows)
        sizes = np.abs(starts).max(axis=0)
        self.frame = Frame(starts.mean(axis=0), np.where(sizes > 0, sizes, 1.0))
        self.gains: list[Floats] = []
        self._model: Linear | None = None  # the latest, taken around `_rest`
        point = np.zeros(len(self._rows) + 1 + len(commands.centre))
        point[len(self._rows)] = 1
        # Newton's method for a point of rest. Gains are taken at the start and at the end.
        for step in range(_NEWTON_STEPS + 1):
            if (model := self._linearised(point)) is None:
                break
            self._model, self._rest = model, point
            point = self._balance(model, point)
            if step in (0, _NEWTON_STEPS):
                self.gains += self._riccati(model, point)

    def true_state(self, world: ProblemWorld) -> Floats:
        """The states, the parameters and 1, in standard units."""
        return self.frame.with_one(world.runs.values(self._rows))

    @property
    def hidden_states(self) -> bool:
        """True if the readings of one sample do not tell the states."""
        if not self._model:
            return False
        seen = self._model.readings[:, : self.states]
        seen = seen / (np.abs(seen).max(axis=1, keepdims=True) + 1e-30)
        return bool(np.linalg.matrix_rank(seen, tol=1e-3) < self.states)

    def measured_errors(self) -> Floats:
        """The errors of the bands, tightest first, as factors of the readings and of 1.

        The probes are spread over the horizon, since a band may move with time.
        """
        found: dict[tuple[float, ...], list[float]] = {}
        if self._model and (probes := self._probed(self._rest, self.steps)):
            frame = frame_of(probes.next_readings)
            seen = frame.with_one(probes.next_readings)
            tightness = np.abs(self._model.errors[:, : self.states]).max(axis=1)
            for error in probes.errors.T[np.argsort(-tightness, kind="stable")]:
                weights = np.linalg.lstsq(seen, error, rcond=1e-6)[0]
                weights[:-1][np.abs(weights[:-1]) < 1e-3 * error.std()] = 0
                if np.std(seen @ weights - error) < 0.02 * error.std():
                    factors = frame.actual_weights(weights)
                    factors[-1] *= abs(factors[-1]) > 1e-2  # no offset under 1% of a half width
                    short = to_digits(factors / np.abs(factors[:-1]).max(), 4).tolist()
                    found.setdefault(tuple(short[:-1]), short)
        return np.reshape(list(found.values()), (-1, len(self.simulator.loop.readings) + 1))

    def _linearised(self, point: Floats) -> Linear | None:
        """A least-squares fit to single periods from near this point."""
        if not (probes := self._probed(point, 1)):
            return None
        before, after, readings, _, errors = probes
        banded = linear_fit(np.hstack([after, before[:, after.shape[1] :]]), errors)
        return Linear(linear_fit(before, after).T, linear_fit(before, readings).T, banded.T)

    def _probed(self, point: Floats, steps: int) -> Probes | None:
        """Single periods among the first `steps`, less those that fail. None if most do."""
        loop, space, states = self.simulator.loop, self.simulator.space(self.steps), self.states
        draws = self.random.random((_PROBES, space.size))
        space.parts(draws)[1][:] = 1  # so that no parameter jumps
        scenarios = space.scenarios(draws)
        near = point + _NUDGE * self.random.standard_normal((_PROBES, len(point)))
        actual = self.frame.actual(near[:, : len(self._rows)])
        scenarios.first[:, self._rows[:states]] = actual[:, :states]
        runs, commands = self.simulator.start(scenarios), near[:, len(self._rows) + 1 :]
        runs.fleet.registers[:, loop.step] = np.arange(_PROBES) * steps // _PROBES
        before = np.hstack([self.frame.with_one(runs.values(self._rows)), commands])
        readings = runs.values(loop.readings.values())
        margins = runs.step(self.commands.actual(commands)).after[:, 0]
        after = self.frame.with_one(runs.values(self._rows))
        parts = before, after, readings, runs.values(loop.readings.values()), margins
        if (good := np.isfinite(np.hstack(parts)).all(axis=1)).mean() < 0.5:
            return None
        above, below = margins[:, ::2], margins[:, 1::2]
        widths = (above + below)[good].mean(axis=0)
        errors = (above - below) / np.where(widths > 0, widths, np.inf)
        return Probes(*(part[good] for part in (*parts[:-1], errors)))

    def _balance(self, model: Linear, point: Floats) -> Floats:
        """The nearest point at which the model rests in the middle of its bands."""
        drift = (model.following - np.eye(*model.following.shape))[: self.states]
        drift /= np.abs(drift).max(axis=1, keepdims=True) + 1e-12
        residuals = np.vstack([1e4 * drift, model.errors])
        free = np.r_[: self.states, len(self._rows) + 1 : len(point)]
        slopes, moved = residuals[:, free], point.copy()
        curvature = slopes.T @ slopes + 1e-3 * np.eye(len(free))
        moved[free] -= np.linalg.solve(curvature, slopes.T @ residuals @ point)
        return moved

    def _riccati(self, model: Linear, rest: Floats) -> list[Floats]:
        """The gains for all prices at once, by Riccati's recursion over half the horizon."""
        count, size = model.following.shape
        away = np.eye(size) - np.outer(rest, np.eye(size)[count - 1])
        states, commands = away[: self.states], away[count:]
        cost = model.errors.T @ model.errors + 0.01 * states.T @ states
        cost = cost + _PRICES[:, None, None] * (commands.T @ commands)
        value = cost[:, :count, :count]
        with np.errstate(all="ignore"):
            for _ in range(min(self.steps // 2 + 1, 1000)):
                whole = cost + model.following.T @ value @ model.following
                gains = -np.linalg.solve(whole[:, count:, count:], whole[:, count:, :count])
                value = whole[:, :count, :count] + whole[:, :count, count:] @ gains
                value = (value + value.mT) / 2
                if not np.abs(value).max() < 1e14:
                    break
        return [gain for gain in gains if np.isfinite(gain).all()]
