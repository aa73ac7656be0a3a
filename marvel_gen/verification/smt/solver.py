"""Z3, held to a budget. Only `unsat` comes back as "there is no such case"."""

import math
import time
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import z3

_QUESTION_COST = 2000  # what the search spends around one question, in Z3's units
# Z3 does not count its work on long rationals, so units alone are no limit.
_MOST_CPU_SECONDS, _MOST_SECONDS_A_QUESTION = 5, 10


class GaveUpError(Exception):
    """The allowance or the time ran out before Z3 answered."""


class Budget:
    """Effort is counted in Z3's resource units, so that a verdict does not depend on the load."""

    def __init__(self, deadline: float | None) -> None:
        self.deadline = math.inf if deadline is None else deadline
        self._cpu_deadline = time.thread_time() + _MOST_CPU_SECONDS
        self.left = 0

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline or time.thread_time() >= self._cpu_deadline


class Solver:
    """Questions about one SMT-LIB script. After a `GaveUpError` it is not to be asked again.

    Z3's search depends on the ids of its terms, and it reuses the ids of freed terms. Pythons
    free objects in different orders, so each solver has a context of its own.
    """

    def __init__(self, script: str, budget: Budget, most_a_question: float = math.inf) -> None:
        self._budget, self._most, self._counted = budget, most_a_question, 0
        self._solver = z3.SimpleSolver(ctx=z3.Context())
        self._solver.from_string(script)
        # `push` propagates through the script with Z3's limits suspended, and can hang on long
        # rationals. A check does that work first, within them.
        self._is_satisfiable()

    def example(self, condition: str, names: Sequence[str]) -> dict[str, Fraction] | None:
        """Values of these reals in some case that meets the condition, or None if none does."""
        self._solver.push()
        self._solver.from_string(f"(assert {condition})")
        values = self._values(names) if self._is_satisfiable() else None
        self._solver.pop()
        return values

    def _is_satisfiable(self) -> bool:
        budget = self._budget
        if budget.left <= 0 or budget.is_out_of_time:
            raise GaveUpError
        seconds = max(0, min(budget.deadline - time.monotonic(), _MOST_SECONDS_A_QUESTION))
        units, milliseconds = min(budget.left, self._most), int(1000 * seconds) + 1
        # By default Z3 would swallow Ctrl-C, and only give up.
        self._solver.set(rlimit=units, timeout=milliseconds, ctrl_c=False)
        answer = self._solver.check()
        counted = int(self._solver.statistics().get_key_value("rlimit count"))
        budget.left -= counted - self._counted + _QUESTION_COST
        self._counted = counted
        if answer not in (z3.sat, z3.unsat):
            raise GaveUpError
        return bool(answer == z3.sat)

    def _values(self, names: Sequence[str]) -> dict[str, Fraction]:
        model, context = self._solver.model(), self._solver.ctx
        return {n: _fraction(model.eval(z3.Real(n, context), True).as_string()) for n in names}


def _fraction(text: str) -> Fraction:
    """By way of Decimal, since `int` refuses a text of more than 4,300 digits."""
    numerator, _, denominator = text.partition("/")
    return Fraction(int(Decimal(numerator)), int(Decimal(denominator or 1)))
