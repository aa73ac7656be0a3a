"""What the problem file's keys mean, on loops that can be worked out by hand."""

import math

import numpy as np
import pytest
from support.simulation import bench_of, loop, traced

from hil_sim.faults import Fault, fault_of
from hil_sim.findings import Kind
from hil_sim.scripted import Script, Signal


def failure(problem, runs=1, **plan):
    return traced(problem, runs, **plan)[0].covered.first.get(Kind.SPEC)


def test_a_slow_late_sensor_shows_its_first_measurement_until_the_next_arrives():
    sensor = '[sensors]\ny = { value = "x", delay = 2, every = 3 }'
    _, trace = traced(loop('update.x = "x + 1"', more=sensor, steps=9, start="10"))
    assert trace["in.y"][:-1].tolist() == [10, 10, 10, 10, 10, 13, 13, 13, 16]


def test_a_command_is_rounded_and_late_and_a_sensor_sees_the_input_before_its_sample():
    hardware = '[sensors]\ny = "u"\n[actuators]\nu = { delay = 2, resolution = 0.5, initial = 7 }'
    _, trace = traced(loop('update.x = "x + u"', program="u = 1.3", more=hardware, steps=4))
    assert trace["x"].tolist() == [0, 7, 14, 15.5, 17]
    assert trace["in.y"][:-1].tolist() == [7, 7, 7, 1.5]


def test_noise_fills_its_bound_and_comes_before_the_resolution():
    sensor = '[sensors]\ny = { value = "x", noise = 0.3, resolution = 0.25 }'
    _, trace = traced(loop('update.x = "x"', more=sensor, start="1"), 50)
    assert set(trace["in.y"][trace["step"] < 6]) == {0.75, 1, 1.25}


def test_latency_keeps_the_old_input_for_a_time_that_varies():
    _, trace = traced(loop('ode.x = "u"\nlatency = [0.2, 0.5]', program="u = 1", steps=1), 60)
    ends = trace["x"][trace["step"] == 1]
    assert (ends.min(), ends.max()) == pytest.approx((0.5, 0.8))
    assert len(set(ends)) > 10


def test_every_corner_is_visited_and_initial_states_follow_the_parameters():
    plant = 'update.x = "x"\nparameters = { a = [1, 2], fixed = 5, b = [3, 4] }'
    _, trace = traced(loop(plant, start='["a", "a + 1"]'), 16)
    first = (trace["step"] == 0) & (trace["run"] % 2 == 1)
    corners = set(
        zip(
            trace["x"][first] - trace["a"][first], trace["a"][first], trace["b"][first], strict=True
        )
    )
    assert corners == {(x, a, b) for x in (0, 1) for a in (1, 2) for b in (3, 4)}


def test_a_parameter_jumps_as_soon_as_it_may_and_never_sooner():
    plant = 'update.x = "r"\nparameters.r = { range = [0, 1], hold = 3 }'
    _, trace = traced(loop(plant, steps=30), 40)
    values = trace["r"].reshape(40, 31)
    gaps = [np.diff([0, *1 + np.flatnonzero(np.diff(run))]) for run in values]
    assert np.concatenate(gaps).min() == 3


@pytest.mark.parametrize(("settled", "holds"), [(0.47, True), (0.45, False)])
def test_since_counts_from_the_last_jump(settled, holds):
    """After a jump of 1 the error is exp(-10 t), which is 0.01 at t = 0.4605."""
    plant = 'ode.x = "10*(r - x)"\nparameters.r = { range = [0, 1], hold = 2.3 }'
    spec = f'safe = "t < 2 or since(r) < {settled} or abs(x - r) <= 0.01"'
    assert (failure(loop(plant, spec, steps=10), 40) is None) == holds


def test_a_disturbance_that_resonates_faster_than_the_samples_is_found():
    """Held over whole periods, it could take x no further than 0.06."""
    plant = 'ode = { x = "v", v = "-(2*pi)^2*x + d" }\ndisturbances.d = [-1, 1]'
    assert failure(loop(plant, 'safe = "abs(x) < 0.2"\ninitial.v = 0', steps=8), 100)


def test_a_spec_that_fails_only_between_samples_is_caught():
    found = failure(loop('ode.x = "pi*cos(pi*t)"', 'safe.top = "x <= 0.999"'))
    assert (found.step, found.time) == (0, pytest.approx(0.5, abs=0.02))
    assert "`safe.top` fails by" in found.what


