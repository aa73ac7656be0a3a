"""How large a controller's signals are in sample steps, and how much room each is given."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from marvel_gen.problem.constants import MEANINGS
from marvel_gen.problem.expressions import Operator
from marvel_gen.problem.model import Range
from marvel_gen.program.kernel import (
    Assign,
    Comparison,
    Condition,
    Constant,
    Kernel,
    Opcode,
    Operation,
    Reading,
    Statement,
    Value,
    Variable,
)

Signal = Reading | Variable
Samples = Mapping[Signal, NDArray[np.float64]]  # each reading and memory, before some steps

_HEADROOM = 1.7  # of a width, either side; not a round number, which ranges often are
_MOST_ZOOM = 256.0
_FUNCTIONS: Mapping[Opcode | Operator, Callable[..., Any]] = {
    Opcode.ADD: np.add,
    Opcode.SUBTRACT: np.subtract,
    Opcode.MULTIPLY: np.multiply,
    Opcode.DIVIDE: np.divide,
    Opcode.NEGATE: np.negative,
    Opcode.ABS: np.abs,
    Opcode.MIN: np.minimum,
    Opcode.MAX: np.maximum,
    Opcode.SIGMOID: lambda x: 0.5 + 0.5 * np.tanh(x / 2),
    Operator.AND: np.logical_and,
    Operator.OR: np.logical_or,
    Operator.NOT: np.logical_not,
}


class Extent(NamedTuple):
    low: float = math.inf
    high: float = -math.inf

    def including(self, values: Any) -> "Extent":
        finite = np.abs(values) < 1e100
        return Extent(
            float(np.min(values, where=finite, initial=self.low)),
            float(np.max(values, where=finite, initial=self.high)),
        )

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high, 0.0)


def exponent_above(size: Fraction | float) -> int:
    """The least n with size <= 2^n."""
    mantissa, exponent = math.frexp(size)
    return exponent - (mantissa == 0.5)


class Survey:
    """Runs both arms of every branch on all the samples, since a rare arm needs its room too."""

    def __init__(self, kernel: Kernel, samples: Samples) -> None:
        self.extents = {signal: Extent().including(values) for signal, values in samples.items()}
        self.divisor_sizes: dict[int, Extent] = {}  # by the id of the division
        self._zoom = 1.0
        for memory in kernel.memory:
            self._note(Variable(memory.name), memory.initial)
        with np.errstate(all="ignore"):
            self._run(kernel.body, dict(samples), np.True_)

    def room(self, signal: Signal, least: Fraction) -> Range:
        """Several times the extent, and `least` or more either side, with round ends."""
        extent = self.extents[signal]
        low, high = extent if extent.low <= extent.high else (0.0, 0.0)
        wanted = max(_HEADROOM * (high - low), extent.magnitude / 7) * self._zoom
        half = Fraction(2) ** exponent_above(max(wanted, float(least)))
        quarters = round(2 * (low + high) / half)
        middle = quarters * half / 4 if abs(quarters) > 1 else Fraction(0)
        return Range(middle - half, middle + half)

    def allow(self, variable: Variable, limits: Iterable[float]) -> None:
        """Let a variable reach its own limits, unless they are too wide to be meant."""
        for limit in limits:
            if abs(limit) <= _MOST_ZOOM * (self.extents[variable].magnitude or math.inf):
                self._note(variable, limit)

    def _note(self, signal: Signal, values: Any) -> None:
        self.extents[signal] = self.extents.get(signal, Extent()).including(values)

    def _run(self, body: Sequence[Statement], known: dict[Signal, Any], here: Any) -> None:
        for statement in body:
            if isinstance(statement, Assign):
                variable = Variable(statement.name)
                known[variable] = self._value(statement.value, known, here)
                self._note(variable, known[variable])
                self.allow(variable, _limits(statement.value))
                continue
            holds, otherwise = self._holds(statement.condition, known, here), dict(known)
            self._run(statement.then, known, here & holds)
            self._run(statement.otherwise, otherwise, here & ~holds)
            for signal, values in otherwise.items():
                if known.setdefault(signal, values) is not values:
                    known[signal] = np.where(holds, known[signal], values)

    def _holds(self, condition: Condition, known: Mapping[Signal, Any], here: Any) -> Any:
        if not isinstance(condition, Comparison):
            parts = (self._holds(part, known, here) for part in condition.operands)
            return _FUNCTIONS[condition.operator](*parts)
        left, right = (self._value(side, known, here) for side in (condition.left, condition.right))
        match condition.left, condition.right:
            case (Reading(), Constant()) | (Constant(), Reading()):
                pass  # made on the reading as it comes
            case (Variable() as variable, Constant(limit)) | (
                Constant(limit),
                Variable() as variable,
            ):
                self._note(variable, limit)
                self._reach_zero(left - right)
            case _:
                self._reach_zero(left - right)
        return MEANINGS[condition.operator](left, right)

    def _reach_zero(self, margins: Any) -> None:
        """A guard against what the plant never does must still be able to trip."""
        low, high = Extent().including(margins)
        if low < high:
            self._zoom = max(self._zoom, min(abs(low + high) / (high - low), _MOST_ZOOM))

    def _value(self, value: Value, known: Mapping[Signal, Any], here: Any) -> Any:
        if isinstance(value, Constant):
            return np.float64(value.value)
        if not isinstance(value, Operation):
            return known[value]
        operands = [self._value(operand, known, here) for operand in value.operands]
        if value.opcode is Opcode.DIVIDE:
            if here.any():  # the guard may be what keeps the divisor from 0
                operands[1] = np.where(here, operands[1], np.nan)
            self.divisor_sizes[id(value)] = Extent().including(np.abs(operands[1]))
        return _FUNCTIONS[value.opcode](*operands)


def _limits(value: Value) -> Iterator[float]:
    """The constants that a value is clipped to."""
    if isinstance(value, Constant):
        yield value.value
    elif isinstance(value, Operation) and value.opcode in (Opcode.MIN, Opcode.MAX):
        for operand in value.operands:
            yield from _limits(operand)
