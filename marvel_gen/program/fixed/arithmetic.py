"""Real operations, done on words. What must be computed only once becomes a statement."""

from fractions import Fraction

from marvel_gen.problem.expressions import Operator
from marvel_gen.program import sigmoid
from marvel_gen.program.counts import FIXED
from marvel_gen.program.fixed.sums import Sum, common_grid
from marvel_gen.program.fixed.survey import Extent, exponent_above
from marvel_gen.program.fixed.words import Word, apply, saturated, whole
from marvel_gen.program.intervals import Bounds
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Comparison,
    Constant,
    Opcode,
    Operation,
    Statement,
    Variable,
)
from marvel_gen.program.names import NamePool

BITS = FIXED.bits - 1  # besides the sign
_OPERAND_BITS = BITS - 2  # of `abs`, `min` and `max`, whose results are added to
_DIVISOR_BITS, _DIVIDEND = 16, 2**29
_LEAST_DIVISOR = 2**4
_DIVISOR_HEADROOM = 4


class Arithmetic:
    def __init__(self, pool: NamePool) -> None:
        self.pool = pool
        self.out: list[Statement] = []

    def named(self, word: Word, wish: str = "term") -> Word:
        if not isinstance(word.value, Operation):
            return word
        self.out.append(Assign(name := self.pool.fresh(wish), word.value))
        return Word(Variable(name), word.bounds)

    def in_unit(self, real: Sum, unit: Fraction) -> Word:
        return real.times(1 / unit).rounded(self.named)

    def fitted(self, real: Sum, bits: int) -> tuple[Word, Fraction]:
        """A word of at most so many bits, and its unit."""
        word = self.in_unit(real, unit := real.unit(bits))
        return saturated(word, Bounds(1 - 2**bits, 2**bits - 1)), unit

    def operation(self, opcode: Opcode, *operands: Sum) -> Sum:
        first, second = operands[0], operands[-1]
        match opcode:
            case Opcode.ADD:
                return first + second
            case Opcode.SUBTRACT:
                return first - second
            case Opcode.NEGATE:
                return first.times(-1)
            case Opcode.MULTIPLY:
                return self.product(first, second)
            case Opcode.ABS:
                word, unit = self.fitted(first, _OPERAND_BITS)
                return Sum.of(apply(opcode, word), unit)
            case Opcode.SIGMOID:
                word = self.in_unit(first, Fraction(1, sigmoid.ARGUMENT_COUNTS))
                return Sum.of(apply(opcode, word), Fraction(1, sigmoid.WHOLE))
        return self._extreme(opcode, first, second)

    def _extreme(self, opcode: Opcode, first: Sum, second: Sum) -> Sum:
        """A constant that can never be the result saturates, and does not choose the unit."""
        if not (first.gains or second.gains):
            return Sum((min if opcode is Opcode.MIN else max)(first.constant, second.constant))
        side, pairs = 1 if opcode is Opcode.MIN else -1, ((first, second), (second, first))
        sized = [one for one, other in pairs if one.gains or side * one.constant < other.size]
        size, unit = max(real.size for real in sized), common_grid(*(r.grid for r in sized))
        if size > unit * 2**_OPERAND_BITS:
            unit = Fraction(2) ** (exponent_above(size) - _OPERAND_BITS)
        return Sum.of(apply(opcode, self.in_unit(first, unit), self.in_unit(second, unit)), unit)

    def product(self, first: Sum, second: Sum) -> Sum:
        """The factor with fewer bits gets up to half of the word, and the other the rest."""
        narrow, wide = sorted((first, second), key=lambda r: (bool(r.gains), r.size / r.grid))
        if not narrow.gains:
            return wide.times(narrow.constant)
        if first == second:
            word, unit = self.fitted(first, BITS // 2)
            word = self.named(word)
            return Sum.of(apply(Opcode.MULTIPLY, word, word), unit * unit)
        only_just_fits = narrow.size <= narrow.grid * 2 ** (BITS // 2)  # as a sigmoid's weight
        a, a_unit = self.fitted(narrow, BITS // 2 + only_just_fits)
        b, b_unit = self.fitted(wide, BITS - exponent_above(a.bounds.magnitude))
        return Sum.of(apply(Opcode.MULTIPLY, a, b), a_unit * b_unit)

    def reciprocal(self, divisor: Sum, sizes: Extent) -> Sum:
        """The divisor's size saturates well away from the sampled sizes, and so never is 0."""
        if not divisor.gains:
            return Sum(1 / divisor.constant if divisor.constant else Fraction(0))
        most = (sizes.high if sizes.high > 0 else 1.0) * _DIVISOR_HEADROOM
        unit = Fraction(2) ** (exponent_above(most) - _DIVISOR_BITS)
        least = max(min(sizes.low, most) / unit / _DIVISOR_HEADROOM, _LEAST_DIVISOR)
        room = Bounds(2 ** (exponent_above(least + 1) - 1), 2**_DIVISOR_BITS)
        word = self.named(self.in_unit(divisor, unit), "divisor")
        size = saturated(apply(Opcode.ABS, word), room)
        inverse = self.named(apply(Opcode.DIVIDE, whole(_DIVIDEND), size), "inverse")
        if word.bounds.high < 0:
            unit = -unit
        elif word.bounds.low < 0 and isinstance(inverse.value, Variable):
            negated = apply(Opcode.NEGATE, inverse)
            is_negative = Comparison(Operator.LESS, word.value, Constant(0))
            self.out.append(Branch(is_negative, (Assign(inverse.value.name, negated.value),), ()))
            inverse = Word(inverse.value, Bounds.around(*inverse.bounds, *negated.bounds))
        return Sum.of(inverse, 1 / (_DIVIDEND * unit))
