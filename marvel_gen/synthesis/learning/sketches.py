"""From a policy to a proved text, by repair of its parameters and then by shortening."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import tomlkit

from marvel_gen.dynamics.tape import Floats, Integers
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Build
from marvel_gen.program.loading import loads
from marvel_gen.synthesis.judging import Judge, Stage
from marvel_gen.synthesis.knobs import Knob
from marvel_gen.synthesis.learning.frames import Literal, weighted_sum
from marvel_gen.synthesis.learning.keeping import proves
from marvel_gen.synthesis.learning.policies import Policy
from marvel_gen.synthesis.learning.worlds import name_pool
from marvel_gen.synthesis.repairing import tuning_kernel
from marvel_gen.synthesis.rewriting import with_controller
from marvel_gen.synthesis.tuning import Session, Tuner

MOST_DIGITS = 9
_LEADERS = 8
_MOST_FAILURES = 8  # single terms that turn out to be needed, before the larger are left alone
_KEPT_MARGIN = 0.8  # of the simulated margin, by a shorter program


class Sketch:
    """The programs of one shape, for a problem that has no controller.

    Its knobs are the policy's parameters, which suit a search better than the literals do: they
    are of one size, and a change of gain does not shift the offset.
    """

    def __init__(self, problem: Problem, shape: Policy, build: Build) -> None:
        self.problem, self.shape, self.build = problem, shape, build
        units = np.eye(len(shape.parameters))
        self._offset = shape.moved_to(0 * units[0]).literals()
        self._map = np.column_stack([shape.moved_to(u).literals() - self._offset for u in units])
        pool = name_pool(problem)
        self._knobs = [Knob(pool.fresh("parameter"), 2.0 + index) for index in range(len(units))]
        names, rows = [str(k.key) for k in self._knobs], np.column_stack([self._map, self._offset])
        document: Any = tomlkit.parse(self._text(f"({weighted_sum(row, names)})" for row in rows))
        document["controller"]["gains"] = {knob.key: knob.value for knob in self._knobs}
        sketched = loads(tomlkit.dumps(document), problem.name)
        self.judge = Judge(sketched, tuning_kernel(sketched, build), self._knobs)

    def best_of(self, candidates: Floats) -> Floats:
        """Among those with a fair margin the gentlest, as high gains amplify what was left out."""
        if len(candidates) > 2 * _LEADERS:
            grades = self.judge.simulate(candidates)
            candidates = candidates[sorted(range(len(grades)), key=grades.__getitem__)[:_LEADERS]]
        grades = self.judge.simulate(candidates, everything=True)
        if (best := min(grades)).stage is not Stage.UNTRIED:
            return np.asarray(candidates[grades.index(best)])
        fair = best._replace(shortfall=max(best.shortfall, best.shortfall / 2))
        candidates = candidates[[grade <= fair for grade in grades]]
        ranks = [
            (grade.stage, grade.loss, np.abs(candidate).sum())
            for grade, candidate in zip(self.judge.grade(candidates), candidates, strict=True)
        ]
        return np.asarray(candidates[ranks.index(min(ranks))])

    def passes(self, parameters: Floats) -> bool:
        return self.judge.simulate(parameters[None], everything=True)[0].stage is Stage.UNTRIED

    def tuner(self, start: Floats, session: Session) -> Tuner:
        knobs = [knob._replace(value=v) for knob, v in zip(self._knobs, start, strict=True)]
        tuner = Tuner(self.judge, knobs, session)
        tuner.sizes = np.abs(start) + max(np.abs(start).mean(), 1) / 2
        return tuner

    def written(self, parameters: Floats, digits: int = MOST_DIGITS) -> Problem:
        return loads(self._text(self._literals(parameters, digits)), self.problem.name)

    def margin_keeper(self, parameters: Floats) -> Callable[[Floats], bool]:
        """Tells whether a candidate keeps most of the simulated margin of these parameters."""

        def margin(candidate: Floats) -> float:
            return -self.judge.simulate(candidate[None], everything=True)[0].shortfall

        least = _KEPT_MARGIN * margin(parameters)
        return lambda candidate: margin(candidate) >= least

    def shorten(self, tuner: Tuner, as_good: Callable[[Floats], bool]) -> int:
        """Drop the terms of `tuner.best` that it can do without. Gives the digits that it needs."""

        def holds(candidate: Floats) -> bool:
            tuner.session.record("polish", 0.0)
            return as_good(candidate) and proves(tuner, candidate)

        # The smallest terms first, and by halves, since each try may cost a proof.
        pending, failures = [np.argsort(np.abs(tuner.best), kind="stable")], 0
        while pending and failures < _MOST_FAILURES:
            if holds(candidate := self._without(tuner.best, group := pending.pop())):
                tuner.best = candidate
            elif len(group) > 1:
                pending += np.array_split(group, 2)[::-1]
            else:
                failures += 1
        for digits in range(2, MOST_DIGITS):
            rounded = self._literals(tuner.best, digits) - self._offset
            if holds(np.asarray(np.linalg.solve(self._map, rounded))):
                return digits
        return MOST_DIGITS

    def _without(self, parameters: Floats, group: Integers) -> Floats:
        """With the group's literals at zero. Those that are zero already stay so."""
        zeros, moved = (
            np.union1d(group, np.flatnonzero(self._literals(parameters) == 0)),
            parameters.copy(),
        )
        moved[zeros] -= np.linalg.solve(self._map[zeros][:, zeros], self._literals(moved)[zeros])
        return moved

    def _literals(self, parameters: Floats, digits: int = 17) -> Floats:
        exact = self._map @ parameters + self._offset
        exact[np.abs(exact) < 1e-9 * np.abs(np.diag(self._map))] = 0
        return np.array([float(f"{number:.{digits}g}") for number in exact])

    def _text(self, literals: Iterable[Literal]) -> str:
        lines, memory = self.shape.write(literals)
        return with_controller(
            self.problem,
            program="\n".join(lines) + "\n" * (len(lines) > 1),
            branches=self.build.branches,
            memory=dict.fromkeys(memory, 0),
        )
