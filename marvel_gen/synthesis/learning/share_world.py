"""A world in which a policy chooses the shares of primitives, and not the commands themselves.

Noise on the commands spoils a primitive such as a gait, and seldom looks like another primitive.
Noise on the shares asks just what a `blend` can change.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.synthesis.learning.ensembles import Blend
from marvel_gen.synthesis.learning.frames import Frame
from marvel_gen.synthesis.learning.policies import Grammar
from marvel_gen.synthesis.learning.rewards import Flags
from marvel_gen.synthesis.learning.worlds import Command, World


class ShareWorld:
    """A policy of `grammar` in this world is the same program as one of `given` in `world`."""

    def __init__(self, world: World, given: Grammar) -> None:
        self._world, self._given = world, given
        count = given.leaves.size
        self._offers = given.leaves.observer()
        self.sensors, self.steps, self.discount = world.sensors, world.steps, world.discount
        self.commands: Mapping[str, Command] = {
            f"share{index}": Command() for index in range(count)
        }
        # Each primitive becomes one that asks for all of its own share.
        pure = {
            name: lambda readings, unit=unit: np.tile(unit, (len(readings), 1))
            for name, unit in zip(self.commands, np.eye(count), strict=True)
        }
        leaves = Blend(self, pure, Frame(np.zeros(count), np.ones(count)))
        self.grammar = replace(given, commands=self.commands, leaves=leaves)

    def reset(self, runs: int, random: np.random.Generator) -> Floats:
        self._readings = self._world.reset(runs, random)
        return self._readings

    def step(self, commands: Floats) -> tuple[Floats, Floats, Flags]:
        # Noise spoils their sum, so it is put back to 1.
        shares = commands - commands.mean(axis=1, keepdims=True) + 1 / commands.shape[1]
        offers = self._offers(self._readings).reshape(*shares.shape, -1)
        blended = self._given.actual(np.einsum("rp,rpc->rc", shares, offers))
        self._readings, rewards, ended = self._world.step(blended)
        return self._readings, rewards, ended
