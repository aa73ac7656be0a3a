"""A tree's way through gate 1: its verdict, the states of its counterexample, and its repair."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from marvel_gen.dynamics.scaling import build_kernel
from marvel_gen.dynamics.scenarios import Scenarios
from marvel_gen.dynamics.simulator import Simulator
from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import located
from marvel_gen.problem.expressions import Number
from marvel_gen.problem.model import Numbers, Problem, Target
from marvel_gen.program.loading import loads
from marvel_gen.program.lowering import choose_build
from marvel_gen.synthesis.extraction.trees import Tree
from marvel_gen.synthesis.judging import Grade, Judge, Stage
from marvel_gen.synthesis.knobs import find_knobs
from marvel_gen.synthesis.polishing import polish
from marvel_gen.synthesis.repairing import tuning_kernel
from marvel_gen.synthesis.rewriting import retuned, with_controller, without_controller
from marvel_gen.synthesis.tuning import Session, Tuner
from marvel_gen.verification.falsifier import falsify
from marvel_gen.verification.reachability import Prover, Search
from marvel_gen.verification.results import Verification
from marvel_gen.verification.verifier import decide

# Most trees that can be proved take little work, so many are tried briefly before any at length.
QUICK_WORK, MORE_WORK, FULL_WORK = 2e7, 3e8, 1.5e9
_GENERATIONS, _REPAIR_SECONDS = 15, 10.0  # for one repair
_MOST_KNOBS = 200
_LONGEST_REPLAY = 10_000  # periods


class Verdict(NamedTuple):
    """Gate 1's answer for the very text of `problem`."""

    problem: Problem
    verification: Verification


class _ThriftyJudge(Judge):
    """Grades by simulation alone where one flowpipe costs more than a quick proof may."""

    @cached_property
    def _affordable(self) -> bool:
        search = Search(self.prover, self.prover.model.constants, math.inf)
        search.run_first(QUICK_WORK)
        return bool(search.first)

    def enclose(self, candidates: Floats, simulated: Sequence[Grade]) -> list[Grade]:
        return super().enclose(candidates, simulated) if self._affordable else list(simulated)


class Examiner:
    def __init__(
        self, problem: Problem, target: Target | None, numbers: Numbers | None, session: Session
    ) -> None:
        self.build, self.session = choose_build(problem, target, numbers, "hard"), session
        with located(file=problem.source):
            self._bare = loads(without_controller(problem), problem.name)

    def examine(self, tree: Tree, work: float = QUICK_WORK) -> Verdict:
        return self._decide(with_controller(self._bare, program=tree.program()), work)

    def repair(self, problem: Problem) -> Verdict | None:
        """With its thresholds and leaves moved, if that ends in a proof."""
        kernel = tuning_kernel(problem, self.build)
        if not 0 < len(knobs := find_knobs(problem, kernel)) <= _MOST_KNOBS:
            return None
        deadline = min(self.session.deadline, time.monotonic() + _REPAIR_SECONDS)
        session = replace(self.session, deadline=deadline)
        tuner = Tuner(_ThriftyJudge(problem, kernel, knobs), knobs, session)
        with suppress(TimeoutError):
            if tuner.search("evolution", _GENERATIONS):
                polish(tuner)
        if tuner.grade.stage >= Stage.FAILING:
            return None
        # Gate 1 has more engines than the tuner, so it also sees what has only passed simulation.
        values = tuner.best if tuner.proved else tuner.rounded(4)
        text, changes = retuned(problem, knobs, values.tolist(), "hard")
        if not changes and not tuner.proved:
            return None
        verdict = self._decide(text, FULL_WORK if tuner.proved else QUICK_WORK)
        return verdict if verdict.verification.proved else None

    def _decide(self, text: str, work: float) -> Verdict:
        problem = loads(text, self._bare.name)
        kernel, deadline = build_kernel(problem, self.build), self.session.deadline
        # Z3 can spend seconds on a false claim, so on its plants the falsifier goes first.
        found = not problem.plant.continuous and falsify(problem, kernel, deadline, thorough=True)
        if found and found.verdict == "violated":
            refusal = Verification(
                "violated", kernel, math.inf, found.summary, counterexample=found
            )
            return Verdict(problem, refusal)
        return Verdict(problem, decide(Prover(problem, kernel), work, deadline))

    def failing_readings(self, problem: Problem, scenario: dict[str, Any]) -> Floats:
        """What the controller reads along a counterexample."""
        start = {name: (Number(Fraction(x)),) * 2 for name, x in scenario["initial"].items()}
        pinned = replace(problem, spec=replace(problem.spec, initial=start))
        simulator = Simulator(pinned, tuning_kernel(pinned, self.build))
        steps = min(scenario["steps"], _LONGEST_REPLAY)
        runs, rows = simulator.start(_scenario(simulator, scenario, steps)), simulator.loop.readings
        earlier = runs.advance(steps, keep_rows=True).rows[0][:, list(rows.values())]
        return np.concatenate([earlier, runs.values(rows.values())])


def _scenario(simulator: Simulator, document: dict[str, Any], steps: int) -> Scenarios:
    loop = simulator.loop
    given = {simulator.latency: document["latency"]}
    kinds = {"parameters": loop.parameters, "disturbances": loop.disturbances, "noise": loop.noises}
    for kind, rows in kinds.items():
        given |= {row: document[kind][name] for name, row in rows.items()}
    signals = [given[signal.row] for signal in simulator.signals]
    space = simulator.space(steps, max((int(steps / s["every"]) + 1 for s in signals), default=1))
    scenario = space.scenarios(np.zeros((1, space.size)))
    for row, value in given.items():
        if value is not None:
            scenario.first[0, row] = value["values"][0] if isinstance(value, dict) else value
    for place, signal in enumerate(signals):
        scenario.every[0, place] = signal["every"]
        scenario.levels[0, place] = np.resize(signal["values"], space.cycle)
    return scenario
