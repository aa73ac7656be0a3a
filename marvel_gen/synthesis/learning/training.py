"""Structure search: train the derivation tree, read off a program, and fine-tune that."""

import time
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.parallel.stopping import stopping
from marvel_gen.synthesis.learning.choosing import Choosing
from marvel_gen.synthesis.learning.frames import frame_of
from marvel_gen.synthesis.learning.policies import Policy
from marvel_gen.synthesis.learning.rollouts import Batch, advantages, roll
from marvel_gen.synthesis.learning.trust_region import Samples, Surrogate
from marvel_gen.synthesis.learning.worlds import World
from marvel_gen.synthesis.tuning import Session

_DIVERGENCE = 0.05  # of one update
_STRUCTURE_EVERY, _READ_OFF_EVERY = 5, 20  # updates
_LEAST_SAMPLES, _MOST_SAMPLES = 2000, 8000  # in one update
_LAST_NOISE = 0.4  # of the first, at most, so that a blend cannot rely on noise to get unstuck
_FARTHEST = 100.0  # in standard units
_TIE = 0.03  # of the best return or of what guards gained, but at most of the range seen


def in_time(session: Session) -> AbstractContextManager[None]:
    """Inside, runs and proofs raise `TimeoutError` after the deadline."""
    return stopping(lambda: time.monotonic() > session.deadline)


class Trained(NamedTuple):
    policy: Policy
    returns: Floats  # without noise, from starts that are the same for every policy


class Trainer:
    """`best` is the program with the most reward so far, whenever training is stopped."""

    def __init__(self, world: World, session: Session, runs: int, hold: int = 1) -> None:
        self.world, self.session, self.runs, self.hold = world, session, runs, hold
        self.best: Trained | None = None
        self._worst = np.inf
        self._training_runs = runs  # more while they are short

    def search(self, start: Policy, depth: int, updates: int) -> Trained:
        """The smallest program whose reward ties with the best. `start` is a single leaf."""
        single = self.train(start, updates // 2 if depth else updates)
        if not depth:
            return single
        tree = self._tree(single.policy, depth)
        for update in range(1, updates + 1):
            tree = self.update(tree, structure=update % _STRUCTURE_EVERY == 0)
            if update % _READ_OFF_EVERY == 0 and update < updates:
                self._programs(tree)  # for the sake of `best`
        tuned = [self.train(p, updates // 2) for p in (single.policy, *self._programs(tree))]
        leader = max(tuned, key=lambda trained: trained.returns.mean())
        return next(trained for trained in tuned if self._ties(trained, leader, tuned[0]))

    def _tree(self, single: Policy, depth: int) -> Policy:
        """Its guards divide the readings that `single` meets, which earlier runs may not have."""
        tree = single.grammar.drawn(depth, self.session.random, tree=True)
        guards, arms, stops, _ = tree.parts
        seen = self.inputs_under(single)[:, : len(self.world.sensors)]
        guards[:] = frame_of(seen).unfolded(guards)
        # A softmax hardly regains a primitive that the best single blend has dropped.
        if not isinstance(self.world, Choosing):
            arms += single.parameters
            stops += single.parameters
        return tree

    def _programs(self, tree: Policy) -> list[Policy]:
        """By depth, up to the likeliest or to the one that does best, if that is deeper.

        A weight says little while the leaves can make up for it.
        """
        inputs, depths = self.inputs_under(tree), range(1, tree.depth + 1)
        programs = [tree.program(d).fitted(inputs, tree.mean(inputs), rounds=8) for d in depths]
        rewards = [self._keep(self.tried(program)).returns.mean() for program in programs]
        return programs[: max(tree.likeliest_depth, 1 + int(np.argmax(rewards)))]

    def train(self, program: Policy, updates: int) -> Trained:
        """The best of the program's stages, since noise makes training wander."""
        stages, first_noise = [self._keep(self.tried(program))], program.noise
        for update, ceiling in enumerate(np.linspace(1, _LAST_NOISE, updates), 1):
            program = self.update(program)
            if isinstance(self.world, Choosing):
                program = replace(program, noise=np.minimum(program.noise, ceiling * first_noise))
            if update % 5 == 0 or update == updates:
                stages.append(self._keep(self.tried(program)))
        return max(reversed(stages), key=lambda trained: trained.returns.mean())

    def update(self, policy: Policy, structure: bool = False) -> Policy:
        return self.surrogate(policy, self.batch(policy)).step(_DIVERGENCE, structure)

    def surrogate(self, policy: Policy, batch: Batch) -> Surrogate:
        return Surrogate(policy, self._samples(batch))

    def batch(self, policy: Policy) -> Batch:
        batch = self._roll(policy, self._training_runs, self.session.random, self.hold)
        wanted = _LEAST_SAMPLES * self._training_runs // (batch.alive.sum() * self.hold)
        self._training_runs = int(np.clip(wanted, self.runs, 8 * self.runs))
        self.session.record("reward", float(batch.returns(self.world.discount**self.hold).mean()))
        return batch

    def inputs_under(self, policy: Policy) -> Floats:
        return self._samples(self.batch(policy)).inputs

    def _samples(self, batch: Batch) -> Samples:
        discount = min(self.world.discount, 1 - 1 / (1 + self.world.steps))
        gains = advantages(batch, discount, self.hold)
        inputs, actions = batch.inputs[batch.alive], batch.actions[batch.alive]
        # Runs that blow up would swamp the Fisher matrix.
        sizes = np.abs(inputs).max(axis=1)
        usual = np.flatnonzero(sizes <= max(_FARTHEST, sizes.min()))
        kept = self.session.random.permutation(usual)[:_MOST_SAMPLES]
        return Samples(inputs[kept], actions[kept], gains[kept])

    def tried(self, program: Policy) -> Trained:
        exact = replace(program.as_written(), noise=0 * program.noise)
        batch = self._roll(exact, self.runs, np.random.default_rng(0), hold=1)
        return Trained(program, batch.returns(self.world.discount))

    def _roll(self, policy: Policy, runs: int, random: np.random.Generator, hold: int) -> Batch:
        return roll(self.world, policy.grammar, policy.mean, policy.noise, runs, random, hold)

    def _keep(self, trained: Trained) -> Trained:
        self._worst = min(self._worst, float(np.median(trained.returns)))
        if self.best is None or trained.returns.mean() > self.best.returns.mean():
            self.best = trained
        return trained

    def _ties(self, trained: Trained, leader: Trained, single: Trained) -> bool:
        lag, best = leader.returns - trained.returns, leader.returns.mean()
        span = min(best - self._worst, max(abs(best), best - single.returns.mean()))
        return bool(lag.mean() <= max(_TIE * span, 0) + 2 * lag.std() / np.sqrt(len(lag)))
