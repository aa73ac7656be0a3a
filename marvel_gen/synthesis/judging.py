"""Grading candidates: first on a few simulated runs, and if those pass, by reachability."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from enum import IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.margins import NEGLIGIBLE, margins
from marvel_gen.dynamics.scenarios import Scenarios
from marvel_gen.dynamics.simulator import Simulator
from marvel_gen.dynamics.stepping import Accuracy
from marvel_gen.dynamics.tape import Floats
from marvel_gen.parallel.crew import Crew
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Kernel
from marvel_gen.program.loading import loads
from marvel_gen.program.lowering import lower
from marvel_gen.synthesis.knobs import Knob, Slots
from marvel_gen.synthesis.rewriting import retuned
from marvel_gen.verification.reachability import Prover, Search

_ACCURACY = Accuracy(tolerance=1e-4, looks=1, effort=2000.0)
_POOL_PERIODS, _LEAST_POOL, _MOST_POOL = 10_000, 8, 128  # periods in all; scenarios
_MOST_ACTIVE = 8
_FOREVER_HORIZONS, _LONGEST = 3, 50_000
_EXACT_WORK = 50_000_000  # about what a proof by Z3 is worth
_PERIODS_FOR_A_THREAD = 3000  # below this, handing over the GIL costs more than a core gives
_SECONDS_FOR_A_THREAD, _SECONDS_FOR_A_WORKER = 0.002, 0.05  # of enclosures


class Stage(IntEnum):
    """How far a candidate got. Lower is better."""

    PROVED = 0
    ENCLOSED = 1  # the loss is the abstract safety loss
    BLOWN_UP = 2  # the loss is the share of the horizon that the flowpipe did not reach
    UNTRIED = 3  # its simulated runs pass
    FAILING = 4  # the loss is by how much simulated runs fail
    DIVERGING = 5  # the loss is the share of the horizon that simulated runs did not reach


class Grade(NamedTuple):
    """Ordered, best first."""

    stage: Stage
    loss: float
    shortfall: float  # minus the least margin of the simulated runs


class Judge:
    """Grades candidates, each a row with a value for every knob.

    Only a few of a pool of scenarios are active: those on which earlier candidates did worst.
    A grade depends on the candidate and the active scenarios alone, whatever the executor.
    """

    def __init__(
        self,
        problem: Problem,
        kernel: Kernel,
        knobs: Sequence[Knob],
        executor: Executor | None = None,
    ) -> None:
        self.problem, self.knobs, self.executor = problem, knobs, executor
        self.deadline = math.inf  # for enclosures
        self._seconds_to_enclose = 0.0  # one candidate, as last measured
        self.spec = spec = problem.spec
        self.simulator, self.prover = Simulator(problem, kernel), Prover(problem, kernel)
        self._point_slots = Slots(self.simulator.loop, knobs)
        self._set_slots = Slots(self.prover.model.loop, knobs)
        self.steps = min(spec.steps * (_FOREVER_HORIZONS if spec.forever else 1), _LONGEST)
        self._pool, self._active = _scenario_pool(self.simulator, self.steps), [0]
        # A run that takes far more steps than this plant needs at first is as good as lost.
        trial = self.simulator.start(self._scenarios([0]), accuracy=_ACCURACY)
        trial.advance(1)
        self._accuracy = _ACCURACY._replace(effort=30 + 2 * min(trial.attempts[0], 1000))

    def simulate(self, candidates: Floats, everything: bool = False) -> list[Grade]:
        """The grades on the active scenarios, or with `everything` on the whole pool."""
        scenarios = self._pool if everything else self._scenarios(self._active)

        def job(part: slice) -> Callable[[], list[Grade]]:
            return partial(self._simulated_grades, candidates[part], scenarios)

        periods = len(candidates) * self.steps * len(scenarios.first)
        with Crew() as crew:
            return crew.in_slices(job, len(candidates), periods / _PERIODS_FOR_A_THREAD)

    def enclose(self, candidates: Floats, simulated: Sequence[Grade]) -> list[Grade]:
        """The grades after one attempt at a proof. Past the deadline, they stay as they are."""
        tables, seconds = self._set_tables(candidates), self._seconds_to_enclose * len(candidates)
        is_remote = self.executor is not None and seconds >= 2 * _SECONDS_FOR_A_WORKER
        most_jobs = seconds / (_SECONDS_FOR_A_WORKER if is_remote else _SECONDS_FOR_A_THREAD)

        def job(part: slice) -> Callable[[], list[tuple[Grade, float]]]:
            return partial(_enclosed, self.prover, tables[part], simulated[part])

        try:
            with Crew(self.executor if is_remote else None, self.deadline) as crew:
                timed = crew.in_slices(job, len(candidates), most_jobs)
        except TimeoutError:
            return list(simulated)
        if timed:
            self._seconds_to_enclose = sum(taken for _, taken in timed) / len(timed)
        return [grade for grade, _ in timed]

    def grade(self, candidates: Floats) -> list[Grade]:
        grades = self.simulate(candidates)
        passing = [index for index, grade in enumerate(grades) if grade.stage is Stage.UNTRIED]
        enclosed = self.enclose(candidates[passing], [grades[index] for index in passing])
        for index, grade in zip(passing, enclosed, strict=True):
            grades[index] = grade
        return grades

    def prove(self, candidate: Floats, work: float, deadline: float) -> int | None:
        """Try every means that `verify` has. Gives the work that a proof took, if there is one."""
        with Crew(self.executor, deadline) as crew:
            search = Search(self.prover, self._set_tables(candidate[None])[0], deadline, crew)
            if search.run(work):
                return search.spent
        return None if self.problem.plant.continuous else self._prove_exactly(candidate, deadline)

    def focus(self, candidate: Floats) -> bool:
        """Make this candidate's worst scenario active. True if it was not."""
        _, shortfalls, lost = self._runs(candidate[None], self._pool)
        worst = int(np.lexsort((shortfalls[0], lost[0]))[-1])
        is_new = worst not in self._active
        self._active = [*(i for i in self._active if i != worst), worst][-_MOST_ACTIVE:]
        return is_new

    def trajectories(self, candidates: Floats) -> Floats:
        """[candidate, period, state] of one run."""
        tables = self._point_tables(candidates)
        runs = self.simulator.start(self._scenarios(self._active[-1:]), tables, self._accuracy)
        rows = runs.advance(min(self.spec.steps, 1000), keep_rows=True).rows
        return rows[:, :, list(self.simulator.loop.states.values())]

    def _prove_exactly(self, candidate: Floats, deadline: float) -> int | None:
        from marvel_gen.verification.smt.engine import prove_exactly  # Z3 is slow to load

        build = self.simulator.kernel.build
        problem = loads(retuned(self.problem, self.knobs, candidate.tolist(), build.branches)[0])
        exact = prove_exactly(problem, lower(problem, build), deadline)
        return _EXACT_WORK if exact and exact.proved else None

    def _scenarios(self, indices: list[int]) -> Scenarios:
        return Scenarios(*(part[indices] for part in self._pool))

    def _point_tables(self, candidates: Floats) -> Floats:
        return self._point_slots.tables(self.simulator.constants, candidates)

    def _set_tables(self, candidates: Floats) -> Floats:
        return self._set_slots.tables(self.prover.model.constants, candidates)

    def _simulated_grades(self, candidates: Floats, scenarios: Scenarios) -> list[Grade]:
        losses, shortfalls, lost = self._runs(candidates, scenarios)
        loss = (losses.max(axis=1) + losses.mean(axis=1)) / 2
        rows = np.column_stack([loss, shortfalls.max(axis=1), lost.mean(axis=1)])
        return [_simulated(*row) for row in rows.tolist()]

    def _runs(self, candidates: Floats, scenarios: Scenarios) -> Floats:
        """Loss, shortfall and the share of the horizon lost, by candidate and scenario."""
        runs = self.simulator.start(scenarios, self._point_tables(candidates), self._accuracy)
        met = margins(self.spec, runs.advance(self.steps))
        unsafe = np.maximum(-met.safe, 0)
        loss = unsafe.max(axis=1) + unsafe.mean(axis=1) + np.maximum(-met.goal, 0)
        loss += met.bad_readings / self.steps
        lost = np.where(met.finished & np.isfinite(loss), 0, 1 - met.lasted / (self.steps + 1))
        return np.reshape([loss, -met.least, lost], (3, len(candidates), -1))


