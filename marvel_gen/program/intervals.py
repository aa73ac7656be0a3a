"""Bounds on the counts in a fixed-point Kernel."""

from collections.abc import Mapping
from typing import NamedTuple

from marvel_gen.program import sigmoid
from marvel_gen.program.kernel import Opcode


class Bounds(NamedTuple):
    low: int
    high: int

    @staticmethod
    def around(*counts: float) -> "Bounds":
        return Bounds(int(min(counts)), int(max(counts)))

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)


def result_bounds(opcode: Opcode, *operands: Bounds) -> Bounds:
    a, b = operands[0], operands[-1]
    match opcode:
        case Opcode.ADD:
            return Bounds(a.low + b.low, a.high + b.high)
        case Opcode.SUBTRACT:
            return Bounds(a.low - b.high, a.high - b.low)
        case Opcode.MULTIPLY:
            return Bounds.around(*(x * y for x in a for y in b))
        case Opcode.DIVIDE:
            return Bounds(a.low // b.high, a.high // b.low)
        case Opcode.SHIFT:
            return Bounds(a.low >> b.low, a.high >> b.low)
        case Opcode.NEGATE:
            return Bounds(-a.high, -a.low)
        case Opcode.ABS:
            return Bounds(max(a.low, -a.high, 0), a.magnitude)
        case Opcode.MIN:
            return Bounds(*map(min, a, b))
        case Opcode.MAX:
            return Bounds(*map(max, a, b))
    assert opcode is Opcode.SIGMOID
    return Bounds(0, sigmoid.WHOLE)


def joined(first: Mapping[str, Bounds], second: Mapping[str, Bounds]) -> dict[str, Bounds]:
    """The bounds on variables after either of two arms."""
    return {name: Bounds.around(*a, *second[name]) for name, a in first.items() if name in second}
