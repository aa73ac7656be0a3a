"""From a policy to a proved text, by repair of its parameters and then by shortening."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import tomlkit

from marvel_gen.dynamics.tape import Floats, Integers
from marvel_gen.parallel.stopping import checkpoint
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Build
from marvel_gen.program.loading import loads
from marvel_gen.synthesis.judging import Grade, Judge, Stage
from marvel_gen.synthesis.knobs import Knob
from marvel_gen.synthesis.learning.numerals import Numeral, to_digits, weighted_sum
from marvel_gen.synthesis.learning.policies import Policy
from marvel_gen.synthesis.learning.worlds import name_pool
from marvel_gen.synthesis.repairing import tuning_kernel
from marvel_gen.synthesis.rewriting import with_controller
from marvel_gen.synthesis.tuning import Session, Tuner

MOST_DIGITS = 9
_LEADERS = 8
_ENCLOSED_PERIODS = 10_000  # summed over the candidates that `best_of` encloses
_UNBROKEN_PERIODS = 40_000  # summed over the candidates of one call to the simulator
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
        # literals = _map @ parameters + _offset
        self._offset = shape.moved_to(0 * units[0]).literals()
        self._map = np.column_stack([shape.moved_to(u).literals() - self._offset for u in units])
        words = re.findall(r"\w+", "\n".join(shape.write(self._offset).lines))
        pool = name_pool(problem, words)  # a primitive may have any name
        self._knobs = [Knob(pool.fresh("parameter"), 2.0 + index) for index in range(len(units))]
        names, rows = [str(k.key) for k in self._knobs], np.column_stack([self._map, self._offset])
        document: Any = tomlkit.parse(self._text(f"({weighted_sum(row, names)})" for row in rows))
        document["controller"]["gains"] = {knob.key: knob.value for knob in self._knobs}
        sketched = loads(tomlkit.dumps(document), problem.name)
        self.judge = Judge(sketched, tuning_kernel(sketched, build), self._knobs)

    def best_of(self, candidates: Floats) -> Floats:
        """The nearest to a proof, and then the gentlest with a fair margin.

        High gains amplify noise and saturate, which simulation forgives and a proof does not.
        """
        candidates = self._leaders(candidates)
        grades = self._grades(candidates, everything=True)
        best, sizes = min(grades), np.abs(candidates).sum(axis=1)
        passing = [index for index, grade in enumerate(grades) if grade.stage is Stage.UNTRIED]
        passing.sort(key=lambda index: (grades[index].shortfall > best.shortfall / 2, sizes[index]))
        # One quick enclosure of a command that jumps is slow, and says little.
        affordable = 0 if self.shape.grammar.discrete else _ENCLOSED_PERIODS // self.judge.steps
        gentlest = sorted(passing, key=sizes.__getitem__)[:affordable]
        few = [index for index in passing if index in gentlest]
        if len(few) > 1:
            enclosed = self.judge.enclose(candidates[few], [grades[index] for index in few])
            passing = sorted(few, key=lambda index: enclosed[few.index(index)][:2])
        return np.asarray(candidates[passing[0] if passing else grades.index(best)])

    def _leaders(self, candidates: Floats) -> Floats:
        """By knock-out. Each round adds the scenario that is worst for the last one's winner."""
        while len(candidates) > 2 * _LEADERS:
            grades = self._grades(candidates, everything=False)
            ranked = sorted(range(len(grades)), key=grades.__getitem__)
            candidates = candidates[ranked[: max(len(ranked) // 4, _LEADERS)]]
            self.judge.focus(candidates[0])
        return candidates

    def _grades(self, candidates: Floats, everything: bool) -> list[Grade]:
        """A few at a time, since compiled code hears neither the clock nor Ctrl-C."""
        grades, count = [], max(_UNBROKEN_PERIODS // self.judge.steps, 1)
        for first in range(0, len(candidates), count):
            checkpoint()
            grades += self.judge.simulate(candidates[first : first + count], everything)
        return grades

    def simulated(self, parameters: Floats) -> Grade:
        return self._grades(parameters[None], everything=True)[0]

    def passes(self, parameters: Floats) -> bool:
        return self.simulated(parameters).stage is Stage.UNTRIED

    def tuner(self, start: Floats, session: Session) -> Tuner:
        knobs = [knob._replace(value=v) for knob, v in zip(self._knobs, start, strict=True)]
        tuner = Tuner(self.judge, knobs, session)
        tuner.sizes = np.abs(start) + max(np.abs(start).mean(), 1) / 2
        return tuner

    def written(self, parameters: Floats, digits: int = MOST_DIGITS) -> Problem:
        return loads(self._text(self._literals(parameters, digits)), self.problem.name)

    def margin_test(self, parameters: Floats) -> Callable[[Floats], bool]:
        """Tells whether a candidate keeps most of the simulated margin of these parameters."""
        most = _KEPT_MARGIN * self.simulated(parameters).shortfall
        return lambda candidate: self.simulated(candidate).shortfall <= most

    def shortened(self, parameters: Floats, holds: Callable[[Floats], bool]) -> tuple[Floats, int]:
        """The parameters with as few terms and digits as `holds` allows, and those digits."""
        # The smallest terms first, and by halves, since each try may cost a proof.
        pending, failures = [np.argsort(np.abs(parameters), kind="stable")], 0
        while pending and failures < _MOST_FAILURES:
            group = pending.pop()
            if holds(candidate := self._without(parameters, group)):
                parameters = candidate
            elif len(group) > 1:
                pending += np.array_split(group, 2)[::-1]
            else:
                failures += 1
        for digits in range(2, MOST_DIGITS):
            literals = self._literals(parameters, digits) - self._offset
            if holds(rounded := np.asarray(np.linalg.solve(self._map, literals), float)):
                return rounded, digits
        return parameters, MOST_DIGITS

    def _without(self, parameters: Floats, group: Integers) -> Floats:
        """With the group's literals at zero. Those that are zero already stay so."""
        literals, moved = self._literals(parameters), parameters.copy()
        zeros = np.union1d(group, np.flatnonzero(literals == 0))
        moved[zeros] -= np.linalg.solve(self._map[zeros][:, zeros], literals[zeros])
        return moved

    def _literals(self, parameters: Floats, digits: int = 17) -> Floats:
        exact = self._map @ parameters + self._offset
        exact[np.abs(exact) < 1e-9 * np.abs(np.diag(self._map))] = 0
        return to_digits(exact, digits)

    def _text(self, literals: Iterable[Numeral]) -> str:
        lines, memory = self.shape.write(literals)
        return with_controller(
            self.problem,
            program="\n".join(lines) + ("\n" if len(lines) > 1 else ""),
            branches=self.build.branches,
            memory=dict.fromkeys(memory, 0),
        )
