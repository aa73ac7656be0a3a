"""Corner, random and worst-case runs.

A run is a column of genes, each from 0 to 1, and a seed. The genes place the initial state and the
parameters in their ranges, and say how each source (a noise, a disturbance, the latency) behaves.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hil_sim.draws import Seeds, derive, uniform
from hil_sim.scenario import Change, Period
from hil_sim.system import Floats, Indices, System

_PARTS = 4  # of a period, in each of which a disturbance may take another value
_GENES_A_SOURCE = 3  # style, pace and level


class _Style(IntEnum):
    STEADY = 0
    RANDOM = 1
    SQUARE = 2
    PUMP = 3  # pushes in time with a state's motion, which finds a resonance


class _Key(IntEnum):
    """What a random number is drawn for."""

    GENES = 0
    CORNER = 1
    MUTATION = 2
    JUMPS = 3
    SOURCES = 4


class Genomes(NamedTuple):
    genes: Floats  # [gene, lane]
    seeds: Seeds

    def pick(self, lanes: Indices) -> "Genomes":
        return Genomes(self.genes[:, lanes], self.seeds[lanes])

    def join(self, other: "Genomes") -> "Genomes":
        return Genomes(np.hstack([self.genes, other.genes]), np.hstack([self.seeds, other.seeds]))


def _sources(system: System) -> list[tuple[float, float]]:
    noises = [(-sensor.noise, sensor.noise) for sensor in system.sensors.values() if sensor.noise]
    return [*system.plant.disturbances.values(), *noises, system.plant.latency]


def _favouring_ends(fractions: Floats) -> Floats:
    return np.clip(2 * fractions - 0.5, 0, 1)


def _between(low: Floats | float, high: Floats | float, fractions: Floats) -> Floats:
    """Exact at both ends, and never beyond them."""
    return np.where(fractions < 1, np.minimum(low + (high - low) * fractions, high), high)


def sample(system: System, seed: int, runs: Sequence[int]) -> Genomes:
    """Run 0 starts in the middle, odd runs in one corner after another, and the rest anywhere."""
    plant, numbers = system.plant, np.array(runs)
    seeds = derive(seed, numbers)
    places = len(plant.dynamics) + len(plant.parameters)
    genes = uniform(seeds, _Key.GENES, places + _GENES_A_SOURCE * len(_sources(system)))
    genes[:places, numbers == 0] = 0.5
    corners = numbers[odd := numbers % 2 == 1] // 2
    middle = {name: (p.low + p.high) / 2 for name, p in plant.parameters.items()}
    widths = [high(middle) - low(middle) for low, high in plant.initial.values()]
    widths += [p.high - p.low for p in plant.parameters.values()]
    for bit, gene in enumerate(np.flatnonzero(widths)):
        # Flipping each bit by those below it visits every corner once, and varies the high bits.
        below = corners & ((1 << min(bit, 62)) - 1)
        flips = derive(derive(derive(seed, _Key.CORNER), bit), below) % 2
        genes[gene, odd] = (corners >> min(bit, 62)) % 2 != flips
    return Genomes(genes, seeds)


def mutate(parents: Genomes, seed: int, runs: Sequence[int]) -> Genomes:
    """Runs that differ from a parent in about half its genes, by much or by little."""
    children = parents.pick(np.array(runs) % len(parents.seeds))
    size = len(children.genes)
    draws = uniform(derive(seed, runs), _Key.MUTATION, 2 * size + 1)
    chosen, shifts, reach = draws[:size], draws[size:-1], draws[-1]
    shifts = (2 * shifts - 1) * 100**-reach * (chosen < 0.5)
    return Genomes(np.clip(children.genes + shifts, 0, 1), children.seeds)


class Sampled:
    """The scenario that some genomes describe."""

    def __init__(self, system: System, genomes: Genomes, runs: Sequence[int]) -> None:
        self.plant, self.runs, self.seeds = system.plant, runs, genomes.seeds
        self._noisy = [name for name, sensor in system.sensors.items() if sensor.noise]
        self._low, self._high = np.array(_sources(system)).T[..., None]
        traits = _GENES_A_SOURCE * len(self._low)
        self._places = genomes.genes[:-traits]
        style, pace, self._level = np.split(genomes.genes[-traits:], _GENES_A_SOURCE)
        self._style = np.minimum(style * len(_Style), len(_Style) - 1).astype(int)
        self._dwell = (_PARTS * system.spec.steps) ** pace / _PARTS  # in periods
        self._pumped = (pace * 0.999 * len(self.plant.dynamics)).astype(int)
        self._fractions = _favouring_ends(self._level)
        self._states_before: Floats | None = None
        self._holds = {n: p.hold for n, p in self.plant.parameters.items() if p.hold is not None}
        self._due = {name: np.zeros(len(runs)) for name in self._holds}
        for index, name in enumerate(self._holds):
            self._due[name] = self._next_jump(name, self._jump_draws(index, -1))

    def start(self) -> Mapping[str, Floats]:
        plant, order = self.plant, len(self.plant.dynamics)
        values = {
            name: _between(parameter.low, parameter.high, gene)
            for (name, parameter), gene in zip(
                plant.parameters.items(), self._places[order:], strict=True
            )
        }
        for (name, (low, high)), gene in zip(plant.initial.items(), self._places, strict=False):
            values[name] = _between(low(values), high(values), gene)
        return values | dict(zip(plant.disturbances, self._values(), strict=False))

    def period(self, step: int, states: Floats) -> Period:
        disturbances = list(self.plant.disturbances)
        changes = [self._jump(index, name, step) for index, name in enumerate(self._holds)]
        if len(self._low) == 1 and self._low[0] == self._high[0]:
            return Period({}, np.full(len(self.runs), self._low[0]), changes)
        first, *later = parts = self._source_values(step, states)
        at_sample = np.zeros(len(self.runs))
        for row, name in enumerate(disturbances):
            changes.append(Change(name, at_sample, first[row]))
            for part, values in enumerate(later, 1):
                at = float(self.plant.period) * part / _PARTS
                differs = values[row] != parts[part - 1][row]
                changes.append(Change(name, np.where(differs, at, np.inf), values[row]))
        noise = dict(zip(self._noisy, first[len(disturbances) : -1], strict=True))
        return Period(noise, first[-1], changes)

    def _source_values(self, step: int, states: Floats) -> list[Floats]:
        """[source, lane] for each part of the period."""
        before = states if self._states_before is None else self._states_before
        rising = np.take_along_axis(states > before, self._pumped, axis=0)
        self._states_before = states.copy()
        parts = _PARTS if self.plant.continuous and self.plant.disturbances else 1
        draws = uniform(derive(self.seeds, _Key.SOURCES), step, 2 * parts * len(self._low))
        values = []
        for part, (chance, level) in enumerate(draws.reshape(parts, 2, *self._level.shape)):
            is_redrawn = chance * self._dwell * parts < 1
            by_style = {
                _Style.STEADY: self._fractions,
                _Style.RANDOM: np.where(is_redrawn, _favouring_ends(level), self._fractions),
                _Style.SQUARE: ((step + part / parts) / self._dwell + 2 * self._level) % 2 < 1,
                _Style.PUMP: rising == (self._level < 0.5),
            }
            self._fractions = np.choose(self._style, [by_style[style] for style in _Style])
            values.append(self._values())
        return values

    def _values(self) -> Floats:
        return _between(self._low, self._high, self._fractions)

    def _jump_draws(self, index: int, step: int) -> Floats:
        return uniform(derive(derive(self.seeds, _Key.JUMPS), index), step + 1, 3)

    def _next_jump(self, name: str, draws: Floats) -> Floats:
        """Half come as soon as they may, and a third are put off to the next sample."""
        period = float(self.plant.period)
        wait: Floats = max(self._holds[name], period) * np.maximum(4 * draws[0] - 2, 0)
        due: Floats = self._due[name] + self._holds[name] + wait
        return np.where(draws[1] < 1 / 3, np.ceil(due / period) * period, due)

    def _jump(self, index: int, name: str, step: int) -> Change:
        parameter, period = self.plant.parameters[name], float(self.plant.period)
        draws, now = self._jump_draws(index, step), step * period
        due = self._due[name] = np.maximum(self._due[name], now)
        jumps = due < (step + 1) * period
        self._due[name] = np.where(jumps, self._next_jump(name, draws), due)
        value = _between(parameter.low, parameter.high, _favouring_ends(draws[2]))
        return Change(name, np.where(jumps, due - now, np.inf), value)
