"""Structure search: train the derivation tree, read off a program, and fine-tune that."""

import time
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.parallel.stopping import stopping
from marvel_gen.synthesis.learning.frames import frame_of
from marvel_gen.synthesis.learning.policies import Policy
from marvel_gen.synthesis.learning.rollouts import Batch, advantages, roll
from marvel_gen.synthesis.learning.share_world import ShareWorld
from marvel_gen.synthesis.learning.trust_region import Samples, Surrogate
from marvel_gen.synthesis.learning.worlds import World
from marvel_gen.synthesis.tuning import Session

_DIVERGENCE = 0.05  # of one update
_STRUCTURE_EVERY, _READ_OFF_EVERY = 5, 20  # updates
_LEAST_SAMPLES, _MOST_SAMPLES = 2000, 8000  # in one update
_LAST_NOISE = 0.4  # of the first. Noise on shares must fall, or a blend needs it to get unstuck
_FARTHEST = 100.0  # in standard units
_TIE = 0.03


def in_time(session: Session) -> AbstractContextManager[None]:
    """Inside, runs and proofs raise `TimeoutError` after the deadline."""
    return stopping(lambda: time.monotonic() > session.deadline)


class Scored(NamedTuple):
    policy: Policy
    returns: Floats  # without noise, from starts that are the same for every policy


class Trainer:
    """`best` is the program with the most reward so far, whenever training is stopped."""

    def __init__(self, world: World, session: Session, runs: int, hold: int = 1) -> None:
        self.world, self.session, self.runs, self.hold = world, session, runs, hold
        self.best: Scored | None = None
        self._worst = np.inf
        self._training_runs = runs  # more than `runs`, while runs end early

    def search(self, start: Policy, depth: int, updates: int) -> Scored:
        """The smallest program whose reward ties with the best. `start` is a single leaf."""
        single = self._train(start, updates // 2 if depth else updates)
        if not depth:
            return single
        tree = self._tree(single.policy, depth)
        for update in range(1, updates + 1):
            tree = self._update(tree, structure=update % _STRUCTURE_EVERY == 0)
            if update % _READ_OFF_EVERY == 0 and update < updates:
                self._programs(tree)  # for the sake of `best`
        tuned = [self._train(p, updates // 2) for p in (single.policy, *self._programs(tree))]
        leader = max(tuned, key=lambda scored: scored.returns.mean())
        return next(scored for scored in tuned if self._ties(scored, leader, tuned[0]))

    def _tree(self, single: Policy, depth: int) -> Policy:
        """Its guards divide the readings that `single` meets, which earlier runs may not have."""
        tree = single.grammar.random_policy(depth, self.session.random, tree=True)
        guards, arms, stops, _ = tree.parts
        seen = self.inputs_under(single)[:, : len(self.world.sensors)]
        guards[:] = frame_of(seen).actual_weights(guards)
        # A softmax hardly regains a primitive that the best single blend has dropped.
        if not isinstance(self.world, ShareWorld):
            arms += single.parameters
            stops += single.parameters
        return tree

    def _programs(self, tree: Policy) -> list[Policy]:
        """The tree's programs by depth, up to the likeliest, or the best if that is deeper.

        A structure weight says little, since the leaves can make up for a wrong one.
        """
        inputs, depths = self.inputs_under(tree), range(1, tree.depth + 1)
        programs = [tree.program(d).fitted(inputs, tree.mean(inputs), rounds=8) for d in depths]
        rewards = [self._keep(program).returns.mean() for program in programs]
        return programs[: max(tree.likeliest_depth, 1 + int(np.argmax(rewards)))]

    def _train(self, program: Policy, updates: int) -> Scored:
        """The best of the program's stages, since noise makes training wander."""
        stages, first_noise = [self._keep(program)], program.noise
        for update, ceiling in enumerate(np.linspace(1, _LAST_NOISE, updates), 1):
            program = self._update(program)
            if isinstance(self.world, ShareWorld):
                program = replace(program, noise=np.minimum(program.noise, ceiling * first_noise))
            if update % 5 == 0 or update == updates:
                stages.append(self._keep(program))
        return max(reversed(stages), key=lambda scored: scored.returns.mean())

    def _update(self, policy: Policy, structure: bool = False) -> Policy:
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

    def score(self, program: Policy) -> Scored:
        exact = replace(program.as_written(), noise=0 * program.noise)
        batch = self._roll(exact, self.runs, np.random.default_rng(0), hold=1)
        return Scored(program, batch.returns(self.world.discount))

    def _roll(self, policy: Policy, runs: int, random: np.random.Generator, hold: int) -> Batch:
        return roll(self.world, policy.grammar, policy.mean, policy.noise, runs, random, hold)

    def _keep(self, program: Policy) -> Scored:
        """Score it, and note it if it is the best so far."""
        scored = self.score(program)
        self._worst = min(self._worst, float(np.median(scored.returns)))
        if self.best is None or scored.returns.mean() > self.best.returns.mean():
            self.best = scored
        return scored

    def _ties(self, scored: Scored, leader: Scored, single: Scored) -> bool:
        """Whether it lags by no more than `_TIE` of the span, and two standard errors.

        The span is the best return or what guards gained, but at most the range that was seen.
        """
        lag, best = leader.returns - scored.returns, leader.returns.mean()
        span = min(best - self._worst, max(abs(best), best - single.returns.mean()))
        return bool(lag.mean() <= max(_TIE * span, 0) + 2 * lag.std() / np.sqrt(len(lag)))
