"""Random numbers that depend only on what they are for, so a run is the same in any batch."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hil_sim.system import Floats

Seeds = NDArray[np.uint64]


def derive(seeds: ArrayLike, key: ArrayLike) -> Seeds:
    """New seeds from these and a key, which broadcast together. The mixing is SplitMix64's."""
    counter = np.atleast_1d(np.asarray(key).astype(np.uint64)) + 1
    mixed: Seeds = np.asarray(seeds, np.uint64) + counter * 0x9E3779B97F4A7C15
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB
    return mixed ^ (mixed >> np.uint64(31))


def uniform(seeds: Seeds, key: ArrayLike, rows: int) -> Floats:
    """[row, lane], from 0 to below 1."""
    return (derive(derive(seeds, key), np.arange(rows)[:, None]) >> 11) * 2.0**-53
