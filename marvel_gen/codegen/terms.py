"""Z3 terms for gate 2. What is known stays a Python int or bool, which costs nothing to fold."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import z3

Term = Any  # an int, a Z3 integer, or a set of flags as a Z3 bit vector
Truth = Any  # a bool, or a Z3 Boolean

RELATIONS: Mapping[str, Callable[[Term, Term], Truth]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_FLAG_BITS = 128


def negation(truth: Truth) -> Truth:
    return not truth if isinstance(truth, bool) else z3.Not(truth)


def all_of(*truths: Truth) -> Truth:
    if any(truth is False for truth in truths):
        return False
    undecided = [truth for truth in truths if truth is not True] or [True]
    return undecided[0] if len(undecided) == 1 else z3.And(undecided)


def any_of(*truths: Truth) -> Truth:
    return negation(all_of(*map(negation, truths)))


def flags(term: Term) -> Term:
    """A number that is not negative, as its bits. Z3 decides masks bit by bit, but not as sums."""
    if isinstance(term, int):
        return z3.BitVecVal(term, _FLAG_BITS)
    return term if z3.is_bv(term) else z3.Int2BV(term, _FLAG_BITS)


def integer(term: Term) -> Term:
    return z3.BV2Int(term) if z3.is_bv(term) else term


def _alike(first: Term, second: Term) -> tuple[Term, Term]:
    return (flags(first), flags(second)) if z3.is_bv(first) or z3.is_bv(second) else (first, second)


def related(relation: str, left: Term, right: Term) -> Truth:
    if relation in ("==", "!="):
        return RELATIONS[relation](*_alike(left, right))
    return RELATIONS[relation](integer(left), integer(right))


def within(term: Term, low: int, high: int) -> Truth:
    return all_of(related(">=", term, low), related("<=", term, high))


def choose(condition: Truth, then: Term, otherwise: Term) -> Term:
    if then is otherwise or condition is True:
        return then
    return otherwise if condition is False else z3.If(condition, *_alike(then, otherwise))
