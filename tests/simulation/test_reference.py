import math

import numpy as np
import pytest
from support import problems
from support.simulation import TANK, loop

import marvel_gen
from marvel_gen.dynamics.scaling import build_kernel
from marvel_gen.program.interpreter import Interpreter
from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.simulation.coverage import coverage
from marvel_gen.simulation.reference import BatchKernel
from marvel_gen.simulation.wire import representable

AWKWARD = loop(
    'update.x = "x"',
    program="""
if not (x > 1 or x == -1) and y != 0:
    last = min(abs(x), -y)/y
elif x*y <= 2:
    last = max(last, x)
u = clip(last, -x, 5) + (x if y < 0 else -0.0)
""",
    more="""memory.last = "x"
[sensors]
x = { valid = [-100, 100] }
y = "x"
[actuators]
u = { limits = [-3, 3], fallback = "hold" }
""",
)
PROBLEMS = [AWKWARD, marvel_gen.loads(TANK), *map(marvel_gen.load, ["quadrotor", "pong", "heater"])]
SPECIAL = [0.0, -0.0, 1, -1, 2, 60.5, 1e-45, 3e38, math.inf, math.nan]


@pytest.mark.parametrize("numbers", ["float32", "float64"])
@pytest.mark.parametrize("problem", PROBLEMS, ids=range(len(PROBLEMS)))
def test_it_is_the_defining_interpreter_bit_for_bit(problem, numbers):
    kernel = lower(problem, choose_build(problem, numbers=numbers))
    kernel = kernel.covering([(-2.0, 2.0)] * len(kernel.inputs), 5)
    generator, batch = np.random.default_rng(0), BatchKernel(kernel)
    batch.reset(12)
    interpreters = [Interpreter(kernel) for _ in range(12)]
    for _ in range(25):
        lanes = np.flatnonzero(generator.random(12) < 0.8)
        shape = len(kernel.inputs), len(lanes)
        special = generator.random(shape) < 0.6 / shape[0]
        readings = np.where(special, generator.choice(SPECIAL, shape), generator.normal(size=shape))
        answer = batch.step(lanes, readings := representable(kernel, readings))
        for column, lane in enumerate(lanes):
            status, commands = interpreters[lane].step(readings[:, column].tolist())
            assert answer.statuses[column] == status
            assert repr(answer.commands[:, column].tolist()) == repr(commands)


@pytest.mark.parametrize(
    ("branches", "missed"), [("hard", "depth > 5"), ("smooth", "depth - 5 >= 0")]
)
def test_coverage_names_the_arm_that_never_ran(branches, missed):
    problem = marvel_gen.loads(TANK)
    batch = BatchKernel(kernel := lower(problem, choose_build(problem, branches=branches)))
    batch.reset(2)
    batch.step(np.arange(2), np.array([[1, math.inf]]))
    assert coverage(kernel, batch.arms).missed == (f"`{missed}` was never true",)
    batch.step(np.arange(2), np.array([[1.0, 6.0]]))
    assert coverage(kernel, batch.arms).taken == 2


@pytest.mark.parametrize("numbers", ["float32", "fixed"])
def test_coverage_leaves_out_the_branch_that_sets_first_values(numbers):
    given = problems.problem(
        "x < 2", {"x": [0, 1]}, "u = -x - first", ode={"x": "u"}, memory={"first": "x"}
    )
    kernel = build_kernel(given, choose_build(given, numbers=numbers))
    assert coverage(kernel, BatchKernel(kernel).arms).arms == 0
