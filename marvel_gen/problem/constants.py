"""The value of an expression that has no variables: exact if rational, else to double precision."""

import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from marvel_gen.errors import InputError
from marvel_gen.problem.expressions import Expression, Operator, evaluate
from marvel_gen.problem.limits import LARGEST_NUMBER, MAX_EXACT_BITS


def _power(base: Fraction, exponent: Fraction) -> Fraction | float:
    if exponent.denominator == 1 and bits(base) * abs(exponent) <= MAX_EXACT_BITS:
        return base**exponent.numerator
    return math.pow(base, exponent)


MEANINGS: Mapping[Operator, Callable[..., Any]] = {
    Operator.ADD: operator.add,
    Operator.SUBTRACT: operator.sub,
    Operator.MULTIPLY: operator.mul,
    Operator.DIVIDE: operator.truediv,
    Operator.POWER: _power,
    Operator.NEGATE: operator.neg,
    Operator.SIN: math.sin,
    Operator.COS: math.cos,
    Operator.TAN: math.tan,
    Operator.ATAN: math.atan,
    Operator.TANH: math.tanh,
    Operator.EXP: math.exp,
    Operator.LOG: math.log,
    Operator.SQRT: math.sqrt,
    Operator.ABS: abs,
    Operator.MIN: min,
    Operator.MAX: max,
    Operator.CLIP: lambda value, low, high: min(max(value, low), high),
    Operator.LESS: operator.lt,
    Operator.LESS_EQUAL: operator.le,
    Operator.GREATER: operator.gt,
    Operator.GREATER_EQUAL: operator.ge,
    Operator.EQUAL: operator.eq,
    Operator.NOT_EQUAL: operator.ne,
    Operator.AND: min,
    Operator.OR: max,
    Operator.NOT: operator.not_,
    Operator.CHOOSE: lambda condition, then, otherwise: then if condition else otherwise,
}


def bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _apply(applied: Operator, *operands: Fraction) -> Fraction:
    try:
        value = Fraction(MEANINGS[applied](*operands))
    except (ArithmeticError, ValueError):
        shown = ", ".join(f"{float(operand):g}" for operand in operands)
        fix = "Correct the formula, or rescale the units."
        raise InputError(f"`{applied.value}` of {shown} has no finite value", fix) from None
    if abs(value) > LARGEST_NUMBER:
        raise InputError(f"a constant is beyond {LARGEST_NUMBER:g}", "Rescale the units.")
    return value if bits(value) <= MAX_EXACT_BITS else Fraction(float(value))


def constant_value(expression: Expression, names: Mapping[str, Fraction]) -> Fraction:
    known = {"pi": Fraction(math.pi), **names}
    return evaluate(expression, known, lambda number: number.value, _apply)
