"""Z3 terms for gate 2. What is known stays a Python int or bool, which costs nothing to fold."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import z3

Term = Any  # an int, a Z3 integer, or `Flags`
Truth = Any  # a bool, or a Z3 Boolean
Fault = tuple[str, Truth]  # what must never happen, and when it would

RELATIONS: Mapping[str, Callable[[Term, Term], Truth]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_PATIENCE_MS = 60_000
_LIFTING_MS = 3_000  # it takes milliseconds, unless the code's law is not the Kernel's


class CodeFault(Exception):
    """Gate 2's refusal: the text differs from the Kernel, or holds something not modelled."""


def negation(truth: Truth) -> Truth:
    return not truth if isinstance(truth, bool) else z3.Not(truth)


def _joined(truths: Sequence[Truth], decisive: bool, join: Callable[..., Truth]) -> Truth:
    """One `decisive` operand settles the result, and any other bool drops out."""
    if any(truth is decisive for truth in truths):
        return decisive
    undecided = [truth for truth in truths if not isinstance(truth, bool)] or [not decisive]
    return undecided[0] if len(undecided) == 1 else join(undecided)


def all_of(*truths: Truth) -> Truth:
    return _joined(truths, False, z3.And)


def any_of(*truths: Truth) -> Truth:
    return _joined(truths, True, z3.Or)


@dataclass(frozen=True, eq=False)
class Flags:
    """A mask, as the condition for each bit. Z3 is quick bit by bit, and hopeless on their sum."""

    bits: Mapping[int, Truth]

    @staticmethod
    def of(term: Term) -> "Flags":
        if isinstance(term, Flags):
            return term
        if not isinstance(term, int) or term < 0:
            raise CodeFault("a mask is made of something other than constants")
        return Flags({place: True for place in range(term.bit_length()) if term >> place & 1})

    def paired(self, other: Term, combine: Callable[[Truth, Truth], Truth]) -> "Flags":
        theirs = Flags.of(other).bits
        places = sorted({*self.bits, *theirs})
        return Flags({p: combine(self.bits.get(p, False), theirs.get(p, False)) for p in places})


def integer(term: Term) -> Term:
    """A mask as the sum of its bits, and any other term as it is."""
    if isinstance(term, Flags):
        return sum(choose(truth, 1 << place, 0) for place, truth in term.bits.items())
    return term


def _is_mask(*terms: Term) -> bool:
    return any(isinstance(term, Flags) for term in terms)


def related(relation: str, left: Term, right: Term) -> Truth:
    if relation in ("==", "!=") and _is_mask(left, right):
        differ = any_of(*Flags.of(left).paired(right, operator.ne).bits.values())
        return differ if relation == "!=" else negation(differ)
    if isinstance(right, int) and relation not in ("==", "!="):
        # One spelling, so that `x < 3` and `not x > 2` are the same term.
        at_most = integer(left) <= right - (relation in ("<", ">="))
        return at_most if relation in ("<", "<=") else negation(at_most)
    return RELATIONS[relation](integer(left), integer(right))


def within(term: Term, low: int, high: int) -> Truth:
    return all_of(related(">=", term, low), related("<=", term, high))


def identical(first: Term, second: Term) -> bool:
    """Are they the very same integer or Z3 term? No search is made."""
    if isinstance(first, int) and isinstance(second, int):
        return first == second
    return z3.is_expr(first) and z3.is_expr(second) and bool(first.eq(second))


def choose(condition: Truth, then: Term, otherwise: Term) -> Term:
    if then is otherwise or condition is True or identical(then, otherwise):
        return then
    if condition is False:
        return otherwise
    if z3.is_not(condition):
        return choose(condition.arg(0), otherwise, then)
    if _is_mask(then, otherwise):
        return Flags.of(then).paired(otherwise, partial(choose, condition))
    return z3.If(condition, then, otherwise)


@cache
def uninterpreted(name: str, operands: int) -> Callable[..., Term]:
    """A function on integers of which Z3 knows only that equal operands give equal results."""
    function: Callable[..., Term] = z3.Function(name, *[z3.IntSort()] * (operands + 1))
    return function


def by_cases(term: Term, function: Callable[[int], Term]) -> Term:
    """The function of a term that only chooses among constants."""
    if isinstance(term, int) or z3.is_int_value(term):
        return function(term if isinstance(term, int) else term.as_long())
    if not z3.is_app_of(term, z3.Z3_OP_ITE):
        raise CodeFault("an index is not one of some constants")
    condition, then, otherwise = term.children()
    return choose(condition, by_cases(then, function), by_cases(otherwise, function))


def example(truth: Truth) -> Any:
    """A model in which the truth holds, or None if Z3 proves that there is none."""
    # With choices lifted out of sums and comparisons, what is left are bounds on single variables.
    lift = z3.OrElse(z3.TryFor("blast-term-ite", _LIFTING_MS), "skip")
    solver = z3.Then("simplify", z3.When(z3.Probe("is-qflia"), lift), "simplify", "smt").solver()
    solver.set(timeout=_PATIENCE_MS, ctrl_c=False)  # or Z3 would swallow it, and give up
    solver.add(truth)
    if (answer := solver.check()) == z3.unknown:
        raise CodeFault(f"Z3 gave up: {solver.reason_unknown()}")
    return None if answer == z3.unsat else solver.model()
