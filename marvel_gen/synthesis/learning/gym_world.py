"""A Gymnasium environment as a `World`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import InputError, MissingToolError, import_extra
from marvel_gen.synthesis.learning.rewards import Flags
from marvel_gen.synthesis.learning.worlds import Command

_STEPS = 1000  # of an environment that sets no limit


class GymWorld:
    """Copies of an environment, given by its id or by a function that makes one.

    `sensors` names the first observations, and guards see only those. The default is s0, s1, ...
    """

    discount = 1.0

    def __init__(self, env: str | Callable[[], Any], sensors: Sequence[str] | None = None) -> None:
        self._gymnasium = import_extra("gymnasium")
        self._make = partial(self._made, env) if isinstance(env, str) else env
        self._envs = [first := self._make()]
        spaces, self._actions = self._gymnasium.spaces, first.action_space
        self.width = spaces.flatdim(first.observation_space)
        self.sensors = tuple(sensors or (f"s{index}" for index in range(self.width)))
        if len(self.sensors) > self.width:
            raise InputError(f"there are only {self.width} observations to name")
        self.steps: int = (first.spec and first.spec.max_episode_steps) or _STEPS
        self.commands: Mapping[str, Command]
        if isinstance(self._actions, spaces.Discrete):
            values = tuple(float(self._actions.start + index) for index in range(self._actions.n))
            self.commands = {"u0": Command(values[0], values[-1], values)}
        elif isinstance(self._actions, spaces.Box):
            limits = zip(self._actions.low.flat, self._actions.high.flat, strict=True)
            self.commands = {
                f"u{i}": Command(float(a), float(b)) for i, (a, b) in enumerate(limits)
            }
        else:
            raise InputError(f"its actions are {self._actions}", "They must be a Box or Discrete.")

    def reset(self, runs: int, random: np.random.Generator) -> Floats:
        self._envs += [self._make() for _ in range(runs - len(self._envs))]
        self._ended = np.zeros(runs, bool)
        seeded = zip(self._envs, random.integers(2**31, size=runs).tolist(), strict=False)
        return np.array([self._flat(env, env.reset(seed=seed)[0]) for env, seed in seeded])

    def step(self, commands: Floats) -> tuple[Floats, Floats, Flags]:
        readings, rewards = np.zeros((len(commands), self.width)), np.zeros(len(commands))
        actions = commands.astype(self._actions.dtype).reshape(len(commands), *self._actions.shape)
        for run in np.flatnonzero(~self._ended).tolist():
            seen, rewards[run], terminated, truncated, _ = self._envs[run].step(actions[run])
            readings[run] = self._flat(self._envs[run], seen)
            self._ended[run] = terminated or truncated
        return readings, rewards, self._ended.copy()

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _flat(self, env: Any, observation: object) -> Floats:
        return np.asarray(self._gymnasium.spaces.flatten(env.observation_space, observation), float)

    def _made(self, name: str) -> Any:
        try:
            return self._gymnasium.make(name, disable_env_checker=True)
        except (self._gymnasium.error.DependencyNotInstalled, ImportError) as error:
            raise MissingToolError(str(error)) from error
        except self._gymnasium.error.Error as error:
            raise InputError(f"Gymnasium cannot make it: {error}", file=name) from error
