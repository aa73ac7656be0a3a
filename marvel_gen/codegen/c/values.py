"""Reading C: types, literals and operators.

An integer is its mathematical value. Whatever could wrap round, or could depend on the width of
`int`, is refused or must be proved not to happen.
"""

import math
import re
import struct
from fractions import Fraction
from typing import Literal, NamedTuple

from marvel_gen.codegen.integers import Arithmetic, Integers
from marvel_gen.codegen.terms import (
    RELATIONS,
    CodeFault,
    Flags,
    Term,
    any_of,
    by_cases,
    choose,
    integer,
    related,
)


class Integer(NamedTuple):
    """An integer type, or all that is known of an expression. Signed if `low` is negative."""

    low: int
    high: int


class Union(NamedTuple):
    """A float that can be read as an integer of its width."""

    members: dict[str, "Type"]


# "real" is the Kernel's number: a float, or in fixed point an `int32_t`. A "plain" integer has no
# suffix, so it may be an `int` of 16 bits: it is never computed with unless beside a "real".
Type = Literal["real", "plain", "bool", "void"] | Integer | Union


class Typed(NamedTuple):
    term: Term
    type: Type


INTEGER_TYPES = {
    **{f"uint{bits}_t": Integer(0, (1 << bits) - 1) for bits in (8, 16, 32, 64)},
    **{f"int{bits}_t": Integer(-(1 << bits - 1), (1 << bits - 1) - 1) for bits in (8, 16, 32, 64)},
}
_UNSIGNED = re.compile(r"(0|[1-9]\d{0,18}|0x[0-9A-F]{1,16})u")
_PLAIN = re.compile(r"0|[1-9]\d{0,9}")
_DECIMAL = re.compile(r"(\d{1,30}\.\d{1,30}(?:e[-+]?\d{1,3})?|\de[-+]?\d{1,3})(f?)")


def literal_value(text: str, numbers: Arithmetic) -> tuple[float, Type]:
    if unsigned := _UNSIGNED.fullmatch(text):
        return (number := int(unsigned[1], 0)), Integer(number, number)
    if isinstance(numbers, Integers):
        if _PLAIN.fullmatch(text):
            return int(text), "plain"
    elif (decimal := _DECIMAL.fullmatch(text)) and bool(decimal[2]) == (numbers.width == 32):
        value = _nearest_single(decimal[1]) if numbers.width == 32 else float(decimal[1])
        if math.isfinite(value):
            return value, "real"
    raise CodeFault(f"the literal {text} is not of the Kernel's number format")


def _nearest_single(decimal: str) -> float:
    """An inexact double goes to its odd neighbour first, so that rounding twice does no harm."""
    double = float(decimal)
    if double >= 2.0**128 - 2.0**103:
        return math.inf
    error = Fraction(decimal) - Fraction(double)
    if error and struct.pack("<d", double)[0] % 2 == 0:
        double = math.nextafter(double, math.inf if error > 0 else 0)
    return float(struct.unpack("<f", struct.pack("<f", double))[0])


def common_type(first: Type, second: Type) -> Type:
    """A type that both convert to with their values unchanged."""
    if isinstance(first, Integer) and isinstance(second, Integer):
        if (first.low < 0) == (second.low < 0):
            return Integer(min(first.low, second.low), max(first.high, second.high))
    elif first == second and first in ("real", "plain", "bool"):
        return first
    elif (first, second) in (("real", "plain"), ("plain", "real")):
        return "real"
    raise CodeFault("an operator has operands of different types")


def binary(operator: str, left: Typed, right: Typed, numbers: Arithmetic) -> Typed:
    both = common_type(left.type, right.type)
    if both in ("real", "plain") and operator in RELATIONS:
        return Typed(numbers.compare(operator, left.term, right.term), "bool")
    on_bits = isinstance(numbers, Integers) and left.type == "real" and operator in (">>", "&")
    if both == "real" and (on_bits or operator in ("+", "-", "*", "/")):
        return Typed(numbers.rounded(operator, left.term, right.term), "real")
    if isinstance(both, Integer) and operator in RELATIONS:
        return Typed(related(operator, left.term, right.term), "bool")
    if isinstance(both, Integer) and both.low >= 0:
        ones = (1 << both.high.bit_length()) - 1
        if operator == "-" and isinstance(right.term, int):
            return Typed(
                by_cases(left.term, lambda count: _less(count, right.term)), Integer(0, both.high)
            )
        if operator == "|":
            return Typed(Flags.of(left.term).paired(right.term, any_of), Integer(0, ones))
        if operator == "&" and right.type == Integer(rest := ones >> 1, rest):
            x = integer(left.term)  # of which this clears the top bit
            return Typed(choose(x > rest, x - (rest + 1), x), Integer(0, rest))
    raise CodeFault(f"this use of `{operator}` is not modelled")


def _less(count: int, taken: int) -> int:
    if count < taken:
        raise CodeFault("an unsigned difference can wrap round")
    return count - taken
