"""Learning works on numbers near 1. Frames lead there and back, and sums are written as text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats

Literal = float | str  # a number of a program, or a formula that stands for it


class Frame(NamedTuple):
    """value = centre + spread * standard value"""

    centre: Floats
    spread: Floats

    def standard(self, values: Floats) -> Floats:
        return (values - self.centre) / self.spread

    def actual(self, standard: Floats) -> Floats:
        return self.centre + self.spread * standard

    def with_one(self, values: Floats) -> Floats:
        """The standard values, and a last column of ones."""
        return np.column_stack([self.standard(values), np.ones(len(values))])

    def folded(self, weights: Floats) -> Floats:
        """The inverse of `unfolded`."""
        return Frame(-self.centre / self.spread, 1 / self.spread).unfolded(weights)

    def unfolded(self, weights: Floats) -> Floats:
        """From weights of `with_one` to those of the actual values and 1, along the last axis."""
        gains = weights[..., :-1] / self.spread
        return np.concatenate([gains, weights[..., -1:] - gains @ self.centre[:, None]], axis=-1)


def frame_of(samples: Floats) -> Frame:
    """A value that hardly moves gets a spread from its size, or its gain would be huge."""
    centre = samples.mean(axis=0)
    spread = np.maximum(samples.std(axis=0), 0.05 * np.abs(centre))
    return Frame(centre, np.where(spread > 1e-12, spread, 1.0))


def linear_fit(given: Floats, wanted: Floats) -> Floats:
    """The matrix that brings `given @ matrix` nearest to `wanted`."""
    return np.asarray(np.linalg.lstsq(given, wanted)[0])


def spelt(number: Literal) -> str:
    return number if isinstance(number, str) else repr(float(number) + 0.0).removesuffix(".0")


def listed(entries: Iterable[Literal]) -> str:
    return f"[{', '.join(map(spelt, entries))}]"


def weighted_sum(numbers: Iterable[Literal], names: Sequence[str], first: str = "") -> str:
    """Takes a factor for each name and then a constant. Zeros are left out."""
    text = first
    for name, number in zip([*names, ""], numbers, strict=False):
        if number:
            size, negative = spelt(number).removeprefix("-"), spelt(number).startswith("-")
            text += (" - " if negative else " + ") if text else "-" * negative
            text += name if size == "1" and name else size + f"*{name}" * bool(name)
    return text or "0"
