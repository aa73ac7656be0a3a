"""Number formats: how constants are rounded, and how far an operation may err."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from marvel_gen.errors import InputError
from marvel_gen.problem.model import Numbers, Range, Target


@dataclass(frozen=True)
class Rounding:
    """What gate 1 assumes of one rounded result whose exact value is x, with |x| <= `largest`.

    The result is within `relative`*|x| + `absolute` of x. It never passes a normal number of
    `exact_bits` significant bits (or zero), and so equals x if x is one; 0 bits promise nothing.
    """

    relative: float
    absolute: float
    largest: float
    exact_bits: int


@dataclass(frozen=True)
class FloatFormat:
    name: str
    bits: int  # significant bits of a constant
    rounding: Rounding
    sigmoid_error: float  # from the true sigmoid, for every finite argument
    width: int  # bits of the IEEE 754 format that holds every value of a running controller

    def nearest(self, value: Fraction) -> float:
        return self._on_grid(value, round)

    def inward(self, bounds: Range) -> tuple[float, float]:
        return self._on_grid(bounds.low, math.ceil), self._on_grid(bounds.high, math.floor)

    def outward(self, low: float, high: float) -> tuple[float, float]:
        return 0.0 - self._upward(-low), self._upward(high)

    def _upward(self, value: float) -> float:
        """`_on_grid` with `ceil`, for a double. Every step is exact, with no slow fractions."""
        if not self.rounding.absolute <= abs(value) <= self.rounding.largest:
            return self._on_grid(Fraction(value), math.ceil)
        mantissa, exponent = math.frexp(value)
        return math.ldexp(math.ceil(math.ldexp(mantissa, self.bits)), exponent - self.bits)

    def _on_grid(self, value: Fraction, to_integer: Callable[[Fraction], int]) -> float:
        """Constants are zero or normal, so that flush-to-zero cannot change them."""
        if abs(value) > self.rounding.largest:
            cause = f"{float(value):g} is too large for {self.name}"
            raise InputError(cause, "Rescale the units.")
        spacing = smallest_normal = Fraction(self.rounding.absolute)
        if abs(value) >= smallest_normal:
            exponent = value.numerator.bit_length() - value.denominator.bit_length()
            exponent -= abs(value) < Fraction(2) ** exponent
            spacing = Fraction(2) ** (exponent + 1 - self.bits)
        return float(to_integer(value / spacing) * spacing)


def _float_rounding(bits: int, relative: float, exponent: int) -> Rounding:
    largest = math.ldexp(1 - 2.0**-bits, exponent + 1)
    # The absolute term is the smallest normal number, which covers flush-to-zero.
    return Rounding(relative, 2.0 ** (1 - exponent), largest, bits)


FLOAT32 = FloatFormat("float32", 24, _float_rounding(24, 2.0**-24, 127), 2.0**-20, 32)
FLOAT64 = FloatFormat("float64", 53, _float_rounding(53, 2.0**-53, 1023), 2.0**-20, 64)
# One format covers MicroPython's doubles, float32 and 30-bit floats. The last round to float32
# (half an ulp) and drop two bits, which come back as zeros or as copies of the next two (three
# ulps either way). So only numbers that end in four zero bits are exact on every port.
MICROPYTHON_FLOAT = FloatFormat(
    "MicroPython's floats", 20, _float_rounding(20, 7 * 2.0**-24, 127), 2.0**-18, 64
)


def number_format(target: Target, numbers: Numbers) -> FloatFormat:
    formats = {
        ("c", "float32"): FLOAT32,
        ("c", "float64"): FLOAT64,
        ("micropython", "float32"): MICROPYTHON_FLOAT,
    }
    if (target, numbers) not in formats:
        fix = "Use float32, which covers MicroPython's ports with doubles too."
        raise InputError(f"the {target} target has no {numbers} numbers", fix)
    return formats[target, numbers]
