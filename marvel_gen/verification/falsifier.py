"""The search for a run that breaks the spec: corners, samples, optimisation, then long horizons.

It is seeded and its budgets count work, so only a deadline can make two searches differ.
"""

import math
import time
from collections.abc import Generator, Iterator
from typing import TypeVar

import numpy as np

from marvel_gen.dynamics.margins import NEGLIGIBLE, margins
from marvel_gen.dynamics.simulator import Runs, Simulator
from marvel_gen.dynamics.stepping import Accuracy, Fate, Log
from marvel_gen.dynamics.tape import Floats
from marvel_gen.parallel.stopping import checkpoint
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Kernel
from marvel_gen.verification.counterexamples import Counterexample, confirm

T = TypeVar("T")
Plan = Generator[Floats, Floats, T]  # yields points of the space, and is sent their scores

# A unit of work is about what a small loop takes for a period, or for a step of its integrator.
_INSTRUCTIONS_A_UNIT = 100
_MOST_WORK = 2_000_000  # in all, besides the long horizons
_QUICK_WORK = 6_000
_SAMPLING_WORK = 200_000
_ROUND_WORK = 30_000
_DRIFT_WORK = 300_000
_LATE_WORK = 3_000_000  # if the plant or the spec can tell the time
_CHUNK_WORK = 100_000  # between looks at the clock
_CLIMBERS, _ROUNDS, _FLIPPING_ROUNDS = 4, 12, 2
_LONGEST = 1 << 21  # periods
_FOREVER_HORIZONS = 2, 6  # in the quick and the thorough pass
_CONFIRMATIONS = 12
_TROUBLE = -2 * NEGLIGIBLE  # the score of a run that cannot be proved, yet may meet the spec


def falsify(
    problem: Problem,
    kernel: Kernel,
    deadline: float | None = None,
    thorough: bool = False,
    patience: int = 1,
) -> Counterexample | None:
    """A confirmed failing run, if one is found before the `time.monotonic()` deadline.

    `patience` multiplies the work allowed, which only a costly loop uses up.
    """
    search = _Search(Simulator(problem, kernel), deadline or math.inf, thorough, patience)
    best = None
    try:
        for found in search.counterexamples():
            if found.verdict == "violated":
                return found
            best = best or found
    except TimeoutError:
        pass
    return best


