"""One run in which every choice is written down, such as a counterexample."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from hil_sim.findings import SCRIPTED
from hil_sim.scenario import Change, Period
from hil_sim.system import Floats, Plant, System

_ROUNDING = 1e-12  # relative; a range's end may have been rounded the other way


@dataclass(frozen=True)
class Signal:
    """Takes the next of its values every so many periods, and then starts again."""

    every: float
    values: Sequence[float]

    def at(self, periods: float) -> float:
        return self.values[math.floor(periods / self.every) % len(self.values)]

    def switches(self, start: float, end: float) -> Iterator[tuple[float, float]]:
        """When, from `start` to below `end`, it takes another value, and which."""
        if len(self.values) == 1:
            return
        for index in range(max(math.ceil(start / self.every), 1), math.ceil(end / self.every)):
            before, after = (self.values[i % len(self.values)] for i in (index - 1, index))
            if before != after:
                yield index * self.every, after


@dataclass(frozen=True)
class Script:
    steps: int
    initial: Mapping[str, float]
    signals: Mapping[str, Signal]  # the parameters and the disturbances
    noise: Mapping[str, Signal]
    latency: Signal
    look_at: float  # a time at which the spec is checked, among others


class Scripted:
    runs = (SCRIPTED,)

    def __init__(self, script: Script, plant: Plant) -> None:
        self.script, self._period = script, float(plant.period)

    def start(self) -> Mapping[str, Floats]:
        first = {name: signal.values[0] for name, signal in self.script.signals.items()}
        return {
            name: np.full(1, float(value))
            for name, value in {**first, **self.script.initial}.items()
        }

    def period(self, step: int, states: Floats) -> Period:
        script = self.script
        changes = [
            Change(name, np.array([(when - step) * self._period]), np.array([value]))
            for name, signal in script.signals.items()
            for when, value in signal.switches(step, step + 1)
        ]
        noise = {name: np.array([signal.at(step)]) for name, signal in script.noise.items()}
        look = np.array([script.look_at - step * self._period])
        return Period(noise, np.array([script.latency.at(step)]), changes, [look])


def objections(script: Script, system: System) -> Iterator[str]:
    """Why this is not a run of that system."""
    plant = system.plant
    noises = {name: (-s.noise, s.noise) for name, s in system.sensors.items() if s.noise}
    ranges = {name: (p.low, p.high) for name, p in plant.parameters.items()}
    ranges.update(plant.disturbances)
    for given, wanted in (script.initial, plant.initial), (script.signals, ranges):
        if odd := given.keys() ^ wanted.keys():
            yield f"only one of them has `{min(odd)}`"
            return
    if odd := script.noise.keys() ^ noises.keys():
        yield f"only one of them has noise on `{min(odd)}`"
        return
    first = {name: np.float64(signal.values[0]) for name, signal in script.signals.items()}
    for name, (low, high) in plant.initial.items():
        yield from _outside(f"the initial {name}", [script.initial[name]], low(first), high(first))
    for name, signal in script.signals.items():
        yield from _outside(name, signal.values, *ranges[name])
    for name, signal in script.noise.items():
        yield from _outside(f"the noise on {name}", signal.values, *noises[name])
    yield from _outside("the latency", script.latency.values, *plant.latency)
    for name, parameter in plant.parameters.items():
        hold = math.inf if parameter.hold is None else parameter.hold / plant.period
        jumps = chain([0], (when for when, _ in script.signals[name].switches(0, script.steps)))
        if any(later - earlier < hold * (1 - _ROUNDING) for earlier, later in pairwise(jumps)):
            yield f"{name} jumps sooner than it may"


def _outside(what: str, values: Sequence[float], low: float, high: float) -> Iterator[str]:
    slack = _ROUNDING * max(abs(low), abs(high))
    for value in values:
        if not low - slack <= value <= high + slack:
            yield f"{what} is {value:.9g}, outside [{low:.9g}, {high:.9g}]"
