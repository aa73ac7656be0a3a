"""Steps of a Gaussian policy that keep the KL divergence small (Schulman et al., 2015)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.synthesis.learning.policies import Policy

_DAMPING = 1e-3
_SATURATION = 0.05  # more damping, or chance drives a sigmoid or a softmax out to where it is flat
_MULTIPLIER_RATE = 0.05
_CAUTION = 0.7  # the multiplier while the loss is zero, but a probe meets some
_BACKTRACKS = 8
_LEAST_NOISE = 0.01


def fisher_of(slopes: Floats) -> Floats:
    """From the slopes of the mean, as [sample, command, parameter] in units of the noise."""
    flat = slopes.reshape(-1, slopes.shape[2])
    return np.asarray(flat.T @ flat / len(slopes))


def region_axes(fisher: Floats, divergence: float) -> Floats:
    """Rows that reach from the middle of the trust region to its edge, along each of its axes.

    Programs have so few parameters that factoring the matrix beats conjugate gradients.
    """
    curvatures, axes = np.linalg.eigh(fisher)
    return np.asarray((axes * np.sqrt(2 * divergence / (curvatures.clip(0) + _DAMPING))).T)


def natural_step(axes: Floats, gains: Floats) -> Floats:
    """Equation 11, given what the objective gains along each axis of the trust region."""
    return _direction(gains) @ axes


def both_ways(axes: Floats) -> Floats:
    """Each axis, then each reversed, then no move at all."""
    return np.vstack([axes, -axes, 0 * axes[:1]])


def _direction(vector: Floats) -> Floats:
    return vector / (float(np.linalg.norm(vector)) or 1.0)


class Lagrangian:
    """Equation 9. Gradients count by their direction, so the units of reward and loss do not."""

    def __init__(self) -> None:
        self.multiplier = 1.0

    def step(self, axes: Floats, gains: Floats, losses: Floats) -> Floats:
        """`losses` are the safety losses after the moves of `both_ways`."""
        dangers, weight = (losses[: len(axes)] - losses[len(axes) : -1]) / 2, _CAUTION
        if losses[-1]:
            steps_away = losses[-1] / max(float(np.linalg.norm(dangers)), losses[-1] / 4)
            weight = self.multiplier = self.multiplier + _MULTIPLIER_RATE * steps_away
        return natural_step(axes, _direction(gains) - weight * _direction(dangers))


class Samples(NamedTuple):
    inputs: Floats
    actions: Floats
    advantages: Floats


class Surrogate:
    """Equation 5 around `old`. A move changes the parameters, then the logarithms of the noise."""

    def __init__(self, old: Policy, samples: Samples) -> None:
        self.old, self.samples, self.means = old, samples, old.mean(samples.inputs)
        self.draws = (samples.actions - self.means) / old.noise
        slopes, count = old.jacobian(samples.inputs) / old.noise[:, None], len(old.parameters)
        scores = np.hstack([np.einsum("sc,scp->sp", self.draws, slopes), self.draws**2 - 1])
        self.gradient = samples.advantages @ scores / len(scores)
        self.fisher = 2 * np.eye(len(self.gradient))  # as it is for a logarithm of the noise
        self.fisher[:count, :count] = fisher_of(slopes)

    def moved(self, move: Floats) -> Policy:
        old, count = self.old, len(self.old.parameters)
        noise = np.maximum(old.noise * np.exp(move[count:]), _LEAST_NOISE)
        return replace(old, parameters=old.parameters + move[:count], noise=noise)

    def measure(self, new: Policy) -> tuple[float, float]:
        """The gain in the objective, and the mean KL divergence from `old`."""
        means, shrink = new.mean(self.samples.inputs), self.old.noise / new.noise
        draws = (self.samples.actions - means) / new.noise
        log_ratio = np.sum(np.log(shrink) + (self.draws**2 - draws**2) / 2, axis=1)
        gain = np.mean(np.expm1(np.minimum(log_ratio, 30)) * self.samples.advantages)
        apart = (shrink**2 - 1 + ((means - self.means) / new.noise) ** 2) / 2 - np.log(shrink)
        return float(gain), float(apart.sum(axis=1).mean())

    def step(self, divergence: float, structure: bool = False) -> Policy:
        """Equation 6, or with `structure` equation 7. It gives `old` if no step gains."""
        move, count = np.zeros(len(self.gradient)), len(self.old.parameters)
        structural = np.zeros(len(move), bool)
        structural[count - len(self.old.parts.structure) : count] = True
        free = structural if structure else ~structural
        fisher = self.fisher[free][:, free] + _SATURATION * np.eye(free.sum())
        axes = region_axes(fisher, divergence)
        move[free] = natural_step(axes, axes @ self.gradient[free])
        for halvings in range(_BACKTRACKS):
            new = self.moved(move / 2**halvings)
            gain, apart = self.measure(new)
            if gain > 0 and apart <= divergence:
                return new
        return self.old
