"""Batches of runs under a policy, and how much better than usual each action turned out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.parallel.stopping import checkpoint
from marvel_gen.synthesis.learning.policies import Grammar
from marvel_gen.synthesis.learning.rewards import Flags
from marvel_gen.synthesis.learning.worlds import World

_TRACE = 0.97  # the lambda of generalised advantage estimation (Schulman et al., 2016)


class Batch(NamedTuple):
    """By step and run. Entries are zero where a run is not `alive`."""

    alive: Flags
    readings: Floats
    inputs: Floats
    means: Floats
    actions: Floats  # standard commands, before any limit
    rewards: Floats

    def of_runs(self, runs: slice) -> "Batch":
        return Batch(self.alive[:, runs], *(column[:, runs] for column in self[1:]))

    def returns(self, discount: float) -> Floats:
        return np.asarray(discount ** np.arange(len(self.rewards)) @ self.rewards)


def roll(
    world: World,
    grammar: Grammar,
    mean: Callable[[Floats], Floats],
    noise: Floats | float,
    runs: int,
    random: np.random.Generator,
    hold: int = 1,
    steps: int | None = None,
) -> Batch:
    """A step of the batch is `hold` steps of the world, under one action."""
    readings, observe = world.reset(runs, random), grammar.observer()
    alive = np.ones(runs, bool)
    rows: list[tuple[Flags | Floats, ...]] = []
    with np.errstate(all="ignore"):
        for step in range(min(steps or world.steps, world.steps)):
            inputs = observe(readings)
            if step % hold == 0:
                means, total = mean(inputs), np.zeros(runs)
                actions = means + noise * random.standard_normal(means.shape)
                seen, commands = readings[:, : len(world.sensors)], grammar.actual(actions)
                rows.append((alive, seen, inputs, means, actions, total))  # `total` grows in place
            readings, rewards, ended = world.step(commands)
            total += np.where(alive, rewards, 0)
            if not (alive := alive & ~ended).any():
                break
            checkpoint()
    living, *columns = map(np.array, zip(*rows, strict=True))
    for column in columns:
        column[~living] = 0
    return Batch(living, *(np.nan_to_num(column).clip(-1e30, 1e30) for column in columns))


def _summed_backwards(values: Floats, factor: float) -> Floats:
    sums = values.copy()
    for step in range(len(sums) - 2, -1, -1):
        sums[step] += factor * sums[step + 1]
    return sums


def advantages(batch: Batch, discount: float, hold: int) -> Floats:
    """Of the living samples, standardised. The baseline is a fit to readings and time."""
    alive, discount = batch.alive, discount**hold
    seen = batch.readings[alive]
    middle = np.median(seen, axis=0)
    seen = np.arcsinh((seen - middle) / (np.abs(seen - middle).mean(axis=0) + 1e-30))
    age = np.nonzero(alive)[0][:, None] / len(alive)
    first, second = np.triu_indices(min(seen.shape[1], 8))
    features = np.hstack([seen, seen * age, seen[:, first] * seen[:, second], age ** range(4)])
    targets = _summed_backwards(batch.rewards, discount)[alive]
    curvature = features.T @ features + 1e-6 * len(features) * np.eye(features.shape[1])
    values = np.zeros((len(alive) + 1, alive.shape[1]))
    values[:-1][alive] = features @ np.linalg.solve(curvature, features.T @ targets)
    surprises = batch.rewards + discount * values[1:] - values[:-1]
    gains = _summed_backwards(surprises, discount * _TRACE**hold)[alive]
    return np.asarray((gains - gains.mean()) / (gains.std() + 1e-30))
