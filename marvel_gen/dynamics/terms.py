"""Exact real arithmetic, recorded on a tape."""

from dataclasses import dataclass
from fractions import Fraction

from marvel_gen.dynamics.tape import ONE, Op, Recorder
from marvel_gen.problem.constants import bits

_MAX_FACTOR_BITS = 960  # keeps a factor, and so a quotient of two, well inside a double's range


@dataclass(frozen=True)
class Term:
    """factor * register. Factors ride along unrecorded, so scaling mostly costs nothing."""

    tape: Recorder
    register: int
    factor: Fraction = Fraction(1)

    @property
    def is_constant(self) -> bool:
        return self.register == ONE or not self.factor

    def constant(self, value: Fraction | int) -> "Term":
        return Term(self.tape, ONE, Fraction(value))

    def stored(self) -> int:
        """A register that holds the whole value."""
        if self.factor == 1:
            return self.register
        source = self.register if self.factor else ONE
        return self.tape.emit(Op.SCALE, source, c=self.tape.constants.exact(self.factor))

    def apply(self, op: Op) -> "Term":
        if op is Op.RECIPROCAL and self.factor:
            inverse = ONE if self.is_constant else self.tape.emit(op, self.register)
            return Term(self.tape, inverse, 1 / self.factor)
        return Term(self.tape, self.tape.emit(op, self.stored()))

    def scaled(self, factor: Fraction | int) -> "Term":
        product = self.factor * factor
        if bits(product) > _MAX_FACTOR_BITS:
            return Term(self.tape, self.stored(), Fraction(factor))
        return Term(self.tape, self.register, product)

    def __neg__(self) -> "Term":
        return Term(self.tape, self.register, -self.factor)

    def __add__(self, other: "Term") -> "Term":
        if not (self.factor and other.factor):
            return self if self.factor else other
        if self.register == other.register:
            return Term(self.tape, self.register, self.factor + other.factor)
        # Dividing by the base's factor is exact only for 1 and -1, so prefer such a base.
        base, added = sorted((self, other), key=lambda t: (t.is_constant, abs(t.factor) != 1))
        if bits(ratio := added.factor / base.factor) > _MAX_FACTOR_BITS:
            base, ratio = Term(self.tape, base.stored()), added.factor
        slot = self.tape.constants.exact(ratio)
        total = self.tape.emit(Op.ADD_SCALED, base.register, added.register, slot)
        return Term(self.tape, total, base.factor)

    def __sub__(self, other: "Term") -> "Term":
        return self + -other

    def __mul__(self, other: "Term") -> "Term":
        if self.is_constant or other.is_constant:
            return other.scaled(self.factor) if self.is_constant else self.scaled(other.factor)
        first, second = sorted((self.register, other.register))
        if first == second:
            product = self.tape.emit(Op.SQUARE, first)
        else:
            product = self.tape.emit(Op.MULTIPLY, first, second)
        return Term(self.tape, product, self.factor).scaled(other.factor)

    def power(self, exponent: int) -> "Term":
        if exponent < 0:
            return self.apply(Op.RECIPROCAL).power(-exponent)
        if exponent < 2:
            return self if exponent else self.constant(1)
        half = self.power(exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def maximum(self, other: "Term") -> "Term":
        if self.is_constant and other.is_constant:
            return self.constant(max(self.factor, other.factor))
        operands = self.stored(), other.stored(), (other - self).stored()
        return Term(self.tape, self.tape.emit(Op.MAX, *operands))

    def minimum(self, other: "Term") -> "Term":
        return -(-self).maximum(-other)

    def fresh(self) -> "Term":
        """The same value, with its uncertainty named so that later uses can cancel it."""
        if self.is_constant:
            return self
        return Term(self.tape, self.tape.fresh(self.register), self.factor)
