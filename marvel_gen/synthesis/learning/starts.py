"""Cheap first guesses for a problem: the sizes of its signals, and imitations of regulators."""

import numpy as np

from marvel_gen.dynamics.stepping import Fate
from marvel_gen.dynamics.tape import Floats
from marvel_gen.synthesis.learning.frames import Frame, frame_of
from marvel_gen.synthesis.learning.leaves import Affine, Constant, Remembering
from marvel_gen.synthesis.learning.policies import Grammar, Policy
from marvel_gen.synthesis.learning.regulators import Regulators
from marvel_gen.synthesis.learning.rollouts import Batch, roll
from marvel_gen.synthesis.learning.worlds import ProblemWorld, World

_SIZES = 10.0 ** np.arange(-6, 7.1, 0.5)
_RUNS = 8  # for each regulator
_LONGEST = 1000  # steps of a run that only gives sizes or an example
_SHAKE = 0.05  # noise on a regulator's standard commands, so that its readings are not collinear


def command_frame(world: World, sizes: Floats | float = 1.0) -> Frame:
    """Half of each command's range, or else its size."""
    low, high = np.array([(command.low, command.high) for command in world.commands.values()]).T
    bounded = np.isfinite(high - low) & (high > low)
    low, high = np.where(bounded, low, -sizes), np.where(bounded, high, sizes)
    return Frame((low + high) / 2, (high - low) / 2)


def felt_sizes(world: ProblemWorld) -> Floats:
    """For each command, the least that soon moves a margin by its scale, or a state tenfold.

    One run is pushed by each size of each command, and compared with a last run that is not.
    """
    each = np.eye(len(world.commands))
    pushes: Floats = np.vstack([*(np.outer(_SIZES, one) for one in each), 0 * each[0]])
    simulator, rows = world.reward.simulator, world.loop.states.values()
    space = simulator.space(world.steps)
    ends = space.scenarios(np.outer([0, 1], np.ones(space.size)))
    sizes = np.abs(simulator.start(ends).values(rows)).max(axis=0)
    scales = np.concatenate([world.reward.scales, np.where(sizes > 0, 10 * sizes, np.inf)])
    runs = simulator.start(space.scenarios(np.full((len(pushes), space.size), 0.5)))
    felt = np.zeros(len(pushes) - 1, bool)
    for step in range(min(world.problem.spec.steps, 10 * _LONGEST)):
        values = np.hstack([runs.step(pushes).after[:, 0], runs.values(rows)])
        with np.errstate(invalid="ignore"):
            felt |= ~(np.abs(values[:-1] - values[-1]) < scales).all(axis=1)
        runs.fates[:-1][felt] = Fate.ESCAPED
        if step >= min(world.problem.spec.steps // 4, 100) and felt.any():
            break
    by_command = felt.reshape(-1, len(_SIZES))
    return np.where(by_command.any(axis=1), _SIZES[by_command.argmax(axis=1)], 1.0)


def _bare_grammar(world: World, commands: Frame) -> Grammar:
    """For runs that are made before the readings' sizes are known."""
    count = len(world.sensors)
    unit = Frame(np.zeros(count), np.ones(count))
    return Grammar(world.sensors, world.commands, unit, Constant(commands))


def wandering(world: World, commands: Frame, runs: int, random: np.random.Generator) -> Batch:
    """Runs under noise around commands that differ from run to run."""
    offsets = 0.3 * random.standard_normal((runs, len(world.commands)))
    grammar = _bare_grammar(world, commands)
    return roll(world, grammar, lambda _: offsets, 0.5, runs, random, steps=_LONGEST)


def reading_frame(world: World, batches: list[Batch]) -> Frame:
    """From the best batch's starts and the better half of its steps: the rest may be blowing up."""
    batch = max(batches, key=lambda batch: batch.returns(world.discount).mean())
    usual = batch.alive & (batch.rewards >= np.median(batch.rewards[batch.alive]))
    firsts = np.repeat(batch.readings[0], max(usual.sum() // (4 * usual.shape[1]), 1), axis=0)
    return frame_of(np.vstack([firsts, batch.readings[usual]]))


def demonstrations(
    world: ProblemWorld, regulators: Regulators, random: np.random.Generator
) -> list[Batch]:
    """Runs of each regulator. They see the true state, which a program may not."""
    if not regulators.gains:
        return []
    gains = np.repeat(regulators.gains, _RUNS, axis=0)

    def regulate(_: Floats) -> Floats:
        return np.asarray(np.einsum("rcz,rz->rc", gains, regulators.true_state(world)))

    grammar = _bare_grammar(world, regulators.commands)
    batch = roll(world, grammar, regulate, _SHAKE, len(gains), random, steps=_LONGEST)
    return [batch.of_runs(slice(first, first + _RUNS)) for first in range(0, len(gains), _RUNS)]


def imitations(grammar: Grammar, batches: list[Batch], random: np.random.Generator) -> list[Policy]:
    """For each batch, the single leaf whose commands are nearest to its own."""
    observe, blank = grammar.observer(), grammar.random_policy(0, random)
    blank.parameters[:] = 0
    if not batches:
        return [blank]
    readings = np.concatenate([batch.readings for batch in batches], axis=1)
    inputs = np.split(np.array([observe(step) for step in readings]), len(batches), axis=1)
    usable = [batch.alive & (np.abs(batch.means) < 1e3).all(axis=2) for batch in batches]
    triples = zip(batches, inputs, usable, strict=True)
    return [blank, *(blank.fitted(seen[at], b.means[at]) for b, seen, at in triples if at.any())]


def single_error_laws(
    grammar: Grammar, count: int, steps: int, random: np.random.Generator
) -> Floats:
    """Random single leaves in which each command acts on one error alone, as a P or a PI law.

    The error is one that the leaves sum or, failing that, the difference of two readings.
    """
    leaves, sensors = grammar.leaves, len(grammar.sensors)
    laws = count * len(grammar.commands)
    if isinstance(leaves, Remembering) and len(leaves.errors):
        chosen = np.eye(len(leaves.errors))[random.integers(len(leaves.errors), size=laws)]
        errors, rates = chosen @ leaves.errors, steps ** -random.uniform(0.2, 1, (laws, 1))
        memory = np.hstack([np.zeros((laws, len(leaves.changes))), rates * chosen])
    elif type(leaves) is Affine and sensors > 1:
        pairs = random.permuted(np.tile(np.pad([1.0, -1.0], (0, sensors - 2)), (laws, 1)), axis=1)
        errors, memory = np.pad(pairs, [(0, 0), (0, 1)]), np.zeros((laws, 0))
    else:
        return np.zeros((0, leaves.size))
    weights = leaves.frame.standard_weights(np.hstack([errors[:, :-1], memory, errors[:, -1:]]))
    gains = random.choice([-1, 1], laws) * 10 ** random.uniform(-0.5, 2, laws)
    weights *= (gains / np.abs(weights[:, :sensors]).max(axis=1))[:, None]
    return weights.reshape(count, -1)
