"""The questions put to Z3. A proof is `unsat` to each of them, and nothing else."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import z3

from marvel_gen.verification.smt import encoding
from marvel_gen.verification.smt.claims import Claim, State
from marvel_gen.verification.smt.encoding import Encoding, conjunction, disjunction

_QUESTION_COST = 2000  # what the search spends around one question, in Z3's units
# Z3 does not count its work on long rationals, so units alone are no limit.
_MOST_CPU_SECONDS, _MOST_SECONDS_A_QUESTION = 5, 10


class GaveUpError(Exception):
    """The allowance or the time ran out before Z3 answered."""


class Budget:
    """Effort is counted in Z3's resource units, so that a verdict does not depend on the load."""

    def __init__(self, deadline: float | None) -> None:
        self.context = z3.Context()
        self._deadline = math.inf if deadline is None else deadline
        self._cpu_deadline = time.thread_time() + _MOST_CPU_SECONDS
        self.left = self._counted = 0

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline or time.thread_time() >= self._cpu_deadline

    def is_satisfiable(self, solver: z3.Solver) -> bool:
        if self.left <= 0 or self.is_out_of_time:
            raise GaveUpError
        seconds = max(0, min(self._deadline - time.monotonic(), _MOST_SECONDS_A_QUESTION))
        # By default Z3 would swallow Ctrl-C, and only give up.
        solver.set(rlimit=self.left, timeout=int(1000 * seconds) + 1, ctrl_c=False)
        answer = solver.check()
        counted = int(solver.statistics().get_key_value("rlimit count"))
        self.left -= counted - self._counted + _QUESTION_COST
        self._counted = counted
        if answer not in (z3.sat, z3.unsat):
            raise GaveUpError
        return bool(answer == z3.sat)


class Trace(NamedTuple):
    """The states at which periods begin, up to a faulty period or a state that breaks a claim."""

    states: list[State]
    fault: str | None


class Unrolling:
    """`depth` periods in a row: either the first of a run, or any that end in one of interest.

    From the start, each period that the run reaches is checked, with the state before it. From
    anywhere, the last period is checked, with the state after it; the periods before are assumed
    to go on without a fault, and every period to begin where the claims hold.
    """

    def __init__(self, encoded: Encoding, budget: Budget, depth: int, from_start: bool) -> None:
        self.system, self.budget = encoded.system, budget
        self.depth, self.from_start = depth, from_start
        self.checked = range(depth) if from_start else range(depth - 1, depth)
        self.solver = z3.SimpleSolver(ctx=budget.context)
        goes_on = encoding.condition(self.system.goes_on)
        self.fault = disjunction(f"fault{i}_@" for i in range(len(self.system.faults)))
        text = [encoded.start if from_start else encoded.anywhere]
        text.append("(declare-const culprit Real) (declare-const excess Real)")
        text.append("(define-fun reached_0 () Bool true)")
        for index in range(depth):
            passes = _at(index, f"(and reached_@ {goes_on} (not {self.fault}))")
            text += encoded.period(index), f"(define-fun reached_{index + 1} () Bool {passes})"
        self.solver.from_string("\n".join(text))
        if depth > 1:
            # `push` propagates through all the periods with Z3's limits suspended, and can hang on
            # long rationals. A check does that work first, within them.
            budget.is_satisfiable(self.solver)

    def counterexample(self, claims: Sequence[Claim]) -> Trace | None:
        broken = f"(and reached_@ (not {_all_of(claims)}))"
        failures = [_at(index, f"(and reached_@ {self.fault})") for index in self.checked]
        states = self.checked if self.from_start else [self.depth]
        model = self._model(claims, failures + [_at(index, broken) for index in states])
        return None if model is None else self._trace(model, claims)

    def excess(
        self, claims: Sequence[Claim], ceilings: Mapping[int, Fraction]
    ) -> tuple[int, Fraction] | None:
        """A gauge that is above its ceiling in some checked period, and its value there."""
        failures = []
        for gauge, ceiling in ceilings.items():
            counts = encoding.condition(self.system.gauges[gauge].when)
            above = f"(= excess gauge{gauge}_@) (> excess {encoding.number(ceiling)})"
            failure = f"(and reached_@ {counts} (= culprit {gauge}.0) {above})"
            failures += [_at(index, failure) for index in self.checked]
        if (model := self._model(claims, failures)) is None:
            return None
        return int(self._value(model, "culprit")), self._value(model, "excess")

    def _model(self, claims: Sequence[Claim], failures: Iterable[str]) -> z3.ModelRef | None:
        assumed = [] if self.from_start else [_at(i, _all_of(claims)) for i in range(self.depth)]
        self.solver.push()
        try:
            self.solver.from_string(f"(assert {conjunction([*assumed, disjunction(failures)])})")
            return self.solver.model() if self.budget.is_satisfiable(self.solver) else None
        finally:
            self.solver.pop()

    def _trace(self, model: z3.ModelRef, claims: Sequence[Claim]) -> Trace:
        states: list[State] = []
        for index in range(self.depth + 1):
            names = (f"v{i}_{index}" for i in range(len(self.system.variables)))
            states.append([self._value(model, name) for name in names])
            if index == self.depth or not all(claim.holds(states[-1]) for claim in claims):
                break
            for number, fault in enumerate(self.system.faults):
                if z3.is_true(model[z3.Bool(f"fault{number}_{index}", self.budget.context)]):
                    return Trace(states, fault)
        return Trace(states, None)

    def _value(self, model: z3.ModelRef, name: str) -> Fraction:
        return Fraction(model.eval(z3.Real(name, self.budget.context), True).as_string())


def _at(index: int, text: str) -> str:
    return text.replace("@", str(index))


_claim = lru_cache(maxsize=1024)(encoding.claim)


def _all_of(claims: Sequence[Claim]) -> str:
    return conjunction(map(_claim, claims))
