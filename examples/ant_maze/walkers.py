"""The four walking primitives, as functions from the maze's observations to torques."""

from functools import partial

import numpy as np
from maze import SENSORS

DIRECTIONS = "up", "down", "left", "right"  # +x, -x, +y, -y


def load_walkers(path):
    with np.load(path) as arrays:
        layers = {name: [arrays[f"{name}_{i}"] for i in range(6)] for name in DIRECTIONS}
    return {name: partial(_torques, *layers[name]) for name in DIRECTIONS}


def _torques(w0, b0, w1, b1, w2, b2, observations):
    body = observations[:, len(SENSORS) :].astype(w0.dtype)
    # The network's other inputs are contact forces, which it was trained to see as zeros.
    hidden = np.maximum(body @ w0[:, : body.shape[1]].T + b0, 0)
    return np.tanh(np.maximum(hidden @ w1.T + b1, 0) @ w2.T + b2)
