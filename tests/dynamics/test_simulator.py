import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import marvel_gen
from marvel_gen.dynamics.margins import margins
from marvel_gen.dynamics.scaling import build_kernel
from marvel_gen.dynamics.simulator import Simulator, driven
from marvel_gen.dynamics.stepping import Accuracy, Fate
from marvel_gen.program.interpreter import Interpreter
from marvel_gen.program.kernel import Status
from marvel_gen.program.lowering import choose_build, lower

AWKWARD = """
[plant]
period = 1
inputs = ["u", "v"]
[plant.update]
x = "w"
y = "z"
[plant.disturbances]
w = [-3, 3]
z = [-1, 1]
[sensors]
x = { valid = [-2.5, 3] }
y = { resolution = 0.5 }
[actuators]
u = { limits = [-2, 2], fallback = "hold" }
v = { fallback = 0.3 }
[spec]
steps = 1
safe = "x <= 9"
[spec.initial]
x = 0
y = 1
[controller]
program = '''
u = 0.9*u + pid([x], [0.1], [1.3], [0.2], [0.7], window=2)
if x > y:
    v = x/y - abs(u)
else:
    v = clip(x*y, -0.4, 0.1) + min(x, y)^2
'''
[controller.memory]
u = 0.1
"""


def simulator_of(problem, **build):
    return Simulator(problem, lower(problem, choose_build(problem, **build)))


def sampled(simulator, runs, steps):
    space = simulator.space(steps, cycle=steps)
    return space.scenarios(space.samples(runs, np.random.default_rng(0)))


def loop_of(plant, initial, program="u = 0", period=0.5):
    return simulator_of(
        marvel_gen.loads(
            f"[plant]\nperiod = {period}\ninputs = ['u']\n{plant}\n[spec]\nsteps = 10\n"
            f"safe = 'x <= 9'\n[spec.initial]\n{initial}\n[controller]\nprogram = '{program}'"
        )
    )


@pytest.mark.parametrize("numbers", ["float32", "float64"])
@pytest.mark.parametrize("branches", ["hard", "smooth"])
@pytest.mark.parametrize("name", ["awkward", "motor_current", "quadrotor"])
def test_commands_have_the_interpreters_bits(name, branches, numbers):
    problem = marvel_gen.loads(AWKWARD) if name == "awkward" else marvel_gen.load(name)
    simulator = simulator_of(problem, numbers=numbers, branches=branches)
    log = simulator.start(sampled(simulator, 12, 15)).advance(15, keep_rows=True)
    readings = log.rows[:, :, list(simulator.loop.readings.values())].tolist()
    commands = log.rows[:, :, list(simulator.loop.commands.values())].tolist()
    for run in zip(readings, commands, log.bad_reading, strict=True):
        interpreter = Interpreter(simulator.kernel)
        for given, simulated, bad in zip(*run, strict=True):
            if not math.isnan(bad):
                status, expected = interpreter.step(given)
                assert (simulated, bad) == (expected, status == Status.BAD_READING)
    assert np.isfinite(log.bad_reading).mean() > 0.8
    assert (log.bad_reading == 1).any() == (name == "awkward")


@pytest.mark.parametrize("stiffness", [1, 1e3, 1e7])
def test_a_stiff_plant_is_integrated_accurately_in_few_steps(stiffness):
    plant = f"[plant.ode]\nx = '-y^3 + cos(t)'\ny = '{stiffness}*(x - y)'"
    simulator = loop_of(plant, "x = 1\ny = 0")
    runs = simulator.start(sampled(simulator, 1, 10), accuracy=Accuracy(tolerance=1e-8))
    runs.advance(10)

    def slope(t, state):
        return [-(state[1] ** 3) + math.cos(t), stiffness * (state[0] - state[1])]

    exact = solve_ivp(slope, (0, 5), [1, 0], "Radau", rtol=1e-10, atol=1e-12).y[:, -1]
    assert runs.fates[0] == Fate.RUNNING
    assert runs.values(simulator.loop.states.values())[0] == pytest.approx(exact, abs=1e-6)


