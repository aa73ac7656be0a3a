"""Steps of a Gaussian policy that keep the KL divergence small (Schulman et al., 2015)."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.synthesis.learning.policies import Policy

_DAMPING = 1e-3
_MULTIPLIER_RATE = 0.05
_BACKTRACKS = 8
_LEAST_NOISE = 0.01


def fisher_of(slopes: Floats) -> Floats:
    """From the slopes of the mean, as [sample, command, parameter] in units of the noise."""
    flat = slopes.reshape(-1, slopes.shape[2])
    return np.asarray(flat.T @ flat / len(slopes))


def natural_step(gradient: Floats, fisher: Floats, divergence: float) -> Floats:
    """Equation 11. Programs have so few parameters that a direct solve beats iterating."""
    direction = np.linalg.solve(fisher + _DAMPING * np.eye(len(fisher)), gradient)
    return np.asarray(direction * math.sqrt(2 * divergence / max(gradient @ direction, 1e-300)))


class Multiplier:
    """The lambda of equation 9. Gradients count by direction, so no unit of reward matters."""

    def __init__(self) -> None:
        self.value = 1.0

    def combined(self, gain: Floats, danger: Floats, loss: float) -> Floats:
        """The gradient g, from the changes of reward and of loss across the trust region."""
        gain_size, danger_size = (float(np.linalg.norm(g)) + 1e-300 for g in (gain, danger))
        self.value += _MULTIPLIER_RATE * min(loss / danger_size, 4)
        # Where the loss is still zero, its slope is that of an edge that may be some way off.
        return gain / gain_size - (self.value if loss else 0.7) * danger / danger_size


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
        self.fisher = 2 * np.eye(len(self.gradient))
        self.fisher[:count, :count] = fisher_of(slopes)

    def moved(self, move: Floats) -> Policy:
        old, count = self.old, len(self.old.parameters)
        noise = np.maximum(old.noise * np.exp(move[count:]), _LEAST_NOISE)
        return replace(old, parameters=old.parameters + move[:count], noise=noise)

    def measure(self, new: Policy) -> tuple[float, float]:
        """The gain in the objective, and the mean KL divergence from `old`."""
        means, shrink = new.mean(self.samples.inputs), self.old.noise / new.noise
        draws = (self.samples.actions - means) / new.noise
        odds = np.sum(np.log(shrink) + (self.draws**2 - draws**2) / 2, axis=1)
        gain = np.mean(np.expm1(np.minimum(odds, 30)) * self.samples.advantages)
        apart = (shrink**2 - 1 + ((means - self.means) / new.noise) ** 2) / 2 - np.log(shrink)
        return float(gain), float(apart.sum(axis=1).mean())

    def step(self, divergence: float, structure: bool = False) -> Policy:
        """Equation 6, or with `structure` equation 7. It gives `old` if no step gains."""
        free, count = np.zeros(len(self.gradient), bool), len(self.old.parameters)
        free[count - len(self.old.parts.structure) : count] = True
        free, move = free == structure, np.zeros(len(free))
        move[free] = natural_step(self.gradient[free], self.fisher[free][:, free], divergence)
        for halvings in range(_BACKTRACKS):
            gain, apart = self.measure(new := self.moved(move / 2**halvings))
            if gain > 0 and apart <= divergence:
                return new
        return self.old
