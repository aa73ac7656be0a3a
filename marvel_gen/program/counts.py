"""The fixed-point format: whole numbers of 31 bits, and what real values they stand for.

That is a MicroPython small int, which never allocates, and it fits C's `int32_t`.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

from marvel_gen.program.formats import Rounding

LARGEST = 2**30 - 1


@dataclass(frozen=True)
class Scaling:
    """value = count*scale + offset."""

    scale: Fraction = Fraction(1, 2**16)
    offset: Fraction = Fraction(0)

    def real(self, count: float) -> Fraction:
        return Fraction(count) * self.scale + self.offset

    def count(self, value: Fraction) -> Fraction:
        """Not yet rounded."""
        return (value - self.offset) / self.scale

    def is_on_grid(self, spacing: Fraction) -> bool:
        """Does every count stand for a multiple of the spacing?"""
        return self.scale % spacing == 0 == self.offset % spacing

    def __str__(self) -> str:
        numerator, denominator = self.scale.as_integer_ratio()
        text = f"count / {denominator}" if numerator == 1 else f"count * {float(self.scale):.15g}"
        sign = "-" if self.offset < 0 else "+"
        return f"{text} {sign} {abs(float(self.offset)):.15g}" if self.offset else text


class FixedFormat:
    """It has the attributes and methods of a `FloatFormat`, for counts."""

    name = "fixed"
    bits, width = 31, 32
    rounding = Rounding(0.0, 0.5, LARGEST, 0)  # of a reading
    sigmoid_error = 7e-5

    def __reduce__(self) -> str:
        return "FIXED"  # so that a pickled or copied Kernel's format still `is` this one

    def nearest(self, value: Fraction) -> float:
        return round(value)

    def outward(self, low: float, high: float) -> tuple[float, float]:
        return math.floor(low), math.ceil(high)


FIXED = FixedFormat()
