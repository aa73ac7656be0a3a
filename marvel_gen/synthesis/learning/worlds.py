"""What a policy acts on: many runs at once, a step at a time."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from marvel_gen.dynamics.simulator import driven
from marvel_gen.dynamics.stepping import Fate
from marvel_gen.dynamics.tape import Floats
from marvel_gen.problem.model import Controller, Problem
from marvel_gen.program.kernel import Build, Kernel
from marvel_gen.program.lowering import lower
from marvel_gen.program.names import NamePool
from marvel_gen.synthesis.learning.rewards import ACCURACY, Flags, Reward


class Command(NamedTuple):
    low: float = -np.inf
    high: float = np.inf
    values: tuple[float, ...] = ()  # if it is discrete; in rising order

    def allowed(self, wishes: Floats) -> Floats:
        """The nearest commands that can be given."""
        if not self.values:
            return np.minimum(np.maximum(wishes, self.low), self.high)
        return np.array(self.values)[np.searchsorted(self.thresholds, wishes, side="right")]

    @property
    def thresholds(self) -> list[float]:
        return [(a + b) / 2 for a, b in zip(self.values, self.values[1:], strict=False)]


class Signals(Protocol):
    sensors: tuple[str, ...]  # names for the first readings; only primitives see any others
    commands: Mapping[str, Command]


class World(Signals, Protocol):
    """Arrays have a row for each run. What a run gives after it has ended means nothing."""

    steps: int
    discount: float

    def reset(self, runs: int, random: np.random.Generator) -> Floats:
        """The first readings."""

    def step(self, commands: Floats) -> tuple[Floats, Floats, Flags]:
        """The readings, the rewards, and which runs end here."""


def lawless_kernel(problem: Problem) -> Kernel:
    """The problem's sensors and actuators, for commands that come from outside."""
    lines = [f"{n} = {float(a.values[0]) if a.values else 0}" for n, a in problem.actuators.items()]
    placeholder = Controller("\n".join(lines), "hard", {}, {}, {})
    return driven(lower(replace(problem, controller=placeholder), Build("c", "float64", "hard")))


def name_pool(problem: Problem, taken: Iterable[str] = ()) -> NamePool:
    """For a program's own names, which must not hide any of the problem's."""
    plant = problem.plant
    tables = plant.dynamics, plant.lets, plant.parameters, plant.disturbances
    return NamePool(set(taken).union(problem.sensors, problem.actuators, *tables))


def commands_of(problem: Problem) -> dict[str, Command]:
    commands = {}
    for name, actuator in problem.actuators.items():
        values = tuple(sorted(set(map(float, actuator.values or ()))))
        ends = (values[0], values[-1]) if values else actuator.limits or (-np.inf, np.inf)
        commands[name] = Command(float(ends[0]), float(ends[1]), values)
    return commands


class ProblemWorld:
    """A problem's plant in the compiled simulator. `outcome` is that of the last step."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.reward = problem, Reward(problem, lawless_kernel(problem))
        self.sensors = tuple(problem.sensors)
        self.commands: Mapping[str, Command] = commands_of(problem)
        self.steps, self.discount = self.reward.steps, self.reward.discount
        self.loop = self.reward.simulator.loop
        self._space = self.reward.simulator.space(self.steps)

    def reset(self, runs: int, random: np.random.Generator) -> Floats:
        scenarios = self._space.scenarios(random.random((runs, self._space.size)))
        self.runs, self._step = self.reward.simulator.start(scenarios, accuracy=ACCURACY), 0
        return self.runs.values(self.loop.readings.values())

    def step(self, commands: Floats) -> tuple[Floats, Floats, Flags]:
        self.outcome = self.reward.score(self.runs.step(commands), self._step)
        self._step += 1
        ended = self.outcome.ended[:, 0]
        self.runs.fates[ended] = Fate.ESCAPED  # which spares the simulator any more work on them
        return self.runs.values(self.loop.readings.values()), self.outcome.rewards[:, 0], ended