def _scenario_pool(simulator: Simulator, steps: int) -> Scenarios:
    """Half are corners, and half are drawn at random."""
    space, random = simulator.space(steps), np.random.default_rng(0)
    count = min(max(_POOL_PERIODS // steps, _LEAST_POOL), _MOST_POOL) // 2
    points = [space.corners(count, random), space.samples(count if space.size else 0, random)]
    return space.scenarios(np.concatenate(points))


def _enclosed(
    prover: Prover, tables: Floats, simulated: Sequence[Grade]
) -> list[tuple[Grade, float]]:
    """Each grade with the seconds that it took."""

    def grade(table: Floats, shortfall: float) -> Grade:
        if not np.isfinite(table).all():
            return Grade(Stage.DIVERGING, 1.0, math.inf)
        score = prover.score(table)
        if score.reached < 1 or not math.isfinite(score.loss):
            return Grade(Stage.BLOWN_UP, 1 - score.reached, shortfall)
        return Grade(Stage.PROVED if score.proved else Stage.ENCLOSED, score.loss, shortfall)

    timed = []
    for table, run in zip(tables, simulated, strict=True):
        start = time.thread_time()
        timed.append((grade(table, run.shortfall), time.thread_time() - start))
    return timed


def _simulated(loss: float, shortfall: float, lost: float) -> Grade:
    if lost:
        return Grade(Stage.DIVERGING, lost, math.inf)
    if loss > NEGLIGIBLE:
        return Grade(Stage.FAILING, loss, shortfall)
    return Grade(Stage.UNTRIED, 0.0, shortfall)
