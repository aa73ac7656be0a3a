"""Specs that ask for more."""

from dataclasses import replace
from fractions import Fraction

from marvel_gen.problem.expressions import Apply, Number, Operator


def stricter(condition, amount):
    """The condition whose margin is less by this amount, everywhere."""
    operator, (first, *rest) = condition.operator, condition.operands
    if operator is Operator.NOT:
        return Apply(operator, (stricter(first, -amount),))
    if operator in (Operator.AND, Operator.OR):
        return Apply(operator, tuple(stricter(part, amount) for part in condition.operands))
    amount = Fraction(amount) * (1 if operator in (Operator.LESS, Operator.LESS_EQUAL) else -1)
    if isinstance(limit := rest[0], Number):  # the verifier looks for plain limits on `since`
        return Apply(operator, (first, Number(limit.value - amount)))
    return Apply(operator, (first, Apply(Operator.SUBTRACT, (limit, Number(amount)))))


def with_spec(problem, **changes):
    return replace(problem, spec=replace(problem.spec, **changes))


def tightened(problem, clause, amount):
    """`clause` is one of `safe`, or "goal" or "final"."""
    spec = problem.spec
    if clause in spec.safe:
        return with_spec(problem, safe={**spec.safe, clause: stricter(spec.safe[clause], amount)})
    return with_spec(problem, **{clause: stricter(getattr(spec, clause), amount)})
