"""`train`: structure search where no proof can follow, on Gymnasium or with neural primitives."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import tomlkit

from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import InputError, suggestion
from marvel_gen.problem.model import Problem
from marvel_gen.synthesis.learning import starts
from marvel_gen.synthesis.learning.ensembles import Primitive
from marvel_gen.synthesis.learning.gym_world import GymWorld
from marvel_gen.synthesis.learning.languages import DEFAULT_DEPTH, Language, LeafKind
from marvel_gen.synthesis.learning.local_models import Stage, keep_safe
from marvel_gen.synthesis.learning.policies import Policy
from marvel_gen.synthesis.learning.training import Trainer
from marvel_gen.synthesis.learning.worlds import ProblemWorld, World
from marvel_gen.synthesis.rewriting import program_value
from marvel_gen.synthesis.tuning import Iteration, Session

_HEADING = "# UNPROVED: learned from sampled runs, which prove nothing.\n"


@dataclass(frozen=True)
class TrainedProgram:
    """It has no proof, and nothing that emits code takes it."""

    policy: Policy
    reward: float  # the mean over runs without exploration noise
    model_loss: float | None  # with `safe`: the safety loss on the fitted model
    history: Sequence[Iteration]

    @property
    def program(self) -> str:
        literals = (float(f"{number:.5g}") for number in self.policy.literals())
        return "\n".join(self.policy.write(literals).lines) + "\n"

    @property
    def text(self) -> str:
        """A [controller] table. With a plant and a spec added, `repair` can seek its proof."""
        smooth = self.policy.depth and not self.policy.grammar.discrete
        table = ({"branches": "smooth"} if smooth else {}) | {
            "program": program_value(self.program)
        }
        return _HEADING + tomlkit.dumps({"controller": table})

    def controller(self) -> Callable[[Floats], Floats]:
        """For one run: a function from each sample's readings to its commands."""
        policy, observe = self.policy.as_written(), self.policy.grammar.observer()

        def step(readings: Floats) -> Floats:
            inputs = observe(np.reshape(readings, (1, -1)))
            return np.asarray(policy.grammar.actual(policy.mean(inputs))[0])

        return step


def train(
    source: Problem | str | Callable[[], Any],
    *,
    leaves: LeafKind = "auto",
    depth: int = DEFAULT_DEPTH,
    primitives: Mapping[str, Primitive] | None = None,
    sensors: Sequence[str] | None = None,
    safe: Mapping[str, tuple[float, float]] | None = None,
    updates: int = 40,
    runs: int = 16,
    seed: int = 0,
    timeout: float | None = None,
    progress: Callable[[Iteration], None] | None = None,
) -> TrainedProgram:
    """`source` is a problem, a Gymnasium id, or a function that makes an environment.

    `sensors` names an environment's first observations, and `safe` gives ranges to keep some in.
    A timeout or Ctrl-C ends the training, and the best program so far is the result.
    """
    language = Language(leaves, depth, primitives or {})
    if min(updates, runs - 1, seed + 1) < 1:
        raise InputError("training needs 1 update, 2 runs and a seed of 0, or more")
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    session = Session(np.random.default_rng(seed), deadline, progress)
    if isinstance(source, Problem):
        plant = ProblemWorld(source)
        trainer = Trainer(plant, session, runs)
        return _trained(trainer, language, starts.felt_sizes(plant), _box(safe, plant), updates)
    with closing(GymWorld(source, sensors)) as world:
        if safe and len(world.sensors) < world.width:
            raise InputError("`safe` needs a model of all observations", "Name all in `sensors`.")
        return _trained(Trainer(world, session, runs), language, 1.0, _box(safe, world), updates)


def _box(safe: Mapping[str, tuple[float, float]] | None, world: World) -> Floats | None:
    for name, (low, high) in (safe or {}).items():
        if name not in world.sensors:
            raise InputError(f"`{name}` is no sensor", suggestion(name, world.sensors), key="safe")
        if not low < high:
            raise InputError(
                f"the range of `{name}` is empty", "Put the low end first.", key="safe"
            )
    return np.array([safe.get(n, (-np.inf, np.inf)) for n in world.sensors]).T if safe else None


def _trained(
    trainer: Trainer, language: Language, sizes: Floats | float, safe: Floats | None, updates: int
) -> TrainedProgram:
    world, random = trainer.world, trainer.session.random
    commands = starts.command_frame(world, sizes)
    readings = starts.reading_frame(
        world, [starts.wandering(world, commands, trainer.runs, random)]
    )
    start, policy = language.grammar(world, readings, commands).drawn(0, random), None
    stages: list[Stage] = []
    with suppress(TimeoutError, KeyboardInterrupt):
        policy = trainer.search(start, language.depth, updates)
        if safe is not None:
            keep_safe(trainer, policy, safe, 2 * updates, stages)
    loss = None
    if stages:
        loss, _, policy = min(stages, key=lambda stage: (stage.loss, -stage.reward))
    policy = policy or (trainer.best.policy if trainer.best else start)
    reward = float(trainer.tried(policy).returns.mean())
    return TrainedProgram(policy, reward, loss, trainer.session.history)
