"""Learning works on numbers near 1. A frame leads there and back."""

from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats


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

    def standard_weights(self, weights: Floats) -> Floats:
        """The inverse of `actual_weights`."""
        return Frame(-self.centre / self.spread, 1 / self.spread).actual_weights(weights)

    def actual_weights(self, weights: Floats) -> Floats:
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
