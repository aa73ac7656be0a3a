"""The reward of a problem: its `[training]` formula, or else one that follows from the spec."""

from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marvel_gen.dynamics.simulator import Simulator
from marvel_gen.dynamics.stepping import Accuracy, Log
from marvel_gen.dynamics.tape import Floats
from marvel_gen.problem.expressions import Apply, Expression, Number, Operator, conjuncts
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Kernel

Flags = NDArray[np.bool_]
ACCURACY = Accuracy(tolerance=1e-4, looks=1, effort=10.0)
_SHARPNESS = 10.0  # a cost is linear up to 1/10 of a margin's scale, and logarithmic beyond
_HOPELESS = 1e4  # a run is lost once it is so many scales outside the spec
_WORST_COST = float(np.log1p(_SHARPNESS * _HOPELESS))


class Outcome(NamedTuple):
    """By run and period."""

    rewards: Floats
    ended: Flags  # at its goal, or lost
    safe: Flags


def at_least_zero(value: Expression) -> Expression:
    """A clause whose margin is `value`, so that the simulator logs it."""
    return Apply(Operator.LESS_EQUAL, (Number(Fraction(0)), value))


def watching(problem: Problem, clauses: Iterable[Expression]) -> Problem:
    """The same loop, with a log that has the margins of these clauses."""
    safe = {str(place): clause for place, clause in enumerate(clauses)}
    return replace(problem, spec=replace(problem.spec, safe=safe, goal=None, final=None))


class Reward:
    """Scores the runs of `simulator`. A margin's scale is its mean size at the start."""

    def __init__(self, problem: Problem, kernel: Kernel) -> None:
        self.spec, self.formula = problem.spec, problem.training.reward
        self.steps = self.spec.steps * (2 if self.spec.forever else 1)
        self.discount = float(problem.training.discount or 1)
        safe = [part for clause in self.spec.safe.values() for part in conjuncts(clause)]
        aim = self.spec.goal or self.spec.final
        wanted = list(conjuncts(aim)) if aim else []
        given = [at_least_zero(self.formula)] if self.formula else []
        self._safe, self._wanted = slice(len(safe)), slice(len(safe), len(safe) + len(wanted))
        self.simulator = Simulator(watching(problem, safe + wanted + given), kernel)
        space = self.simulator.space(self.steps)
        starts = space.scenarios(np.random.default_rng(0).random((32, space.size)))
        first = self.simulator.start(starts).advance(1).during[:, 0]
        sizes = np.nan_to_num(np.abs(first), posinf=0).mean(axis=0)
        self.scales = np.where(sizes > 1e-12, sizes, 1.0)

    @np.errstate(all="ignore")
    def score(self, log: Log, first_step: int = 0) -> Outcome:
        """A run that is lost pays at once for all the periods that it misses."""
        steps = first_step + 1 + np.arange(log.after.shape[1])
        safety = (np.minimum(log.during, log.after) / self.scales)[..., self._safe]
        missing = np.maximum(-log.after / self.scales, 0)[..., self._wanted]
        least, distance = safety.min(axis=-1, initial=np.inf), missing.sum(axis=-1)
        strayed = np.maximum(-least, missing.max(axis=-1, initial=0))
        lost = ~(strayed < _HOPELESS)
        if self.formula:
            rewards = log.after[..., -1]
            lost |= ~np.isfinite(rewards)
            worst = np.minimum(np.fmax(rewards, -_HOPELESS * self.scales[-1]), 0)
        else:
            # The softplus makes a wide margin a little better than a narrow one.
            danger = (least < 0) + np.log1p(np.logaddexp(0, -_SHARPNESS * np.nan_to_num(least)))
            away = np.log1p(_SHARPNESS * distance) + (distance > 0)
            rewards = -danger - self._urgency(steps) * away
            worst = np.full_like(rewards, -2 * _WORST_COST)
        ends_at_goal = bool(self.spec.goal) and not self.spec.forever
        return Outcome(
            np.where(lost, worst * (self.steps - steps + 1), rewards),
            lost | (ends_at_goal & (distance == 0)),
            least >= 0,
        )

    def returns(self, log: Log) -> Floats:
        """The discounted reward of each run, from a log that begins at its start."""
        rewards, ended, _ = self.score(log)
        alive: Flags = np.cumsum(ended, axis=1) - ended == 0
        return np.asarray(np.where(alive, rewards, 0) @ self.discount ** np.arange(ended.shape[1]))

    def _urgency(self, steps: NDArray[np.int_]) -> Floats:
        """`final` counts for little early on, and half of its weight lies on the last sample."""
        if not self.spec.final:
            return np.ones(len(steps))
        return np.asarray((steps / self.steps) ** 2 + (steps == self.steps) * self.steps / 3)
