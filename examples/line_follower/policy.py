"""A 2-16-1 network that steers the vehicle. `python policy.py` trains it; `act` is the oracle."""

from pathlib import Path

import numpy as np

WEIGHTS = Path(__file__).with_name("weights.npy")
HIDDEN = 16


def network(weights, readings):
    """From [..., weight] and [..., run, sensor] to [..., run, command]."""
    layers = weights.reshape(*weights.shape[:-1], HIDDEN, 3)
    return 0.5 * np.tanh(np.tanh(readings @ layers[..., :2].mT) @ layers[..., 2:])


def act(readings):
    return network(np.load(WEIGHTS), readings)


def reward(candidates, starts):
    """Of each candidate over 6 s, in a rough model of its own: the proof does not rely on it."""
    offset, heading = np.repeat(starts[:, None], len(candidates), axis=1)
    wheel = total = 0
    for _ in range(60):
        steer = network(candidates, np.stack([offset, heading], axis=-1))[..., 0]
        wheel += 0.5 * (steer - wheel)
        heading += 0.1 * np.tan(wheel) / 0.8
        offset += 0.1 * np.sin(heading)
        total -= offset**2 + heading**2 + steer**2
    return total.mean(axis=-1)


def train(seed=0):
    """The cross-entropy method."""
    random, mean, spread = np.random.default_rng(seed), np.zeros(3 * HIDDEN), 1
    for _ in range(40):
        candidates = random.normal(mean, spread, (100, 3 * HIDDEN))
        starts = random.uniform(-1, 1, (2, 16)) * [[1], [0.2]]
        best = candidates[reward(candidates, starts).argsort()[-15:]]
        mean, spread = best.mean(axis=0), best.std(axis=0) + 0.01
    return mean


if __name__ == "__main__":
    np.save(WEIGHTS, train())
