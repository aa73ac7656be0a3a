import numpy as np
import pytest
from support.simulation import TANK, loop, traced

import marvel_gen
from hil_sim.runner import Bench
from marvel_gen.program.interpreter import Interpreter
from marvel_gen.simulation.reference import BatchKernel
from marvel_gen.simulation.translation import system_of


def fixed_kernel(problem, **build):
    return marvel_gen.verify(problem, numbers="fixed", **build).kernel


@pytest.mark.parametrize("branches", ["hard", "smooth"])
def test_the_batch_is_the_defining_interpreter(branches):
    kernel = fixed_kernel(marvel_gen.loads(TANK), branches=branches)
    generator, batch = np.random.default_rng(0), BatchKernel(kernel)
    batch.reset(20)
    interpreters = [Interpreter(kernel) for _ in range(20)]
    for _ in range(15):
        readings = generator.integers(-(2**31), 2**31, (1, 20)) >> generator.integers(0, 20, 20)
        answer = batch.step(np.arange(20), readings.astype(float))
        expected = [i.step([int(r)]) for i, r in zip(interpreters, readings[0], strict=True)]
        assert list(zip(answer.statuses, answer.commands.T.tolist(), strict=True)) == expected


def test_the_code_sees_counts_and_the_plant_and_the_spec_see_real_values():
    hardware = """memory.last = 0
[sensors]
y = { value = "x", scale = 0.25, offset = -1 }
[actuators]
u = { scale = 0.5, offset = 3 }
"""
    problem = loop('update.x = "u"', 'final = "last == 2"', "last = y\nu = y", hardware, 2, "2.1")
    kernel = fixed_kernel(problem)
    outcome, trace = traced(problem, bench=Bench(system_of(problem, kernel), BatchKernel(kernel)))
    assert (trace["in.y"][0], trace["out.u"][0], trace["x"][1]) == (12, -2, 2)
    assert outcome.passed
