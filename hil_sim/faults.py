"""Sensor faults, which no proof covers."""

from collections.abc import Collection, Sequence
from enum import Enum

import numpy as np

from hil_sim.draws import derive, uniform
from hil_sim.system import Flags, Floats, Sensor


class Fault(Enum):
    NAN = "NaN"  # one reading is not a number
    STUCK = "stuck"  # one reading keeps its last good value
    DROPPED = "dropped"  # the code is not called, so the last commands stay


def fault_of(run: int) -> Fault:
    return list(Fault)[run % len(Fault)]


class Injector:
    """Gives each run one fault, which starts in its first half and lasts up to a quarter of it."""

    def __init__(
        self, seed: int, runs: Sequence[int], sensors: Collection[Sensor], steps: int
    ) -> None:
        sensor, start, length = uniform(derive(~np.uint64(seed), runs), 0, 3)
        self._hit = np.arange(len(sensors))[:, None] == (sensor * len(sensors)).astype(int)
        self._nans = np.array([each.digitise(np.full(1, np.nan)) for each in sensors])
        self._start = 1 + np.floor(start**2 * steps / 2)
        self._end = self._start + np.ceil(max(steps / 4, 1) ** length)
        self._is = {fault: np.array([fault_of(run) is fault for run in runs]) for fault in Fault}
        self._last = np.zeros(self._hit.shape)

    def corrupt(self, step: int, readings: Floats) -> tuple[Floats, Flags]:
        """The readings that the code gets, and the lanes in which it is called."""
        active = (self._start <= step) & (step < self._end)
        self._last = np.where(self._hit & active & self._is[Fault.STUCK], self._last, readings)
        spoilt = np.where(self._hit & active & self._is[Fault.NAN], self._nans, self._last)
        return spoilt, ~(active & self._is[Fault.DROPPED])
