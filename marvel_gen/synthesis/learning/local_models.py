"""Safety on an unknown plant: a time-varying linear Gaussian model, fitted to a batch of runs.

The model holds only near those runs, so steps stay in their KL trust region. It proves nothing.
"""

from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.synthesis.learning.frames import linear_fit
from marvel_gen.synthesis.learning.policies import Grammar, Policy
from marvel_gen.synthesis.learning.rollouts import Batch
from marvel_gen.synthesis.learning.training import Trainer
from marvel_gen.synthesis.learning.trust_region import Lagrangian, both_ways, region_axes

_DIVERGENCE = 0.01
_PRIOR = 0.1  # how many samples the fit to all steps is worth in the fit to one
_NOISY_RUNS, _DEVIATIONS = 8, 2.0
_FARTHEST = 1e3  # in standard readings


class LocalModel:
    """next = (readings, commands, 1) @ matrices[step] + noise, all in standard units."""

    def __init__(self, grammar: Grammar, batch: Batch, random: np.random.Generator) -> None:
        self.grammar, seen = grammar, grammar.readings.standard(batch.readings)
        given = np.array(list(map(self._given, seen, batch.actions)))
        steps = [
            (given[k][on], seen[k + 1][on]) for k, on in enumerate(batch.alive[1:]) if on.any()
        ]
        self._matrices: list[Floats] = []
        self._shocks: list[Floats] = []
        if steps:
            usual = linear_fit(*map(np.vstack, zip(*steps, strict=True)))
        for before, after in steps:
            curvature = before.T @ before + _PRIOR * np.eye(before.shape[1])
            matrix = usual + np.linalg.solve(curvature, before.T @ (after - before @ usual))
            self._matrices.append(matrix)
            # Random mixes of the fit's misses have the covariance of its noise.
            misses = after - before @ matrix
            mixes = random.standard_normal((_NOISY_RUNS, len(misses))) / np.sqrt(len(misses))
            self._shocks.append(mixes @ misses)
        low, high = seen[0].min(axis=0), seen[0].max(axis=0)
        offsets = [0 * low, np.diag(high - low) / 2, np.zeros((_NOISY_RUNS, len(low)))]
        self._first = (low + high) / 2 + np.vstack(offsets)  # the runs that make up the first set

    def losses(self, policy: Policy, moves: Floats, safe: Floats) -> Floats:
        """After each move of the parameters, how far the reachable sets leave `safe`, in all.

        A set is a zonotope around one run: it has a run for each generator, and some for the noise.
        """
        frame, observe = self.grammar.readings, self.grammar.observer()
        (low, high), width = frame.standard(safe), len(frame.centre)
        runs, losses = np.tile(self._first, (len(moves), 1)), np.zeros(len(moves))
        moves = np.repeat(moves, len(self._first), axis=0)
        for matrix, shocks in zip(self._matrices, self._shocks, strict=True):
            inputs = observe(frame.actual(runs))
            means = policy.mean(inputs) + np.einsum("rcp,rp->rc", policy.jacobian(inputs), moves)
            runs = (self._given(runs, means) @ matrix).clip(-_FARTHEST, _FARTHEST)
            sets = runs.reshape(len(losses), -1, width)
            sets[:, -_NOISY_RUNS:] += shocks
            centres, apart = sets[:, 0], np.abs(sets[:, 1:] - sets[:, :1])
            noise = np.sqrt(np.mean(apart[:, width:] ** 2, axis=1))
            radii = apart[:, :width].sum(axis=1) + _DEVIATIONS * noise
            outside = np.maximum(low - centres, centres - high) + radii
            losses += outside.clip(0).sum(axis=1)
        return losses

    def _given(self, seen: Floats, actions: Floats) -> Floats:
        commands = self.grammar.leaves.commands.standard(self.grammar.actual(actions))
        return np.column_stack([seen, commands, np.ones(len(seen))])


class Assessed(NamedTuple):
    loss: float  # on the model that was fitted to its own runs
    reward: float
    policy: Policy


def keep_safe(
    trainer: Trainer, policy: Policy, safe: Floats, updates: int, assessed: list[Assessed]
) -> None:
    """Equations 10 and 11, for readings between the two rows of `safe`.

    Each policy is appended to `assessed`, so that the caller keeps them if this is interrupted.
    """
    lagrangian, count = Lagrangian(), len(policy.parameters)
    for _ in range(updates):
        batch = trainer.batch(policy)
        surrogate = trainer.surrogate(policy, batch)
        axes = region_axes(surrogate.fisher[:count, :count], _DIVERGENCE)
        model = LocalModel(policy.grammar, batch, trainer.session.random)
        losses = model.losses(policy, both_ways(axes), safe)
        reward = batch.returns(trainer.world.discount).mean()
        assessed.append(Assessed(losses[-1], reward, policy))
        move = lagrangian.step(axes, axes @ surrogate.gradient[:count], losses)
        while surrogate.measure(policy.moved_to(policy.parameters + move))[1] > _DIVERGENCE:
            move /= 2
        policy = policy.moved_to(policy.parameters + move)
