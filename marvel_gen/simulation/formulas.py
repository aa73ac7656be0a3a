"""A problem's expressions as numpy callables."""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import numpy as np

from hil_sim.system import TIE, Formula, Scope
from marvel_gen.errors import InputError
from marvel_gen.problem.constants import constant_value
from marvel_gen.problem.expressions import Apply, Expression, Number, Operator, evaluate, names_in


def _power(base: Any, exponent: Any) -> Any:
    if np.ndim(exponent) == 0 and exponent in (2, 3, 4, 5):  # many times faster than pow
        return reduce(operator.mul, [base] * int(exponent))
    return base**exponent


# A condition is a margin, positive where it holds. `and` and `or` stop at their first operand
# if it decides, so that a NaN in the second does not count.
_MEANINGS: Mapping[Operator, Callable[..., Any]] = {
    Operator.ADD: operator.add,
    Operator.SUBTRACT: operator.sub,
    Operator.MULTIPLY: operator.mul,
    Operator.DIVIDE: operator.truediv,
    Operator.POWER: _power,
    Operator.NEGATE: operator.neg,
    Operator.MIN: np.minimum,
    Operator.MAX: np.maximum,
    Operator.CLIP: lambda value, low, high: np.minimum(np.maximum(value, low), high),
    Operator.LESS: lambda a, b: (b - a) - TIE,
    Operator.LESS_EQUAL: lambda a, b: (b - a) + TIE,
    Operator.GREATER: lambda a, b: (a - b) - TIE,
    Operator.GREATER_EQUAL: lambda a, b: (a - b) + TIE,
    Operator.EQUAL: lambda a, b: TIE - abs(a - b),
    Operator.NOT_EQUAL: lambda a, b: abs(a - b) - TIE,
    Operator.AND: lambda a, b: np.where(a < 0, np.fmin(a, b), np.minimum(a, b)),
    Operator.OR: lambda a, b: np.where(a > 0, np.fmax(a, b), np.maximum(a, b)),
    Operator.NOT: operator.neg,
    Operator.CHOOSE: lambda condition, then, otherwise: np.where(condition > 0, then, otherwise),
}
_EXACT = {Operator.ADD, Operator.SUBTRACT, Operator.MULTIPLY, Operator.DIVIDE, Operator.NEGATE}
_Compiled = Fraction | Formula  # arithmetic on constants is exact, and rounded once


def _callable(compiled: _Compiled) -> Formula:
    if not isinstance(compiled, Fraction):
        return compiled
    value = np.float64(compiled)
    return lambda _: value


def _apply(applied: Operator, *operands: _Compiled) -> _Compiled:
    constants = tuple(Number(operand) for operand in operands if isinstance(operand, Fraction))
    if applied in _EXACT and len(constants) == len(operands):
        try:
            return constant_value(Apply(applied, constants), {})
        except InputError:
            pass  # it has no value, which matters only to a run that uses it
    meaning = _MEANINGS.get(applied) or getattr(np, applied.value)
    match list(map(_callable, operands)):
        case [only]:
            return lambda scope: meaning(only(scope))
        case [left, right]:
            return lambda scope: meaning(left(scope), right(scope))
        case parts:
            return lambda scope: meaning(*[part(scope) for part in parts])


class Compiler:
    """Names in `known` stand for those exact numbers."""

    def __init__(
        self, lets: Mapping[str, Expression], known: Mapping[str, Fraction] | None = None
    ) -> None:
        self._known = {**(known or {}), "pi": Fraction(np.pi)}
        self._lets: dict[str, Formula] = {}
        self._needs: dict[str, set[str]] = {}
        for name, expression in lets.items():
            self._lets[name] = self._bare(expression)
            self._needs[name] = self.names_behind(expression)

    def names_behind(self, expression: Expression) -> set[str]:
        """The names that it reads, through `let` names too."""
        names = names_in(expression)
        return names.union(*(self._needs.get(name, ()) for name in names))

    def formula(self, expression: Expression) -> Formula:
        needed, bare = self.names_behind(expression), self._bare(expression)
        lets = {name: let for name, let in self._lets.items() if name in needed}
        return partial(_after_lets, lets, bare) if lets else bare

    def _bare(self, expression: Expression) -> Formula:
        names: dict[str, _Compiled] = {n: operator.itemgetter(n) for n in names_in(expression)}
        names |= self._known
        return _callable(evaluate(expression, names, lambda number: number.value, _apply))


def _after_lets(lets: Mapping[str, Formula], formula: Formula, scope: Scope) -> Any:
    for name, let in lets.items():
        if name not in scope:
            scope[name] = let(scope)
    return formula(scope)
