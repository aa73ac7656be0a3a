"""The Kernel's defining interpreter: slow, plain, and exact to the bit."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from marvel_gen.problem.constants import MEANINGS
from marvel_gen.problem.expressions import Operator
from marvel_gen.program import sigmoid
from marvel_gen.program.counts import FIXED
from marvel_gen.program.kernel import (
    Assign,
    Comparison,
    Condition,
    Constant,
    Format,
    Kernel,
    Opcode,
    Reading,
    Statement,
    Status,
    Value,
    Variable,
    limited,
)

_EXACT: Mapping[Opcode, Callable[..., float]] = {
    Opcode.NEGATE: operator.neg,
    Opcode.ABS: lambda a: -a if a < 0 else a,
    Opcode.MIN: min,
    Opcode.MAX: max,
}
_ON_COUNTS: Mapping[Opcode, Callable[..., int]] = {
    Opcode.ADD: operator.add,
    Opcode.SUBTRACT: operator.sub,
    Opcode.MULTIPLY: operator.mul,
    Opcode.DIVIDE: operator.floordiv,
    Opcode.SHIFT: operator.rshift,
    Opcode.LOW_BITS: operator.and_,
    Opcode.ENTRY: sigmoid.TABLE.__getitem__,
}


def rounded(value: float, numbers: Format) -> float:
    if numbers is FIXED:
        return int(value)
    with np.errstate(over="ignore"):
        return value if numbers.bits == 53 else float(np.float32(value))


def operate(opcode: Opcode, operands: Sequence[float], numbers: Format) -> float:
    if opcode in _EXACT:
        return _EXACT[opcode](*operands)
    if opcode is Opcode.SIGMOID:
        frame = _Frame(numbers, {}, {sigmoid.ARGUMENT: operands[0]})
        frame.run(sigmoid.sigmoid_routine(numbers))
        return frame.variables[sigmoid.RESULT]
    if numbers is FIXED:
        return _ON_COUNTS[opcode](*map(int, operands))
    # Rounding to double and then to single is the same as rounding once, for these operations.
    with np.errstate(all="ignore"):
        result = MEANINGS[Operator(opcode.value)](*map(np.float64, operands))
    return rounded(float(result), numbers)


class _Frame:
    def __init__(
        self, numbers: Format, readings: Mapping[str, float], variables: dict[str, float]
    ) -> None:
        self.numbers, self.readings, self.variables = numbers, readings, variables

    def run(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            if isinstance(statement, Assign):
                self.variables[statement.name] = self.value(statement.value)
            else:
                self.run(statement.then if self.holds(statement.condition) else statement.otherwise)

    def holds(self, condition: Condition) -> bool:
        meaning = MEANINGS[condition.operator]
        if isinstance(condition, Comparison):
            return bool(meaning(self.value(condition.left), self.value(condition.right)))
        return bool(meaning(*map(self.holds, condition.operands)))

    def value(self, value: Value) -> float:
        if isinstance(value, Constant):
            return value.value
        if isinstance(value, Reading):
            return self.readings[value.name]
        if isinstance(value, Variable):
            return self.variables[value.name]
        return operate(value.opcode, list(map(self.value, value.operands)), self.numbers)


def _outside(value: float, bounds: tuple[float, float] | None) -> bool:
    return bounds is not None and not bounds[0] <= value <= bounds[1]


class Interpreter:
    """One running controller. Bit i of `mask` marks input i as behind the last status 1 or 2."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.memory = {memory.name: memory.initial for memory in kernel.memory}
        self.fallbacks = [command.fallback for command in kernel.commands]
        self.steps = 0
        self.mask = 0

    def step(self, readings: Sequence[float]) -> tuple[Status, list[float]]:
        kernel = self.kernel
        given = [
            (i, rounded(r, kernel.format)) for i, r in zip(kernel.inputs, readings, strict=True)
        ]
        self.mask = _mask([not math.isfinite(r) or _outside(r, i.valid) for i, r in given])
        if self.mask:
            return Status.BAD_READING, list(self.fallbacks)
        frame = _Frame(kernel.format, {i.name: r for i, r in given}, dict(self.memory))
        frame.run(kernel.body)
        memory = {name: frame.variables[name] for name in self.memory}
        results = [frame.variables[command.name] for command in kernel.commands]
        if not all(map(math.isfinite, [*results, *memory.values()])):
            return Status.BAD_READING, list(self.fallbacks)
        self.memory = memory
        self.steps += 1
        for index, command in enumerate(kernel.commands):
            results[index] = limited(results[index], command.limits)
            if command.holds:
                self.fallbacks[index] = results[index]
        self.mask = _mask([_outside(r, i.proved) for i, r in given])
        if self.mask:
            return Status.OUTSIDE_PROOF, results
        expired = kernel.proved_steps is not None and self.steps > kernel.proved_steps
        return Status.PROOF_EXPIRED if expired else Status.OK, results


def _mask(flags: Sequence[bool]) -> int:
    return sum(flag << index for index, flag in enumerate(flags))