def test_latency_and_disturbances_act_within_a_period():
    plant = "latency = [0.1, 0.1]\n[plant.ode]\nx = 'u'\ny = 'w'\n[plant.disturbances]\nw = [0, 1]"
    simulator = loop_of(plant, "x = 0\ny = 0", "u = 1")
    scenarios = sampled(simulator, 1, 2)
    scenarios.every[0, 0], scenarios.levels[0, 0] = 0.375, [1, 0]
    runs = simulator.start(scenarios)
    runs.advance(1)
    assert runs.values(simulator.loop.states.values())[0] == pytest.approx([0.4, 0.5 * 0.625])


@pytest.mark.parametrize("name", ["oscillator", "motor_current", "heater"])
def test_fixed_point_commands_are_the_interpreters(name):
    problem = marvel_gen.load(name)
    kernel = build_kernel(problem, choose_build(problem, numbers="fixed"))
    simulator, interpreter = Simulator(problem, kernel), Interpreter(kernel)
    log = simulator.start(sampled(simulator, 1, 100)).advance(100, keep_rows=True)
    for rows in log.rows[0]:
        status, expected = interpreter.step(rows[list(simulator.loop.readings.values())].tolist())
        real = [float(c.scaling.real(n)) for c, n in zip(kernel.commands, expected, strict=True)]
        assert (status, rows[list(simulator.loop.commands.values())].tolist()) == (0, real)


def test_a_fast_disturbance_does_not_use_up_the_integrators_effort():
    simulator = loop_of("[plant.ode]\nx = 'w - x'\n[plant.disturbances]\nw = [0, 1]", "x = 0")
    scenarios = sampled(simulator, 1, 2)
    scenarios.every[0, 0] = 1 / 32
    runs = simulator.start(scenarios, accuracy=Accuracy(effort=1.0))
    runs.advance(200)
    assert runs.fates[0] == Fate.RUNNING


def test_each_table_of_constants_meets_each_scenario():
    simulator = loop_of("[plant.update]\nx = 'u'", "x = [1, 2]", "u = 3*x")
    [(slot, _)] = simulator.loop.kernel_slots
    tables = np.tile(simulator.constants, (2, 1))
    tables[1, slot] = -1
    scenarios = simulator.space(1).scenarios(np.array([[0.0], [1.0]]))
    runs = simulator.start(scenarios, tables)
    runs.advance(1)
    assert runs.values(simulator.loop.states.values()).ravel().tolist() == [3, 6, -1, -2]


def test_commands_from_outside_give_the_closed_loops_run():
    closed = simulator_of(marvel_gen.load("motor_current"))
    scenarios = sampled(closed, 5, 20)
    log = closed.start(scenarios).advance(20, keep_rows=True)
    opened = Simulator(closed.problem, driven(closed.kernel))
    runs = opened.start(sampled(opened, 5, 20))
    for rows, during in zip(log.rows.swapaxes(0, 1), log.during.swapaxes(0, 1), strict=True):
        readings = rows[:, list(closed.loop.readings.values())]
        assert (runs.values(opened.loop.readings.values()) == readings).all()
        stepped = runs.step(rows[:, list(closed.loop.commands.values())])
        assert (stepped.during[:, 0] == during).all()


def test_a_recurring_goal_has_the_margin_of_its_worst_stretch():
    problem = marvel_gen.load("tora_forever")
    simulator = simulator_of(problem)
    log = simulator.start(sampled(simulator, 6, 50)).advance(50)
    stretches = np.lib.stride_tricks.sliding_window_view(log.goal[:, :, 0], 16, axis=1)
    assert (margins(problem.spec, log).goal == stretches.max(axis=2).min(axis=1)).all()
