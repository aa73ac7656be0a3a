"""Train a 5-32-3 network on toy Pong by policy gradient: python train_pong.py pong.onnx"""

import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper

import marvel_gen
from marvel_gen.synthesis.learning.worlds import ProblemWorld

MOVES = np.array([-1.0, 0.0, 1.0])
MIDDLE, SPREAD = np.array([15, 10, 0, 0, 15]), np.array([5, 10, 2, 2, 5])
RATE, RUNS, STEPS = 0.02, 128, 16


def forward(weights, inputs):
    first, first_bias, second, second_bias = weights
    hidden = np.tanh(inputs @ first + first_bias)
    return hidden, hidden @ second + second_bias


def play(world, weights, random):
    """Inputs, the gradient of each move's log chance by the logits, and what each move cost."""
    readings, steps = world.reset(RUNS, random), []
    for _ in range(STEPS):
        inputs = (readings - MIDDLE) / SPREAD
        logits = forward(weights, inputs)[1]
        moves = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
        chances = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        before, readings = readings, world.step(MOVES[moves, None])[0]
        steps.append((inputs, np.eye(3)[moves] - chances, gap(readings) - gap(before)))
    return map(np.concatenate, zip(*steps, strict=True))


def gap(readings):
    """The cost: how far the paddle is from under the ball."""
    return np.abs(readings[:, 0] - readings[:, 4])


def train(updates=200, seed=0):
    """REINFORCE with RMSprop. The result takes raw readings."""
    world, random = ProblemWorld(marvel_gen.load("pong")), np.random.default_rng(seed)
    weights = [random.normal(0, 0.3, (5, 32)), np.zeros(32), np.zeros((32, 3)), np.zeros(3)]
    squares = [0.0] * 4
    for update in range(updates):
        inputs, slopes, costs = play(world, weights, random)
        hidden = forward(weights, inputs)[0]
        outer = slopes * (costs.mean() - costs)[:, None] / len(costs)
        inner = outer @ weights[2].T * (1 - hidden**2)
        gradients = inputs.T @ inner, inner.sum(axis=0), hidden.T @ outer, outer.sum(axis=0)
        for layer, gradient in enumerate(gradients):
            squares[layer] += (np.mean(gradient**2) - squares[layer]) / min(update + 1, 20)
            weights[layer] += RATE * gradient / (np.sqrt(squares[layer]) + 1e-12)
    first, first_bias, *rest = weights
    return [first / SPREAD[:, None], first_bias - (MIDDLE / SPREAD) @ first, *rest]


def save(weights, path, batch="batch"):
    nodes = [
        helper.make_node("Gemm", ["readings", "w0", "w1"], ["sums"]),
        helper.make_node("Tanh", ["sums"], ["hidden"]),
        helper.make_node("Gemm", ["hidden", "w2", "w3"], ["scores"]),
    ]
    graph = helper.make_graph(
        nodes,
        "policy",
        [helper.make_tensor_value_info("readings", onnx.TensorProto.FLOAT, [batch, 5])],
        [helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, [batch, 3])],
        [numpy_helper.from_array(np.float32(w), f"w{i}") for i, w in enumerate(weights)],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


if __name__ == "__main__":
    save(train(), sys.argv[1])
