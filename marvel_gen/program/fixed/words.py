"""Integer expressions that know their bounds, and so cannot be built if they could overflow."""

from collections.abc import Iterable
from typing import NamedTuple

from marvel_gen.program.counts import LARGEST
from marvel_gen.program.intervals import Bounds, result_bounds
from marvel_gen.program.kernel import Constant, Opcode, Operation, Value

WORD = Bounds(-LARGEST, LARGEST)


class Word(NamedTuple):
    value: Value
    bounds: Bounds


def whole(count: int) -> Word:
    if abs(count) > LARGEST:
        raise OverflowError
    return Word(Constant(count), Bounds(count, count))


def apply(opcode: Opcode, *operands: Word) -> Word:
    bounds = result_bounds(opcode, *(operand.bounds for operand in operands))
    if bounds.low == bounds.high:
        return whole(bounds.low)
    if bounds.magnitude > LARGEST:
        raise OverflowError
    if opcode in (Opcode.MIN, Opcode.MAX):
        smaller, larger = sorted(operands, key=lambda operand: operand.bounds)
        if smaller.bounds.high <= larger.bounds.low:
            return smaller if opcode is Opcode.MIN else larger
    return Word(Operation(opcode, tuple(operand.value for operand in operands)), bounds)


def saturated(word: Word, bounds: Bounds) -> Word:
    return apply(Opcode.MIN, apply(Opcode.MAX, word, whole(bounds.low)), whole(bounds.high))


def shifted(word: Word, places: int) -> Word:
    """Rounded down."""
    return apply(Opcode.SHIFT, word, whole(places)) if places else word


def total(terms: Iterable[tuple[Word, int]], constant: int = 0) -> Word:
    """The sum of words, each times its gain, and of a constant."""
    result = None
    for word, gain in filter(lambda term: term[1], [*terms, (whole(1), constant)]):
        if result is None:
            result = apply(Opcode.NEGATE, word) if gain == -1 else _times(gain, word)
        else:
            opcode = Opcode.ADD if gain > 0 else Opcode.SUBTRACT
            result = apply(opcode, result, _times(abs(gain), word))
    return result or whole(0)


def _times(gain: int, word: Word) -> Word:
    return word if gain == 1 else apply(Opcode.MULTIPLY, whole(gain), word)
