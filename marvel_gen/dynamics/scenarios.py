"""Everything that a problem leaves open, as points of a unit cube that searches can move in.

Noise, latency, disturbances and jumping parameters are *signals*: each steps through a cycle of
levels, and stays on each for `every` periods. Two levels make a square wave of any frequency.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.loop import Loop, Row
from marvel_gen.dynamics.tape import NO_ROW, Floats, round_down, round_up

_TICK = 2.0**-16  # `every` is a multiple of this, so that the instants of switching are exact
_FASTEST = 1 / 32  # periods


class Signal(NamedTuple):
    row: int
    timer: int
    shortest: float  # the least `every`
    tick: float


class Scenarios(NamedTuple):
    first: Floats  # [run, row]: the values that the loop's rows start with
    every: Floats  # [run, signal]
    levels: Floats  # [run, signal, place in the cycle]


def list_signals(loop: Loop, latency: int) -> list[Signal]:
    plant = loop.problem.plant
    tick, fastest = (_TICK, _FASTEST) if plant.continuous else (1.0, 1.0)
    signals = [Signal(row, NO_ROW, fastest, tick) for row in loop.disturbances.values()]
    for name, timer in loop.timers.items():
        ticks = math.ceil((plant.parameters[name].hold or 0) / plant.period / Fraction(tick))
        signals.append(Signal(loop.parameters[name], timer, max(ticks * tick, fastest), tick))
    sampled = [*loop.noises.values(), *([latency] if plant.latency.high else [])]
    return signals + [Signal(row, NO_ROW, 1.0, 1.0) for row in sampled]


def _inward(row: Row) -> tuple[float, float]:
    """The doubles within a range, or if there are none, the nearest one."""
    if row.low == row.high or round_up(row.low) > round_down(row.high):
        return float(row.low), float(row.low)
    return round_up(row.low), round_down(row.high)


class Space:
    """A point holds the open first values, then each signal's pace, then each signal's levels."""

    def __init__(self, loop: Loop, signals: list[Signal], steps: int, cycle: int) -> None:
        self.steps, self.cycle, self.signals = steps, cycle, len(signals)
        self._low, self._high = np.array([_inward(row) for row in loop.rows]).T
        self._rows = [signal.row for signal in signals]
        is_open = self._low < self._high
        is_open[self._rows] = False
        self._open = np.flatnonzero(is_open)
        self._shortest = np.array([signal.shortest for signal in signals])
        self._octaves = np.log2(np.maximum(steps / self._shortest, 2))
        self._ticks = np.array([signal.tick for signal in signals])
        self.opened = len(self._open)
        self.size = self.opened + self.signals * (1 + cycle)

    def parts(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """Views of the first values, the paces and the levels."""
        levels = points[:, self.opened + self.signals :]
        return (
            points[:, : self.opened],
            points[:, self.opened : self.opened + self.signals],
            levels.reshape(len(points), self.signals, self.cycle),
        )

    def scenarios(self, points: Floats) -> Scenarios:
        shares, paces, heights = self.parts(points)
        first = np.tile(self._low, (len(points), 1))
        first[:, self._open] = _between(self._low[self._open], self._high[self._open], shares)
        levels = _between(self._low[self._rows, None], self._high[self._rows, None], heights)
        first[:, self._rows] = levels[:, :, 0]
        every = np.floor(self._shortest * 2 ** (paces * self._octaves) / self._ticks + 1e-6)
        return Scenarios(first, every * self._ticks, levels)

    def corners(self, count: int, random: np.random.Generator) -> Floats:
        """All the corners with steady signals, or `count` of them if there are more."""
        width = self.opened + self.signals
        if 2**width <= count:
            ends = np.arange(2**width)[:, None] >> np.arange(width) & 1
        else:
            ends = random.integers(2, size=((count + 1) // 2, width))
            ends = np.concatenate([ends, 1 - ends])[:count]
        points = np.ones((len(ends), self.size))
        shares, _, levels = self.parts(points)
        shares[:], levels[:] = ends[:, : self.opened], ends[:, self.opened :, None]
        return points

    def samples(self, count: int, random: np.random.Generator) -> Floats:
        """Random points, often on a face. Half have square waves, which sweep all frequencies."""
        points = np.clip(random.uniform(-0.4, 1.4, (count, self.size)), 0, 1)
        _, paces, levels = self.parts(points)
        paces[:] = random.random(paces.shape)
        waves = len(points[::2])
        paces[::2] = (np.arange(waves)[:, None] + random.random(self.signals)) / max(waves, 1)
        levels[::2] = (
            np.arange(self.cycle) + random.integers(2, size=(waves, self.signals, 1))
        ) % 2
        paces[1::4] = self.pace_of_one_cycle()
        return points

    def pace_of_one_cycle(self) -> Floats:
        """With this pace the levels last the whole horizon, so each can be chosen freely."""
        every = np.ceil(self.steps / self.cycle / self._ticks) * self._ticks
        return np.asarray(np.clip(np.log2(every / self._shortest) / self._octaves, 0, 1))


def _between(low: Floats, high: Floats, share: Floats) -> Floats:
    return np.asarray(np.clip(low * (1 - share) + high * share, low, high))
