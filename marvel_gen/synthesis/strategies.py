"""Optimisers that need no gradient. Each proposes points, and learns from their grades."""

import math
from collections.abc import Sequence

import numpy as np

from marvel_gen.dynamics.tape import Floats


class Evolution:
    """CMA-ES with active updates, as in Hansen's tutorial (arXiv 1604.00772), for ranks alone.

    The `cma` package takes longer to import than most repairs take.
    """

    def __init__(
        self, mean: Floats, spread: Floats, size: int, random: np.random.Generator
    ) -> None:
        self.origin, self.spread, self.random = mean, spread, random
        n = len(mean)
        self.mean, self.step_path, self.path = np.zeros((3, n))  # in units of `spread`
        self.step, self.covariance, self.factor, self.generation = 1.0, np.eye(n), np.eye(n), 0
        weights = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
        good, bad = np.maximum(weights, 0), np.maximum(-weights, 0)
        self.good = good / good.sum()
        self.mass = mass = float(1 / np.sum(self.good**2))
        self.path_rate = (4 + mass / n) / (n + 4 + 2 * mass / n)
        self.step_rate = (mass + 2) / (n + mass + 5)
        self.damping = 1 + 2 * max(0, math.sqrt((mass - 1) / (n + 1)) - 1) + self.step_rate
        self.rank_one = one = 2 / ((n + 1.3) ** 2 + mass)
        self.rank_many = many = min(0.9 - one, 2 * (mass - 1.75 + 1 / mass) / ((n + 2) ** 2 + mass))
        # The second bound keeps the covariance positive definite.
        self.bad = bad / bad.sum() * min(1 + one / many, (1 - one - many) / (n * many))
        self.usual_length = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))

    def ask(self) -> Floats:
        self.draws = self.random.standard_normal((len(self.good), len(self.mean)))
        moves = self.mean + self.step * self.draws @ self.factor.T
        return np.asarray(self.origin + self.spread * moves)

    def tell(self, best_first: Sequence[int]) -> None:
        draws, n = self.draws[list(best_first)], len(self.mean)
        moves = draws @ self.factor.T
        self.mean = self.mean + self.step * self.good @ moves
        self.generation += 1
        self.step_path = self._faded(self.step_path, self.step_rate, self.good @ draws)
        length = float(np.linalg.norm(self.step_path)) / self.usual_length
        warmed = math.sqrt(1 - (1 - self.step_rate) ** (2 * self.generation))
        steady = length / warmed < 1.4 + 2 / (n + 1)
        self.path = self._faded(self.path, self.path_rate, steady * self.good @ moves)
        weights = self.good - self.bad * n / np.sum(draws**2, axis=1)
        self.covariance *= 1 - self.rank_one - self.rank_many * (1 - self.bad.sum())
        self.covariance += self.rank_one * np.outer(self.path, self.path)
        self.covariance += self.rank_many * (moves.T * weights) @ moves
        self.covariance += 1e-12 * np.diag(np.diag(self.covariance))
        self.factor = np.linalg.cholesky(self.covariance).astype(np.float64)
        self.step *= math.exp(min(self.step_rate / self.damping * (length - 1), 1))

    def _faded(self, path: Floats, rate: float, move: Floats) -> Floats:
        return (1 - rate) * path + math.sqrt(rate * (2 - rate) * self.mass) * move


class RandomSearch:
    """The two-sided gradient estimate of Wang and Zhu (2022), section 2.3.

    As in Mania, Guy and Recht (2018), only the best directions count, and the step is divided by
    the spread of their losses. It is the size of the noise, so there is nothing else to set.
    """

    DIRECTIONS, KEPT = 8, 2

    def __init__(self, mean: Floats, spread: Floats, random: np.random.Generator) -> None:
        self.mean, self.spread, self.random = mean.copy(), spread, random

    def ask(self) -> Floats:
        self.noise = self.spread * self.random.standard_normal((self.DIRECTIONS, len(self.mean)))
        return np.concatenate([self.mean + self.noise, self.mean - self.noise])

    def tell(self, losses: Floats) -> None:
        pairs = losses.reshape(2, self.DIRECTIONS)
        kept = np.argsort(pairs.min(axis=0), kind="stable")[: self.KEPT]
        gradient = (pairs[0, kept] - pairs[1, kept]) @ self.noise[kept] / self.KEPT
        if spread := pairs[:, kept].std():
            self.mean = self.mean - gradient / (2 * spread)
