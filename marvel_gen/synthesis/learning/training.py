"""Structure search: train the derivation tree, read off a program, and fine-tune that."""

from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.synthesis.learning.policies import Policy
from marvel_gen.synthesis.learning.rollouts import Batch, advantages, roll
from marvel_gen.synthesis.learning.trust_region import Samples, Surrogate
from marvel_gen.synthesis.learning.worlds import World
from marvel_gen.synthesis.tuning import Session

_DIVERGENCE = 0.05  # of one update
_STRUCTURE_EVERY = 5  # updates
_LEAST_SAMPLES, _MOST_SAMPLES = 2000, 8000  # in one update
_FARTHEST = 100.0  # in standard units
_TIE = 0.03  # of the best return or of what guards gained, but at most of the range seen


class Trained(NamedTuple):
    policy: Policy
    returns: Floats  # without noise, from starts that are the same for every policy


class Trainer:
    """`best` is the program with the most reward so far, whenever training is stopped."""

    def __init__(self, world: World, session: Session, runs: int) -> None:
        self.world, self.session, self.runs = world, session, runs
        self.best: Trained | None = None
        self._worst = np.inf
        self._training_runs = runs  # more while they are short

    def search(self, start: Policy, depth: int, updates: int) -> Policy:
        """The smallest program whose reward ties with the best. `start` is a single leaf."""
        single = self.train(start, updates // 2 if depth else updates).policy
        if not depth:
            return single
        tree = start.grammar.drawn(depth, self.session.random, tree=True)
        tree.parts.arms[:] += single.parameters
        tree.parts.stops[:] += single.parameters
        for update in range(1, updates + 1):
            tree = self.update(tree, structure=update % _STRUCTURE_EVERY == 0)
        inputs = self._samples(self.batch(tree)).inputs
        # A weight says little while the leaves can make up for it, so one guard is always tried.
        depths = range(1, max(tree.likeliest_depth, 1) + 1)
        programs = [tree.program(d).fitted(inputs, tree.mean(inputs), rounds=8) for d in depths]
        tuned = [self.train(program, updates // 2) for program in (single, *programs)]
        leader = max(tuned, key=lambda trained: trained.returns.mean())
        return next(trained.policy for trained in tuned if self._ties(trained, leader, tuned[0]))

    def train(self, program: Policy, updates: int) -> Trained:
        """The best of the program's stages, since noise makes training wander."""
        stages = [self._keep(self.tried(program))]
        for update in range(1, updates + 1):
            program = self.update(program)
            if update % 5 == 0 or update == updates:
                stages.append(self._keep(self.tried(program)))
        return max(reversed(stages), key=lambda trained: trained.returns.mean())

    def update(self, policy: Policy, structure: bool = False) -> Policy:
        return self.surrogate(policy, self.batch(policy)).step(_DIVERGENCE, structure)

    def surrogate(self, policy: Policy, batch: Batch) -> Surrogate:
        return Surrogate(policy, self._samples(batch))

    def batch(self, policy: Policy) -> Batch:
        random = self.session.random
        batch = roll(
            self.world, policy.grammar, policy.mean, policy.noise, self._training_runs, random
        )
        wanted = _LEAST_SAMPLES * self._training_runs // batch.alive.sum()
        self._training_runs = int(np.clip(wanted, self.runs, 8 * self.runs))
        self.session.record("reward", float(batch.returns(self.world.discount).mean()))
        return batch

    def _samples(self, batch: Batch) -> Samples:
        gains = advantages(batch, min(self.world.discount, 1 - 1 / (1 + self.world.steps)))
        inputs, actions = batch.inputs[batch.alive], batch.actions[batch.alive]
        # Runs that blow up would swamp the Fisher matrix.
        sizes = np.abs(inputs).max(axis=1)
        usual = np.flatnonzero(sizes <= max(_FARTHEST, sizes.min()))
        kept = self.session.random.permutation(usual)[:_MOST_SAMPLES]
        return Samples(inputs[kept], actions[kept], gains[kept])

    def tried(self, program: Policy) -> Trained:
        random = np.random.default_rng(0)
        batch = roll(self.world, program.grammar, program.as_written().mean, 0.0, self.runs, random)
        return Trained(program, batch.returns(self.world.discount))

    def _keep(self, trained: Trained) -> Trained:
        self._worst = min(self._worst, float(np.median(trained.returns)))
        if self.best is None or trained.returns.mean() > self.best.returns.mean():
            self.best = trained
        return trained

    def _ties(self, trained: Trained, leader: Trained, single: Trained) -> bool:
        lag, best = leader.returns - trained.returns, leader.returns.mean()
        span = min(best - self._worst, max(abs(best), best - single.returns.mean()))
        return bool(lag.mean() <= max(_TIE * span, 0) + 2 * lag.std() / np.sqrt(len(lag)))
