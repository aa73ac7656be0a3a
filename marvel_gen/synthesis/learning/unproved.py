"""`train`: structure search where no proof can follow, on Gymnasium or with neural primitives."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import InputError, suggestion
from marvel_gen.problem.model import Problem
from marvel_gen.synthesis.learning import starts
from marvel_gen.synthesis.learning.ensembles import Primitive
from marvel_gen.synthesis.learning.gym_world import GymWorld
from marvel_gen.synthesis.learning.languages import DEFAULT_DEPTH, Language, LeafKind
from marvel_gen.synthesis.learning.local_models import Assessed, keep_safe
from marvel_gen.synthesis.learning.share_world import ShareWorld
from marvel_gen.synthesis.learning.trained import TrainedProgram as TrainedProgram
from marvel_gen.synthesis.learning.training import Trainer, in_time
from marvel_gen.synthesis.learning.worlds import ProblemWorld, World
from marvel_gen.synthesis.tuning import Iteration, Session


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
    hold: int = 1,
    seed: int = 0,
    timeout: float | None = None,
    progress: Callable[[Iteration], None] | None = None,
) -> TrainedProgram:
    """`source` is a problem, a Gymnasium id, or a function that makes an environment.

    `sensors` names an environment's first observations, and `safe` gives ranges to keep some in.
    Each trial action is kept for `hold` steps; programs are still judged, and run, at every step.
    A timeout or Ctrl-C ends the training, and the best program so far is the result.
    """
    language = Language(leaves, depth, primitives or {})
    if updates < 1 or runs < 2 or hold < 1 or seed < 0:
        raise InputError("training needs 1 update, 2 runs, a hold of 1 and a seed of 0, or more")
    if safe and hold > 1:
        raise InputError("`safe` needs a model of every step", "Leave `hold` at 1.")
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    session = Session(np.random.default_rng(seed), deadline, progress)
    if isinstance(source, Problem):
        plant = ProblemWorld(source)
        trainer = Trainer(plant, session, runs, hold)
        return _trained(trainer, language, starts.felt_sizes(plant), _box(safe, plant), updates)
    with closing(GymWorld(source, sensors)) as world:
        if safe and len(world.sensors) < world.width:
            raise InputError("`safe` needs a model of all observations", "Name all in `sensors`.")
        trainer = Trainer(world, session, runs, hold)
        return _trained(trainer, language, 1.0, _box(safe, world), updates)


def _box(safe: Mapping[str, tuple[float, float]] | None, world: World) -> Floats | None:
    """A row of low ends and a row of high ends, by sensor."""
    for name, (low, high) in (safe or {}).items():
        if name not in world.sensors:
            raise InputError(f"`{name}` is no sensor", suggestion(name, world.sensors), key="safe")
        if not low < high:
            cause = f"the range of `{name}` is empty"
            raise InputError(cause, "Put the low end first.", key="safe")
    return np.array([safe.get(n, (-np.inf, np.inf)) for n in world.sensors]).T if safe else None


def _trained(
    trainer: Trainer, language: Language, sizes: Floats | float, safe: Floats | None, updates: int
) -> TrainedProgram:
    world, random = trainer.world, trainer.session.random
    commands = starts.command_frame(world, sizes)
    wandering = starts.wandering(world, commands, trainer.runs, random)
    grammar = language.grammar(world, starts.reading_frame(world, [wandering]), commands)
    start = grammar.random_policy(0, random)
    if language.primitives:
        trainer.world = shares = ShareWorld(world, grammar)
        start = shares.grammar.random_policy(0, random)
    found, loss = None, None
    assessed: list[Assessed] = []
    with suppress(TimeoutError, KeyboardInterrupt), in_time(trainer.session):
        found = trainer.search(start, language.depth, updates)
        if safe is not None:
            keep_safe(trainer, found.policy, safe, 2 * updates, assessed)
    if assessed:
        loss, _, safest = min(assessed, key=lambda each: (each.loss, -each.reward))
        found = trainer.score(safest)
    policy, returns = found or trainer.best or trainer.score(start)
    policy = replace(policy, grammar=grammar)
    return TrainedProgram(language, policy, float(returns.mean()), loss, trainer.session.history)
