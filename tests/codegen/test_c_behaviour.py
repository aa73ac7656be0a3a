"""Compiled, the emitted C is the interpreter."""

import pytest
from support.controllers import as_if_proved, controller, every_feature, random_controller, tree
from support.emitted_c import assert_equals_interpreter
from support.programs import needs

import marvel_gen
from marvel_gen.program.kernel import Status
from marvel_gen.program.lowering import choose_build, lower

pytestmark = needs("gcc")
RANGES = (-1.5, 2.25), (0, 2), (-3, 0), (0.125, 4), (-4, -0.125), (0, 0)


@pytest.mark.parametrize("numbers", ["float32", "float64"])
def test_every_feature_and_every_status(tmp_path, numbers):
    problem = every_feature()
    kernel = as_if_proved(problem, steps=3, numbers=numbers)
    assert assert_equals_interpreter(tmp_path, problem, kernel, rows=1200) == set(Status)


@pytest.mark.parametrize("name", ["oscillator", "heater", "pong", "acc", "quadrotor"])
def test_built_in_problems(tmp_path, name):
    problem = marvel_gen.load(name)
    assert_equals_interpreter(tmp_path, problem, as_if_proved(problem, steps=None))


@pytest.mark.parametrize("seed", range(16))
def test_random_programs(tmp_path, seed):
    problem, numbers = random_controller(seed), "float64" if seed % 5 == 0 else "float32"
    kernel = as_if_proved(problem, RANGES[seed % 6 :] + RANGES, numbers=numbers)
    assert_equals_interpreter(tmp_path, problem, kernel)


def test_a_kernel_with_no_proof_has_no_ranges_to_leave(tmp_path):
    problem = every_feature()
    seen = assert_equals_interpreter(tmp_path, problem, lower(problem, choose_build(problem)))
    assert seen == {Status.OK, Status.BAD_READING}


def test_a_tree(tmp_path):
    problem = tree(30)
    assert_equals_interpreter(tmp_path, problem, as_if_proved(problem), rows=1200)


def test_shorthands_with_their_memory(tmp_path):
    problem = controller("u = blend([pid([x], [1], [2], [0.1], [0.5]), y], [0.3, 0.7])")
    assert_equals_interpreter(tmp_path, problem, as_if_proved(problem))


def test_a_command_that_is_memory_too_is_stored_before_its_limits(tmp_path):
    limited = {"u": "limits = [-0.5, 0.5]", "y": ""}
    problem = controller("u += x\ny = -y", None, limited, "[controller.memory]\nu = 0")
    assert_equals_interpreter(tmp_path, problem, as_if_proved(problem))


def test_a_mask_wider_than_32_bits(tmp_path):
    problem = controller("u = x32", sensors={f"x{index}": "" for index in range(33)})
    assert_equals_interpreter(tmp_path, problem, as_if_proved(problem))


def test_constants_at_the_ends_of_the_format(tmp_path):
    problem = controller("u = min(x*3.4028234e38, y*1.1754944e-38) + 7.038531e-26*x + 1e16*y")
    assert_equals_interpreter(tmp_path, problem, as_if_proved(problem))
