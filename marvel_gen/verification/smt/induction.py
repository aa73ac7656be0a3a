"""The questions put to Z3. A proof is `unsat` to each of them, and nothing else."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from marvel_gen.verification.smt import encoding
from marvel_gen.verification.smt.claims import Claim, State
from marvel_gen.verification.smt.encoding import Encoding, at, conjunction, disjunction
from marvel_gen.verification.smt.solver import Budget, GaveUpError, Solver

_WHOLE_EFFORT = 50_000  # for each period of a question in which counts are whole numbers


class Trace(NamedTuple):
    """The states at which periods begin, up to a faulty period or a state that breaks a claim."""

    states: list[State]
    fault: str | None


class Unrolling:
    """`depth` periods in a row: either the first of a run, or any that end in one of interest.

    From the start, each period that the run reaches is checked, with the state before it. From
    anywhere, the last period is checked, with the state after it; the periods before are assumed
    to go on without a fault, and every period to begin where the claims hold.

    Z3 is first allowed fractions of a count, which only admits more runs. Among whole numbers of
    fine counts it may wander without end, so those are a second opinion, dropped once it is slow.
    """

    def __init__(self, encoded: Encoding, budget: Budget, depth: int, from_start: bool) -> None:
        self.system, self.depth, self.from_start = encoded.system, depth, from_start
        self.checked = range(depth) if from_start else range(depth - 1, depth)
        script = encoded.script(depth, from_start)
        self._solver = Solver(script, budget)
        self._whole: Solver | None = None
        if whole := "".join(at(index, encoded.whole_counts) for index in range(depth)):
            with suppress(GaveUpError):
                self._whole = Solver(script + whole, budget, _WHOLE_EFFORT * depth)

    def counterexample(self, claims: Sequence[Claim]) -> Trace | None:
        broken = f"(and reached_@ (not {_all_of(claims)}))"
        failures = [at(index, "(and reached_@ faulty_@)") for index in self.checked]
        states = self.checked if self.from_start else [self.depth]
        question = self._question(claims, failures + [at(index, broken) for index in states])
        names = [name for index in range(self.depth + 1) for name in self._variables(index)]
        names += (f"fault_{index}" for index in self.checked)
        values = self._solver.example(question, names)
        if values is not None and self._whole:
            try:
                values = self._whole.example(question, names)
            except GaveUpError:
                self._whole = None
        return None if values is None else self._trace(values, claims)

    def excess(
        self, claims: Sequence[Claim], ceilings: Mapping[int, Fraction]
    ) -> tuple[int, Fraction] | None:
        """A gauge that is above its ceiling in some checked period, and its value there."""
        failures = []
        for gauge, ceiling in ceilings.items():
            counts = encoding.condition(self.system.gauges[gauge].when)
            above = f"(= excess gauge{gauge}_@) (> excess {encoding.number(ceiling)})"
            failure = f"(and reached_@ {counts} (= culprit {gauge}.0) {above})"
            failures += [at(index, failure) for index in self.checked]
        values = self._solver.example(self._question(claims, failures), ["culprit", "excess"])
        return None if values is None else (int(values["culprit"]), values["excess"])

    def _question(self, claims: Sequence[Claim], failures: Iterable[str]) -> str:
        assumed = [] if self.from_start else [at(i, _all_of(claims)) for i in range(self.depth)]
        return conjunction([*assumed, disjunction(failures)])

    def _trace(self, values: Mapping[str, Fraction], claims: Sequence[Claim]) -> Trace:
        states: list[State] = []
        for index in range(self.depth + 1):
            states.append([values[name] for name in self._variables(index)])
            if index == self.depth or not all(claim.holds(states[-1]) for claim in claims):
                break
            if fault := int(values.get(f"fault_{index}", 0)):
                return Trace(states, list(self.system.faults)[fault - 1])
        return Trace(states, None)

    def _variables(self, index: int) -> list[str]:
        return [f"v{position}_{index}" for position in range(len(self.system.variables))]


_claim = lru_cache(maxsize=1024)(encoding.claim)


def _all_of(claims: Sequence[Claim]) -> str:
    return conjunction(map(_claim, claims))
