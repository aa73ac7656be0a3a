"""Where a float Kernel's variables can lie on any port, for one set of readings."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import product

from marvel_gen.problem.constants import MEANINGS
from marvel_gen.problem.expressions import Operator
from marvel_gen.program import sigmoid
from marvel_gen.program.kernel import (
    Assign,
    Comparison,
    Condition,
    Constant,
    Format,
    Opcode,
    Reading,
    Statement,
    Value,
    Variable,
)

Ends = tuple[float, float]
_OWN_ROUNDING = 2.0**-50


class PortsMayDiffer(Exception):
    """A guard is too close to call, or a result may not be finite."""


class Enclosure:
    def __init__(
        self, numbers: Format, readings: Mapping[str, float], variables: Mapping[str, Ends]
    ) -> None:
        self._numbers, self._readings, self.variables = numbers, readings, dict(variables)

    def run(self, statements: Sequence[Statement]) -> dict[str, Ends]:
        for statement in statements:
            if isinstance(statement, Assign):
                self.variables[statement.name] = self._value(statement.value)
            else:
                holds = self._holds(statement.condition)
                self.run(statement.then if holds else statement.otherwise)
        return self.variables

    def _holds(self, condition: Condition) -> bool:
        meaning = MEANINGS[condition.operator]
        if not isinstance(condition, Comparison):
            return bool(meaning(*map(self._holds, condition.operands)))
        (a, b), (c, d) = self._value(condition.left), self._value(condition.right)
        if not (b < c or d < a or a == b == c == d):
            raise PortsMayDiffer
        return bool(meaning(a, c))

    def _value(self, value: Value) -> Ends:
        match value:
            case Constant(number):
                return number, number
            case Reading(name):
                return self._readings[name], self._readings[name]
            case Variable(name):
                return self.variables[name]
        operands = [self._value(operand) for operand in value.operands]
        (a, b), (c, d) = operands[0], operands[-1]
        match value.opcode:
            case Opcode.NEGATE:
                return -b, -a
            case Opcode.ABS:
                return max(a, -b, 0.0), max(-a, b)
            case Opcode.MIN:
                return min(a, c), min(b, d)
            case Opcode.MAX:
                return max(a, c), max(b, d)
            case Opcode.SIGMOID:
                routine = Enclosure(self._numbers, {}, {sigmoid.ARGUMENT: (a, b)})
                return routine.run(sigmoid.sigmoid_routine(self._numbers))[sigmoid.RESULT]
            case Opcode.DIVIDE if c <= 0 <= d:
                raise PortsMayDiffer
        meaning = MEANINGS[Operator(value.opcode.value)]
        corners = [meaning(x, y) for x, y in product((a, b), (c, d))]
        return self._rounded(min(corners), max(corners))

    def _rounded(self, low: float, high: float) -> Ends:
        rounding, size = self._numbers.rounding, max(-low, high)
        if math.isnan(size) or size > rounding.largest / 2:
            raise PortsMayDiffer
        if low == high == self._numbers.nearest(Fraction(low)):
            return low, high
        error = (rounding.relative + _OWN_ROUNDING) * size + rounding.absolute
        return low - error, high + error
