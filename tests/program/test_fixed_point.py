"""A fixed-point Kernel follows the law that was written."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from support.controllers import as_if_proved, controller

from marvel_gen.errors import InputError
from marvel_gen.program import sigmoid
from marvel_gen.program.counts import FIXED, LARGEST, Scaling
from marvel_gen.program.interpreter import Interpreter, operate
from marvel_gen.program.kernel import Assign, Opcode, Operation, Reading, Status
from marvel_gen.simulation.reference import BatchKernel

MEMORY = "[controller.memory]\nm = 0"


class Running:
    """An interpreter that takes and gives real values."""

    def __init__(self, problem, ranges=((-1.5, 2.25),)):
        self.kernel = as_if_proved(problem, ranges, steps=None, numbers="fixed")
        self.interpreter = Interpreter(self.kernel)

    def __call__(self, x, y=0):
        given = zip(self.kernel.inputs, (x, y), strict=True)
        _, commands = self.interpreter.step([round(i.scaling.count(Fraction(v))) for i, v in given])
        return float(self.kernel.commands[0].scaling.real(commands[0]))


@pytest.mark.parametrize(
    ("program", "ranges", "branches"),
    [
        ("u = 47.90958*x - 0.01688748*y + 8.234628", [(-1, 1), (-3000, 3000)], "hard"),
        ("u = 35.7*(x - y)", [(1195, 1205)], "hard"),
        ("u = pid([x], [0.3], [2.1], [0.13], [7.7])", [(-1, 1)], "hard"),
        ("m = 0.97*m + 0.03*x\nu = m", [(-1, 1)], "hard"),
        ("u = x*abs(x) - 0.3*y^3", [(-2, 2)], "hard"),
        ("u = 3.3*x/y", [(-1, 2), (9, 15)], "hard"),
        ("u = x/y", [(-1, 2), (-15, -9)], "hard"),
        ("u = 1/x if abs(x) > 0.2 else 0", [(-1, 1)], "hard"),
        ("u = 0.7*clip(1.3*x, -0.4, y) + min(y, 1e30)", [(-1, 1)], "hard"),
        ("u = 3*x - 1 if 5*x >= y else 0.1*y", [(-1, 1)], "smooth"),
    ],
)
def test_commands_are_within_a_thousandth_of_their_range(program, ranges, branches):
    problem = controller(program, tables=MEMORY, branches=branches)
    fixed = Running(problem, ranges)
    doubles = Interpreter(as_if_proved(problem, numbers="float64"))
    readings = np.random.default_rng(1).uniform(*np.transpose(ranges), (200, 2)).tolist()
    expected = np.array([doubles.step(row)[1][0] for row in readings])
    assert abs([fixed(*row) for row in readings] - expected).max() < np.ptp(expected) / 1000


def test_a_slow_filter_keeps_its_gain():
    law = Running(controller("m = 0.999*m + 0.001*x\nu = m", tables="[controller.memory]\nm = 'x'"))
    law(0)
    assert [law(1) for _ in range(3000)][-1] == pytest.approx(1 - 0.999**3000, abs=3e-4)


def test_a_timer_is_exact():
    law = Running(controller("m += period\nu = 1 if m >= 7.3 else 0", tables=MEMORY))
    assert [law(0) for _ in range(731)].index(1) == 729


def test_an_integrator_at_full_error_saturates_and_comes_back():
    law = Running(controller("m += 0.31*x\nu = 0.01*m", tables=MEMORY))
    rising = [law(16000) for _ in range(200)]
    assert rising == sorted(rising)
    assert rising[-2] == rising[-1] > law(-1) > 0


def test_a_clip_is_kept_though_no_sample_reaches_it():
    law = Running(controller("m = clip(m + 0.01*x, -9, 9)\nu = m", tables=MEMORY))
    assert [law(2) for _ in range(500)][-1] == 9


@pytest.mark.parametrize("guard", ["abs(x) > 100", "0.3*x + 0.1*y > 30", "x > 100"])
def test_a_guard_far_beyond_the_samples_still_trips(guard):
    law = Running(controller(f"u = 0 if {guard} else 1"))
    assert (law(99.9), law(100.1)) == (1, 0)


def test_a_threshold_falls_between_the_right_counts():
    sensors = {"x": "scale = 0.1, offset = -1", "y": ""}
    for relation, expected in {"<=": [1, 1, 0], "<": [1, 0, 0], "==": [0, 1, 0]}.items():
        law = Running(controller(f"u = 1 if x {relation} 0.3 else 0", sensors))
        assert [law(x) for x in (0.2, 0.3, 0.4)] == expected
    between = Running(controller("u = 1 if x <= 0.38 else 0", sensors))
    assert (between(0.3), between(0.4)) == (1, 0)
    assert Running(controller("u = 1 if x == 0.38 else 0", sensors))(0.4) == 0


def test_counts_are_the_files_or_the_default_whatever_the_law():
    sensors = {"x": "scale = 0.005, offset = -10.24, valid = [-10.24, 10.235]", "y": ""}
    pwm = {"u": "scale = 0.024, offset = -12, limits = [-12, 11.99], fallback = 0"}
    for gain in 0.001, 2.4, 900:
        kernel = Running(controller(f"u = {gain}*x + y", sensors, pwm)).kernel
        assert [given.valid for given in kernel.inputs] == [(0, 4095), (-LARGEST, LARGEST)]
        assert kernel.inputs[1].scaling == Scaling(Fraction(1, 65536), 0)
        assert (kernel.commands[0].limits, kernel.commands[0].fallback) == ((0, 999), 500)
        assert Interpreter(kernel).step([2048, 65536 * 6 // 5])[1] == [550]
        assert Interpreter(kernel).step([4096, 0]) == (Status.BAD_READING, [500])


def test_listed_values_are_their_nearest_counts():
    listed = {"u": "values = [0.1, 0.7, -33.3], fallback = 0.1"}
    program = "m = 0.1 if x > 0 else (0.7 if y > 0 else -33.3)\nu = m"
    law = Running(controller(program, None, listed, "[controller.memory]\nm = 0.1"))
    found = [law(*row) * 65536 for row in ((1, 0), (0, 1), (0, 0))]
    assert found == [round(value * 65536) for value in (0.1, 0.7, -33.3)]


def test_a_command_that_is_memory_adds_steps_finer_than_its_counts():
    pwm = {"u": "scale = 1, limits = [-9, 9]"}
    problem = controller("u += 0.01*x", None, pwm, "[controller.memory]\nu = 0")
    law = Running(problem)
    assert [law(1) for _ in range(1000)][::100] == list(range(10))


@pytest.mark.parametrize(
    ("actuator", "ranges", "message"),
    [
        ("", [(0, 101_325)], "sensors.x: `x` reaches .* needs 34 bits.*`scale` of 0.000488"),
        ("limits = [0, 40000]", [(0, 1)], "actuators.u: `u` reaches 4e.04, which needs 33 bits"),
        ("limits = [0.2, 0.3], scale = 1", [(0, 1)], "no count lies within the limits"),
        ("values = [0.25], fallback = 0.25, scale = 1", [(0, 1)], "no count stands for .* 0.25"),
    ],
)
def test_a_word_that_is_too_short_names_its_signal(actuator, ranges, message):
    with pytest.raises(InputError, match=message):
        Running(controller("u = 0.25", actuators={"u": actuator}), ranges)


def test_the_sigmoid_keeps_its_bound_for_every_argument():
    """Numpy runs the routine's own statements on every argument up to well past its saturation."""
    kernel = as_if_proved(controller("u = x", {"x": ""}), numbers="fixed")
    body = (Assign("u", Operation(Opcode.SIGMOID, (Reading("x"),))),)
    x = np.append(np.arange(-200_000.0, 200_000), [-LARGEST, LARGEST])
    batch = BatchKernel(replace(kernel, body=body))
    batch.reset(len(x))
    found = batch.step(np.arange(len(x)), x[None]).commands[0]
    assert [operate(Opcode.SIGMOID, [a], FIXED) for a in x[::997]] == found[::997].tolist()
    true = 0.5 + 0.5 * np.tanh(x / sigmoid.ARGUMENT_COUNTS / 2)
    assert abs(found / sigmoid.WHOLE - true).max() < FIXED.sigmoid_error - 1e-9