class _Search:
    def __init__(
        self, simulator: Simulator, deadline: float, thorough: bool, patience: int
    ) -> None:
        self.simulator, self.deadline, self.thorough = simulator, deadline, thorough
        self.spec = spec = simulator.problem.spec
        horizon = spec.steps * (_FOREVER_HORIZONS[thorough] if spec.forever else 1)
        self.steps = min(horizon, _LONGEST if thorough else 10 * _QUICK_WORK)
        self.space = simulator.space(self.steps, cycle=128 if thorough else 16)
        self.random = np.random.default_rng(int(thorough))
        self.accuracy = Accuracy(effort=1000.0 if thorough else 100.0)
        self.cost = 3.0  # of one period of one run, as last measured
        self.pace = 1.0  # the integrator's steps a period, likewise
        self.work_left = float(_MOST_WORK * patience)

    def counterexamples(self) -> Iterator[Counterexample]:
        plan, confirmations = self._plan(), 0
        points = next(plan)
        while confirmations < _CONFIRMATIONS:
            scores = self._score(points)
            ranked = np.argsort(scores, kind="stable")
            failing = ranked[scores[ranked] < -NEGLIGIBLE]
            # The very worst run may hang on a tie, so a typical one is tried too.
            for index in dict.fromkeys([*failing[:1], *failing[len(failing) // 2 :][:1]]):
                confirmations += 1
                scenario = self.space.scenarios(points[index, None])
                if found := confirm(self.simulator, scenario, self.steps, self.accuracy.looks):
                    yield found
            try:
                points = plan.send(scores)
            except StopIteration:
                return

    def _plan(self) -> Plan[None]:
        space, random = self.space, self.random
        yield (best := space.corners(2, random))
        if space.size and not self.thorough:
            yield space.corners(self._runs(2 * _QUICK_WORK, 4, 64), random)
            yield space.samples(self._runs(_QUICK_WORK / 2, 4, 128), random)
        elif space.size:
            looks = min(max(8, round(2 * self.pace)), 128)
            self.accuracy = self.accuracy._replace(looks=looks)
            if self.simulator.wiring.continuous:
                self.cost *= max(looks / max(self.pace, 1), 1)
            corners = space.corners(self._runs(_SAMPLING_WORK / 2, 4, 256), random)
            count = self._runs(_SAMPLING_WORK * (4 if space.signals else 1), 8, 1024)
            points = np.concatenate([corners, space.samples(count, random)])
            best = yield from self._climb(points, (yield points))
        if self.thorough and self.spec.safe and self.simulator.wiring.continuous:
            # For a brief peak between two looks.
            self.accuracy = self.accuracy._replace(looks=min(1 + _ROUND_WORK // self.steps, 2000))
            yield best[:2]
        if self.thorough and self.spec.forever:
            yield from self._longer(best[0])

    def _runs(self, work: float, least: int, most: int) -> int:
        return min(max(int(work / (self.cost * self.steps)), least), most)

    def _climb(self, points: Floats, scores: Floats) -> Plan[Floats]:
        """The best few points each take random steps of every size. Gives them, best first."""
        random, count = self.random, self._runs(_ROUND_WORK / _CLIMBERS, 2, 32)
        free = points[scores.argmin()].round()
        self.space.parts(free[None])[1][:] = self.space.pace_of_one_cycle()
        for _ in range(_ROUNDS):
            if self.work_left < _MOST_WORK / 3:
                break
            ranked = np.argsort(scores, kind="stable")[:_CLIMBERS]
            points, scores = points[ranked], scores[ranked]
            steps = np.zeros((len(points) * count, self.space.size))
            for part in self.space.parts(steps):
                shape = (len(steps),) + (1,) * (part.ndim - 1)
                sizes = 10 ** random.uniform(-3.5, -0.7, shape) * (random.random(shape) < 0.6)
                part += sizes * random.standard_normal(part.shape)
            tried = np.clip(np.repeat(points, count, axis=0) + steps, 0, 1)
            for index, score in enumerate((yield tried)):
                if score < scores[index // count]:
                    points[index // count], scores[index // count] = tried[index], score
        for start in points[scores.argmin()], free:
            for _ in range(_FLIPPING_ROUNDS):
                if self.work_left > _MOST_WORK / 6:
                    start = yield from self._flip(start)
        return points[np.argsort(scores, kind="stable")]

    def _flip(self, base: Floats) -> Plan[Floats]:
        """Move to a better corner. The margin is often about linear, so single gains add up."""
        movable = np.ones((1, self.space.size))
        self.space.parts(movable)[1][:] = 0
        entries = self.random.permutation(np.flatnonzero(movable))
        entries = entries[: self._runs(3 * _ROUND_WORK, 4, 512)]
        flipped = np.tile(base, (len(entries) + 1, 1))
        flipped[np.arange(len(entries)), entries] = base[entries] < 0.5
        scores = yield flipped
        helpful = entries[np.argsort(scores, kind="stable")[: np.sum(scores < scores[-1])]]
        combined = np.tile(base, (6, 1))
        for halvings, point in enumerate(combined):
            chosen = helpful[: len(helpful) >> halvings]
            point[chosen] = base[chosen] < 0.5
        return np.array(combined[(yield combined).argmin()])

    def _longer(self, worst: Floats) -> Plan[None]:
        """For a plant that drifts, or turns bad late: ever fewer runs, for ever longer."""
        loop = self.simulator.loop
        tapes = loop.plant, loop.sense, loop.safe, loop.goal
        work = _LATE_WORK if any(loop.step in tape.rows_read() for tape in tapes) else _DRIFT_WORK
        starts = np.concatenate([worst[None], self.space.corners(8, self.random)])
        self.accuracy = self.accuracy._replace(looks=1)
        self.work_left = 2 * work
        yield starts[:1]  # to measure the cost anew
        while (longer := int(min(16 * self.steps, _LONGEST, work / self.cost))) > 1.5 * self.steps:
            self.steps = longer
            yield starts[: self._runs(_ROUND_WORK, 1, len(starts))]

    def _work(self, runs: Runs, periods: int) -> float:
        wiring = self.simulator.wiring
        slopes = 6 * (wiring.plant.stop - wiring.plant.start + 3 * wiring.plant.outputs)
        instructions = runs.count * periods * len(wiring.code) + runs.attempts.sum() * slopes
        return float(instructions / _INSTRUCTIONS_A_UNIT)

    def _score(self, points: Floats) -> Floats:
        steps = self.steps
        runs = self.simulator.start(self.space.scenarios(points), accuracy=self.accuracy)
        chunk, logs = math.ceil(_CHUNK_WORK / (self.cost * len(points))), []
        for done in range(0, steps, chunk):
            checkpoint()
            if time.monotonic() > self.deadline or self._work(runs, done) > self.work_left:
                raise TimeoutError
            logs.append(runs.advance(min(chunk, steps - done)))
        met = margins(self.spec, Log(*(np.hstack(parts) for parts in zip(*logs, strict=True))))
        self.work_left -= (work := self._work(runs, steps))
        self.cost, self.pace = work / (steps * len(points)), runs.attempts.mean() / steps
        dropped = ~met.finished | (met.lasted == steps)
        broken = dropped & np.isin(runs.fates, (Fate.ESCAPED, Fate.UNDEFINED))
        scores = np.where(met.least == -np.inf, _TROUBLE, met.least)
        return np.where(broken | (met.bad_readings > 0), np.minimum(scores, _TROUBLE), scores)