@pytest.mark.parametrize(
    ("spec", "step"),
    [
        ('safe = "x <= 6"', None),
        ('safe = "x < 6"', 6),
        ('safe = "not x >= 6"', 6),
        ('safe = "x != 2"', 2),
        ('safe = "x < 3 or sqrt(x - 3) < 9"', None),
        ('safe = "sqrt(2 - x) >= 0"', 3),
        ('safe = "x == step and x == t"', None),
        ('safe = "x < 4"\ngoal = "x >= 3"', None),
        ('safe = "x < 3"\ngoal = "x >= 3"', 3),
        ('goal = "x <= 0"', 6),
        ('goal = "x >= 6"', None),
        ('final = "x < 6"', 6),
        ('safe = "count == x + 1 or step == 6"\nfinal = "count == 6 and u == 6"', None),
    ],
)
def test_when_the_spec_is_checked(spec, step):
    program, memory = "count += 1\nu = count", "memory.count = 0"
    found = failure(loop('update.x = "x + 1"', spec, program, memory))
    assert (found and found.step) == step


@pytest.mark.parametrize(("steps", "step"), [(4, None), (3, 3)])
def test_a_goal_for_ever_must_recur(steps, step):
    spec = 'goal = "x == 0"\nforever = true'
    problem = loop('update.x = "0 if x == 3 else x + 1"', spec, steps=steps)
    outcome, _ = traced(problem, steps=20)
    found = outcome.covered.first.get(Kind.SPEC)
    assert (found and found.step, outcome.covered.steps) == (step, step or 20)


def test_lets_see_each_other_and_decimals_are_exact():
    plant = (
        'let = { a = "0.1 + 0.2", b = "a*x^3" }\nupdate.x = "b + (1 if 0.1 + 0.2 == 0.3 else 0)"'
    )
    assert traced(loop(plant, start="2", steps=1))[1]["x"][1] == pytest.approx(3.4)


def test_an_escaping_solution_fails():
    assert "no longer finite" in failure(loop('ode.x = "x^2"', 'final = "x > 0"', start="2")).what


def test_worst_case_runs_find_what_sampling_misses():
    plant = 'update.x = "1 - abs(a - 0.3) - abs(b - 0.6)"\nparameters = { a = [0, 1], b = [0, 1] }'
    problem = loop(plant, 'safe = "x < 0.999"', steps=1)
    assert not failure(problem, 2300)
    assert failure(problem, 300, worst_case=2000)


def test_a_run_is_the_same_in_any_batch():
    plant = 'ode.x = "u + d"\ndisturbances.d = [-1, 1]\nlatency = [0, 0.5]'
    problem = loop(plant, program="u = -x/2", start="[0, 1]")
    narrow = bench_of(problem)
    narrow.reference.capacity = 3
    together, apart = traced(problem, 8, faulty=3)[1], traced(problem, 8, narrow, faulty=3)[1]
    assert apart["x"] == pytest.approx(together["x"], abs=1e-12)


def test_injected_faults_reach_the_code_and_are_counted_apart():
    problem = loop('update.x = "x + 1"', 'safe = "u == x or step == 20"', "u = x", steps=20)
    outcome, trace = traced(problem, 1, faulty=3)
    assert outcome.passed
    assert outcome.injected == outcome.broke_spec == dict.fromkeys(Fault, 1)
    last_call = {fault_of(run): np.flatnonzero(trace["run"] == run)[-2] for run in (1, 2, 3)}
    assert math.isnan(trace["in.x"][last_call[Fault.NAN]])
    assert trace["status"][last_call[Fault.NAN]] == 2
    assert trace["in.x"][last_call[Fault.STUCK]] == trace["x"][last_call[Fault.STUCK]] - 1
    assert math.isnan(trace["status"][last_call[Fault.DROPPED]])


def test_a_scripted_signal_switches_within_a_period():
    problem = loop('ode.x = "d"\ndisturbances.d = [0, 4]', steps=2)
    script = Script(2, {"x": 0}, {"d": Signal(0.75, [1, 4])}, {}, Signal(1, [0]), 0)
    assert traced(problem, 0, script=script)[1]["x"] == pytest.approx([0, 1.75, 4.25])
