"""Real values as exact sums of words, and their rounding to one word.

Scales, offsets and gains stay rational until a whole sum is known, so that it is rounded once.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from marvel_gen.program.counts import LARGEST
from marvel_gen.program.fixed.survey import exponent_above
from marvel_gen.program.fixed.words import Word, saturated, shifted, total, whole
from marvel_gen.program.intervals import Bounds

_TWO = Fraction(2)
_PRECISE_GAIN = 2**11  # rounding a gain this large changes it by at most 0.025%
_COARSE_GAIN = 2**4
_MOST_PLACES = 29
Namer = Callable[[Word], Word]  # puts a word in a variable, so that it is computed once


def common_grid(*values: Fraction) -> Fraction:
    """The greatest number of which all are multiples."""
    numerators, denominators = zip(*(value.as_integer_ratio() for value in values), strict=True)
    return Fraction(math.gcd(*numerators), math.lcm(*denominators))


def _binary_places(value: Fraction) -> int:
    """How many it takes to write the value, or else the most that a word has."""
    is_binary = value.denominator.bit_count() == 1
    return min(value.denominator.bit_length() - 1, _MOST_PLACES) if is_binary else _MOST_PLACES


@dataclass(frozen=True)
class Sum:
    constant: Fraction = Fraction(0)
    gains: Mapping[Word, Fraction] = field(default_factory=dict)

    @staticmethod
    def of(word: Word, unit: Fraction) -> "Sum":
        low, high = word.bounds
        return Sum(low * unit) if low == high else Sum(gains={word: unit})

    def __add__(self, other: "Sum") -> "Sum":
        gains = {**self.gains, **{w: self.gains.get(w, 0) + g for w, g in other.gains.items()}}
        return Sum(self.constant + other.constant, {w: gain for w, gain in gains.items() if gain})

    def __sub__(self, other: "Sum") -> "Sum":
        return self + other.times(-1)

    def times(self, factor: Fraction | int) -> "Sum":
        gains = {word: gain * factor for word, gain in self.gains.items() if factor}
        return Sum(self.constant * factor, gains)

    @property
    def size(self) -> Fraction:
        """No partial sum is larger."""
        terms = (abs(gain) * word.bounds.magnitude for word, gain in self.gains.items())
        return sum(terms, abs(self.constant))

    @property
    def grid(self) -> Fraction:
        return common_grid(self.constant, *self.gains.values()) or Fraction(1)

    def unit(self, bits: int) -> Fraction:
        """The coarsest unit in which this is exact, or else the finest that keeps to the bits."""
        base = self.grid if self.size <= self.grid * LARGEST else None
        places = exponent_above(self.size / (base or 1) / (2**bits - 2 ** (bits - 7)))
        return base * 2 ** max(places, 0) if base else _TWO**places

    def rounded(self, named: Namer) -> Word:
        """Near the nearest whole number, and saturated if that is beyond the word."""
        if not self.gains:
            return whole(max(-LARGEST, min(round(self.constant), LARGEST)))
        exact_places = max(map(_binary_places, self.gains.values()))
        ready = self._centred(named) if exact_places or self.size > LARGEST else self
        places = min(exact_places, -exponent_above((ready.size + 1) / LARGEST))
        while True:
            try:
                return ready._with_places(places)
            except OverflowError:
                places -= 1

    def _centred(self, named: Namer) -> "Sum":
        """A word far from 0 would waste bits, and multiply the rounding of its gain."""
        result = Sum(self.constant)
        for word, gain in self.gains.items():
            low, high = word.bounds
            middle = (low + high) // 2 if low > 0 or high < 0 else 0
            centred = total([(word, 1)], -middle)
            result += Sum(
                gain * middle, {named(centred) if gain.denominator > 1 else centred: gain}
            )
        return result

    def _with_places(self, places: int) -> Word:
        """Summed with so many binary places, which are then rounded off."""
        scaled, terms = self.times(_TWO**places), []
        constant = scaled.constant + (2 ** (places - 1) if places > 0 else 0)
        for word, gain in scaled.gains.items():
            terms.append((word, round(gain)))
            if (rest := gain - round(gain)) and abs(gain) < _PRECISE_GAIN:
                term, bias = _small_product(word, rest, is_fine=abs(gain) < _COARSE_GAIN)
                terms.append(term)
                constant += bias
        word = total(terms, round(constant))
        if places >= 0:
            return shifted(word, places)
        factor = 2 ** min(-places, _MOST_PLACES)
        return total([(saturated(word, Bounds(-(LARGEST // factor), LARGEST // factor)), factor)])


def _small_product(word: Word, gain: Fraction, is_fine: bool) -> tuple[tuple[Word, int], Fraction]:
    """A word times a gain below 1, as a term, and the mean of what its shifts lose.

    The word's low bits are dropped, so that their error balances that of the rounded gain.
    """
    size, places = abs(gain) * word.bounds.magnitude, 0
    if is_fine:  # the product has the whole word to itself, as a slow filter's must
        places = min(max(_MOST_PLACES - exponent_above(size), 0), _binary_places(gain))
    gain *= 2**places
    dropped = max(exponent_above(word.bounds.magnitude / abs(gain)) // 2 - 1, 0)
    dropped = min(dropped, _binary_places(gain))
    high, factor = shifted(word, dropped), round(gain * 2**dropped)
    bias = factor * (1 - _TWO**-dropped) / 2
    if not places:
        return (high, factor), bias
    product = shifted(total([(high, abs(factor))]), places)
    sign = -1 if factor < 0 else 1
    return (product, sign), bias / 2**places + sign * (1 - _TWO**-places) / 2
