"""Bounds on the counts in a fixed-point Kernel. They are hints: gate 2 proves any that it uses."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from marvel_gen.program import sigmoid
from marvel_gen.program.counts import FIXED
from marvel_gen.program.kernel import (
    Assign,
    Comparison,
    Constant,
    Kernel,
    Opcode,
    Reading,
    Statement,
    Value,
    Variable,
    walk,
)


class Bounds(NamedTuple):
    low: int
    high: int

    @staticmethod
    def around(*counts: float) -> "Bounds":
        return Bounds(int(min(counts)), int(max(counts)))

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)


def result_bounds(opcode: Opcode, a: Bounds, b: Bounds = Bounds(0, 0)) -> Bounds:  # noqa: B008
    match opcode:
        case Opcode.ADD:
            return Bounds(a.low + b.low, a.high + b.high)
        case Opcode.SUBTRACT:
            return Bounds(a.low - b.high, a.high - b.low)
        case Opcode.MULTIPLY:
            return Bounds.around(*(x * y for x in a for y in b))
        case Opcode.DIVIDE:
            return Bounds(a.low // max(b.high, 1), a.high // max(b.low, 1))
        case Opcode.SHIFT:
            return Bounds(a.low >> b.low, a.high >> b.low)
        case Opcode.LOW_BITS:
            return Bounds(0, b.high)
        case Opcode.NEGATE:
            return Bounds(-a.high, -a.low)
        case Opcode.ABS:
            return Bounds(max(a.low, -a.high, 0), a.magnitude)
        case Opcode.MIN:
            return Bounds(*map(min, a, b))
        case Opcode.MAX:
            return Bounds(*map(max, a, b))
        case Opcode.ENTRY:
            return Bounds.around(*sigmoid.TABLE)
        case Opcode.SIGMOID:
            return Bounds(0, sigmoid.WHOLE)


def joined(first: Mapping[str, Bounds], second: Mapping[str, Bounds]) -> dict[str, Bounds]:
    """The bounds on variables after either of two arms."""
    return {name: Bounds.around(*a, *second[name]) for name, a in first.items() if name in second}


class Intervals:
    """The bounds of each of a Kernel's values, for valid readings and memory within its bounds."""

    def __init__(self, kernel: Kernel) -> None:
        self._readings = {i.name: Bounds.around(*i.valid) for i in kernel.inputs if i.valid}
        self._found: dict[int, Bounds] = {}
        self._run(kernel.body, {m.name: Bounds(*m.bounds) for m in kernel.memory if m.bounds})

    def __getitem__(self, value: Value) -> Bounds:
        return self._found[id(value)]

    def _run(self, body: Sequence[Statement], before: Mapping[str, Bounds]) -> dict[str, Bounds]:
        known = dict(before)
        for statement in body:
            if isinstance(statement, Assign):
                known[statement.name] = self._value(statement.value, known)
                continue
            for node in walk([statement.condition]):
                if isinstance(node, Comparison):
                    self._value(node.left, known), self._value(node.right, known)
            known = joined(self._run(statement.then, known), self._run(statement.otherwise, known))
        return known

    def _value(self, value: Value, known: Mapping[str, Bounds]) -> Bounds:
        if isinstance(value, Constant):
            bounds = Bounds.around(value.value)
        elif isinstance(value, Reading | Variable):
            bounds = (self._readings if isinstance(value, Reading) else known)[value.name]
        else:
            operands = [self._value(operand, known) for operand in value.operands]
            if value.opcode is Opcode.SIGMOID:
                self._run(sigmoid.sigmoid_routine(FIXED), {sigmoid.ARGUMENT: operands[0]})
            bounds = result_bounds(value.opcode, *operands)
        self._found[id(value)] = Bounds.around(*bounds, *self._found.get(id(value), ()))
        return bounds
