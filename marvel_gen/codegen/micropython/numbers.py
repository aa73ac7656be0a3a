"""Float constants, spelt so that no port can bend them.

A port's parser may misread a decimal, and `mpy-cross` turns a quotient of integers back into one.
A call of `ldexp` on two small integers is exact everywhere, and is never folded.
"""

import math
from fractions import Fraction

from marvel_gen.program.kernel import Format


def _whole_and_power(value: float) -> tuple[int, int]:
    numerator, denominator = value.as_integer_ratio()
    zeros = max((numerator & -numerator).bit_length() - 1, 0)
    return numerator >> zeros, zeros + 1 - denominator.bit_length()


def as_code(value: float) -> str:
    whole, power = _whole_and_power(abs(value))
    sign = "-" if math.copysign(1, value) < 0 else ""
    return f"{sign}ldexp({whole}, {power})"


def as_word(value: float) -> str:
    """For the self-test's table: 3p-2 is 3 times 2 to the -2."""
    if isinstance(value, int):
        return str(value)
    return "inf" if math.isinf(value) else "{}p{}".format(*_whole_and_power(value))


def in_decimal(value: float, numbers: Format) -> str:
    """The shortest decimal that rounds to the value, for people to read."""
    decimals = (float(f"{value:.{digits}e}") for digits in range(17))
    fitting = (decimal for decimal in decimals if abs(decimal) <= numbers.rounding.largest)
    shortest = next(decimal for decimal in fitting if numbers.nearest(Fraction(decimal)) == value)
    return repr(shortest).removesuffix(".0")
