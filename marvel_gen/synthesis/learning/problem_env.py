"""A problem as a Gymnasium environment. Use `environments.make_env`, which imports this late."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from marvel_gen.dynamics.tape import Floats
from marvel_gen.problem.model import Problem
from marvel_gen.synthesis.learning.worlds import ProblemWorld


class ProblemEnv(gymnasium.Env[Floats, Any]):
    """Observations are the readings, and actions the commands, both in the file's order.

    If the only actuator has `values`, an action is an index into them, as the file lists them.
    A run goes on after it breaks `safe`; `info["safe"]` tells whether this step kept it.
    """

    def __init__(self, problem: Problem) -> None:
        self._world, self._steps_left = ProblemWorld(problem), 0
        self._commands = list(self._world.commands.values())
        first, *others = problem.actuators.values()
        self._values = [] if others else [float(value) for value in first.values or ()]
        self.observation_space = spaces.Box(-np.inf, np.inf, (len(problem.sensors),), np.float64)
        low, high = np.array([(command.low, command.high) for command in self._commands]).T
        self.action_space = spaces.Box(low, high, dtype=np.float64)
        if self._values:
            self.action_space = spaces.Discrete(len(self._values))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps_left = self._world.steps
        return self._world.reset(1, self.np_random)[0], {}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        if not self._steps_left:
            raise gymnasium.error.ResetNeeded("No run is under way: call reset().")
        wishes = np.reshape(self._values[action] if self._values else action, (-1, 1))
        commands = [c.allowed(wish) for c, wish in zip(self._commands, wishes, strict=True)]
        readings, rewards, ended = self._world.step(np.column_stack(commands))
        terminated, truncated = bool(ended[0]), self._steps_left == 1
        self._steps_left = 0 if terminated else self._steps_left - 1
        info = {"safe": bool(self._world.outcome.safe[0, 0])}
        return np.nan_to_num(readings[0]), float(rewards[0]), terminated, truncated, info
