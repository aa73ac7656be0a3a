import random

import pytest
from support.controllers import as_if_proved, awkward_readings, controller

from marvel_gen.program.dead_branches import without_dead_branches
from marvel_gen.program.interpreter import Interpreter
from marvel_gen.program.kernel import Comparison, walk


def comparisons(kernel):
    return sum(isinstance(node, Comparison) for node in walk(kernel.body))


@pytest.mark.parametrize(
    ("outer", "inner", "left"),
    [
        ("x < 1", "x >= 1", 1),
        ("x <= 1", "x >= 1", 2),
        ("x <= 0", "0 < x", 1),
        ("x < 1 and y > 1", "y > 0.5 or x == y", 2),
        ("not (x < 1 or y > 1)", "x > 0 and y > 0", 3),
        ("x < 1 or y > 1", "x > 3", 3),
        ("y > 2", "x > 3", 0),
        ("1 < 2", "y >= 0", 0),
    ],
)
def test_only_what_is_decided_goes(outer, inner, left):
    program = f"u = 0\nif {outer}:\n if {inner}:\n  u = 1"
    kernel = as_if_proved(controller(program, {"x": "", "y": "valid = [0, 2]"}))
    assert comparisons(without_dead_branches(kernel)) == left


@pytest.mark.parametrize("numbers", ["float32", "float64"])
def test_no_step_changes(numbers):
    rng = random.Random(0)

    def test(depth):
        if depth == 0 or rng.random() < 0.4:
            sides = rng.sample([rng.choice("xy"), rng.choice(["0", "0.1", "-1", "2"])], 2)
            return f" {rng.choice(['<', '<=', '>', '>=', '=='])} ".join(sides)
        a, b = test(depth - 1), test(depth - 1)
        return rng.choice([f"({a} and {b})", f"({a} or {b})", f"(not {a})"])

    def value(depth):
        if depth == 0:
            return str(rng.randrange(1000))
        return f"({value(depth - 1)} if {test(2)} else {value(depth - 1)})"

    for _ in range(12):
        problem = controller(f"u = {value(4)}", {"x": "", "y": "valid = [-1, 2]"})
        kernel = as_if_proved(problem, steps=None, numbers=numbers)
        whole, live = Interpreter(kernel), Interpreter(without_dead_branches(kernel))
        assert comparisons(live.kernel) < comparisons(kernel)
        edges = [c for c in awkward_readings(kernel, 600).ravel().tolist() if abs(c) < 3]
        for row in zip(edges, edges[7:], strict=False):
            assert live.step(row) == whole.step(row)
