"""Optimisers that need no gradient. Each proposes points near 0, and learns from their grades."""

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
        self.mean, self.random, self.generation = mean.copy(), random, 0
        self.step, self.covariance = 1.0, np.diag(spread**2)
        self.axes, self.lengths = np.eye(n := len(mean)), spread.copy()
        self.step_path, self.path = np.zeros(n), np.zeros(n)
        weights = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
        good, bad = np.maximum(weights, 0), np.maximum(-weights, 0)
        self.good = good / good.sum()
        self.mass = mass = float(1 / np.sum(self.good**2))
        self.path_rate = (4 + mass / n) / (n + 4 + 2 * mass / n)
        self.step_rate = (mass + 2) / (n + mass + 5)
        self.damping = 1 + 2 * max(0, math.sqrt((mass - 1) / (n + 1)) - 1) + self.step_rate
        self.rank_one = 2 / ((n + 1.3) ** 2 + mass)
        many = 2 * (mass - 1.75 + 1 / mass) / ((n + 2) ** 2 + mass)
        self.rank_many = many = min(1 - self.rank_one, many)
        self.bad = (
            bad / bad.sum() * min(1 + self.rank_one / many, (1 - self.rank_one - many) / (n * many))
        )

    def ask(self) -> Floats:
        self.draws = self.random.standard_normal((len(self.good), len(self.mean)))
        return np.asarray(self.mean + self.step * (self.draws * self.lengths) @ self.axes.T)

    def tell(self, best_first: Sequence[int]) -> None:
        draws, n = self.draws[list(best_first)], len(self.mean)
        moves = (draws * self.lengths) @ self.axes.T
        move = self.good @ moves
        self.mean = self.mean + self.step * move
        self.generation += 1
        self.step_path = self._faded(
            self.step_path, self.step_rate, self.axes @ (self.good @ draws)
        )
        length = np.linalg.norm(self.step_path) / (
            math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))
        )
        warmed = math.sqrt(1 - (1 - self.step_rate) ** (2 * self.generation))
        self.path = self._faded(
            self.path, self.path_rate, move * (length / warmed < 1.4 + 2 / (n + 1))
        )
        weights = self.good - self.bad * n / np.sum(draws**2, axis=1)
        self.covariance *= 1 - self.rank_one - self.rank_many * (1 - self.bad.sum())
        self.covariance += self.rank_one * np.outer(self.path, self.path)
        self.covariance += self.rank_many * (moves.T * weights) @ moves
        self.step *= math.exp(min(self.step_rate / self.damping * (length - 1), 1))
        variances, self.axes = np.linalg.eigh(self.covariance)
        self.lengths = np.sqrt(np.maximum(variances, 1e-14 * variances.max()))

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
