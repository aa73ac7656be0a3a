"""DAgger and VIPER: roll out the tree, let the oracle label what it met, and fit again."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import InputError
from marvel_gen.synthesis.extraction.fitting import Examples, Guards, fit_tree
from marvel_gen.synthesis.extraction.oracles import Oracle
from marvel_gen.synthesis.extraction.trees import Tree
from marvel_gen.synthesis.learning.worlds import World
from marvel_gen.synthesis.tuning import Session

Method = Literal["viper", "dagger"]
Actor = Callable[[Floats], Floats]  # from readings to commands, by run

_GROUPS, _RUNS = 4, 32  # the episodes on which trees are compared with the oracle
_LABELLED = 2000  # states from one group of episodes, at most
_FITTED = 8000  # states drawn for one fit
_FAILURE_SHARE = 0.25  # of those, from counterexamples
_FARTHEST = 2.0  # from the oracle's own states, in multiples of their range


class Episodes(NamedTuple):
    returns: Floats  # by run
    readings: Floats  # [state, sensor], of all runs


def roll_out(world: World, actor: Actor, runs: int, seed: int) -> Episodes:
    """One seed gives every actor the same starts and disturbances."""
    readings = world.reset(runs, np.random.default_rng(seed))
    alive, returns, seen = np.ones(runs, bool), np.zeros(runs), []
    commands = np.zeros((runs, len(world.commands)))
    for step in range(world.steps):
        alive &= (np.abs(readings) < 1e30).all(axis=1)
        if not alive.any():
            break
        seen.append(readings[alive])
        commands[alive] = actor(seen[-1])
        readings, rewards, ended = world.step(commands)
        returns[alive] += world.discount**step * rewards[alive]
        alive &= ~ended
    return Episodes(returns, np.concatenate(seen or [readings[:0]]))


class Candidate(NamedTuple):
    """`loss` is the reward lost to the oracle, as a share of what the oracle gains over chance."""

    tree: Tree
    loss: float
    reward: float


class Imitation:
    """The labelled states are kept from round to round, and from one size of tree to the next."""

    def __init__(self, oracle: Oracle, session: Session, method: Method, oblique: bool) -> None:
        self.oracle, self.world, self.session = oracle, oracle.world, session
        self.method, self.oblique, self.random = method, oblique, session.random
        self._seeds = self.random.integers(2**62, size=_GROUPS).tolist()
        own = [roll_out(self.world, oracle, _RUNS, seed) for seed in self._seeds]
        self._returns = np.array([episodes.returns for episodes in own])
        states = np.concatenate([episodes.readings for episodes in own])
        if not len(states):
            raise InputError("no run starts with finite readings", "Check the sensors' formulas.")
        self._middle, self._range = np.median(states, axis=0), np.ptp(states, axis=0)
        self._batches = [(-np.inf, self._labelled(states))]  # each with the reward its runs lost
        self._failures: list[Examples] = []
        self._gain = self._gain_over_chance()
        self._rounds = 0

    def _gain_over_chance(self) -> float:
        """Chance gives the oracle's own commands, whatever the readings."""
        commands = self._batches[0][1].commands
        blind = roll_out(
            self.world, lambda seen: self.random.choice(commands, len(seen)), _RUNS, self._seeds[0]
        )
        return abs(float(np.mean(self._returns[0] - blind.returns))) or 1.0

    def _labelled(self, readings: Floats) -> Examples:
        return self.oracle.label(self.random.permutation(readings)[:_LABELLED])

    def _near(self, readings: Floats) -> Floats:
        """Without the states of runs that have diverged, of which the oracle knows nothing."""
        reach = _FARTHEST * np.where(self._range > 0, self._range, np.inf)
        return readings[(np.abs(readings - self._middle) <= reach).all(axis=1)]

    def learn_from_failure(self, readings: Floats) -> None:
        if len(near := self._near(readings)):
            self._failures.append(self._labelled(near))

    def round(self, size: int, number: int, tolerance: float) -> Candidate:
        """Fit one tree of at most `size` nodes, and roll it out.

        Every other round uses only the best runs, as an oracle is often wrong where bad trees go.
        Round factors come first: they are easier to read, and for Z3 to reason about.
        """
        batches = [examples for _, examples in sorted(self._batches, key=lambda batch: batch[0])]
        kept = len(batches) if number % 2 else 1 + len(batches) // 8
        parts = [self._drawn(batches[:kept], _FITTED)]
        if self._failures:
            parts.append(self._drawn(self._failures, int(_FAILURE_SHARE * _FITTED)))
        discrete, seed = bool(len(self.oracle.values)), int(self.random.integers(2**31))
        guards = (Guards.COARSE, Guards.FINE)[number // 2 % 2] if self.oblique else Guards.AXES
        root = fit_tree(_joined(parts), size, discrete, guards, seed)
        limits = {name: (c.low, c.high) for name, c in self.world.commands.items()}
        return self.assess(Tree(self.world.sensors, limits, root), tolerance)

    def _drawn(self, parts: list[Examples], count: int) -> Examples:
        examples = _joined(parts)
        total = examples.stakes.sum()
        chances = examples.stakes / total if self.method == "viper" and total else None
        rows = self.random.choice(len(examples.stakes), count, p=chances)
        return Examples(*(column[rows] for column in examples))

    def assess(self, tree: Tree, tolerance: float) -> Candidate:
        """Episodes are run only while the tree may yet be within `tolerance`.

        One standard error is added to the loss, so that luck seldom passes a tree.
        """
        self._rounds += 1
        gaps = np.empty(0)
        for group in (self._rounds + np.arange(_GROUPS)) % _GROUPS:
            episodes = roll_out(self.world, tree, _RUNS, self._seeds[group])
            gaps = np.append(gaps, self._returns[group] - episodes.returns)
            if len(near := self._near(episodes.readings)):
                self._batches.append((float(gaps.mean()), self._labelled(near)))
            error = gaps.std() / np.sqrt(len(gaps))
            if gaps.mean() - error > tolerance * self._gain:
                break
        loss = float((gaps.mean() + error) / self._gain)
        return Candidate(tree, loss, float(self._returns.mean() - gaps.mean()))


def _joined(parts: list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))
