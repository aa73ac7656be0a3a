"""Pairs of specs, one just true and one just false. The false one must never be proved."""

import pytest
from support.problems import problem

import marvel_gen
from marvel_gen import verify

DECAY = {"ode": {"x": "-x + u"}, "initial": {"x": [1, 2]}}
SWING = {
    "ode": {"x": "2*pi*y", "y": "-2*pi*x"},
    "initial": {"x": 0, "y": 1},
    "period": 1,
    "steps": 2,
}
COPY = {"update": {"x": "u"}, "initial": {"x": 0}, "steps": 1}
RAMP = {"ode": {"x": "1"}, "initial": {"x": [0, 0.5]}, "steps": 30}
HELD = {"ode": {"x": "u"}, "initial": {"x": [0.9, 1]}, "program": "u = -5*x", "steps": 30}
RELAY = {"ode": {"x": "u"}, "initial": {"x": [-1, 1]}, "program": "u = -1 if x > 0 else 1"}


def forever(safe, **more):
    return {"safe": safe, "forever": True, **more}


def late_jump(*parameters):
    return {
        "ode": {"x": "3*(p - x)"},
        "parameters": {name: {"range": [0, 1], "hold": 0.6} for name in parameters},
        "initial": {"x": 0.5},
        "sensors": {"y": "p - x"},
        "program": "u = y",
        "period": 1,
        "steps": 2,
    }


PAIRS = {
    # 2/e is 0.73575888...
    "by a hair": (DECAY, {"final": "x <= 0.7357590"}, {"final": "x <= 0.7357588"}),
    "at the very start": (DECAY, "x <= 2", "x < 2"),
    "only between samples": (SWING, "x <= 1.001", "x <= 0.99999"),
    "an obstacle between samples": (
        SWING,
        "not (0.5 < x < 0.6 and abs(y) < 0.7)",
        "not (0.5 < x < 0.50001 and y < 0)",
    ),
    "a nonlinear spec": (SWING, "x^2 + y^2 <= 1.01", "x^2 + y^2 <= 0.99999"),
    "on the set, not its box": (
        {
            "ode": {"x": "-x", "y": "-x"},
            "initial": {"x": "a", "y": "a"},
            "parameters": {"a": [1, 2]},
        },
        "abs(x - y) <= 0.01",
        "x - y < 0",
    ),
    "a lost addend": (
        {**COPY, "program": "u = (x + 100000000) + 1 - 100000000"},
        {"final": "x >= -16"},
        {"final": "x >= 0.5"},
    ),
    "a flipped guard": (
        {**COPY, "initial": {"x": 0.1000000001}, "program": "u = 1 if x > 0.1 else 0"},
        {"final": "0 <= x <= 1"},
        {"final": "x >= 0.5"},
    ),
    "a rounded constant": (
        {**COPY, "program": "u = 0.1"},
        {"final": "x > 0.1"},
        {"final": "x <= 0.1"},
    ),
    "the last sample": ({**COPY, "program": "u = 1"}, "x <= 1", "x < 1"),
    "the time": (RAMP, "x <= t + 0.51", "t < 2.95 or x < 3.49"),
    "a goal met at different samples": (
        RAMP,
        {"goal": "2 <= x <= 2.11"},
        {"goal": "2 <= x <= 2.09"},
    ),
    "runs end at the goal": (
        RAMP,
        {"goal": "x >= 2", "safe": "x < 2.15"},
        {"goal": "x >= 2", "safe": "x < 2.09"},
    ),
    "a goal met only at the start": (DECAY, {"goal": "x >= 0.9"}, {"goal": "x >= 0.95"}),
    "a delayed command": (
        {**HELD, "actuators": {"u": {"delay": 1}}},
        "x >= -0.26",
        "x >= -0.24",
    ),
    "a late sensor": ({**HELD, "sensors": {"x": {"delay": 1}}}, "x >= -0.26", "x >= -0.24"),
    "a slow sensor": ({**HELD, "sensors": {"x": {"every": 3}}}, "x >= -0.51", "x >= -0.49"),
    "noise": (
        {**HELD, "sensors": {"x": {"noise": 0.1}}},
        forever("x >= -0.101"),
        forever("x >= -0.099"),
    ),
    "a coarse actuator": (
        {**HELD, "actuators": {"u": {"resolution": 1}}},
        {"final": "x <= 0.11"},
        {"final": "x <= 0.09"},
    ),
    "sliding": (RELAY, forever("t < 1.5 or abs(x) <= 0.13"), forever("t < 1.5 or abs(x) <= 0.09")),
    "a spec that turns bad late": (
        HELD,
        forever("t < 1e6 or x < 0.1"),
        forever("t < 1e6 or x > 0.1"),
    ),
    "a plant that turns bad late": (
        {**HELD, "ode": {"x": "u + (10 if t > 1e6 else 0)"}},
        forever("x < 2.5"),
        forever("x < 1.9"),
    ),
    "a slow drift": (
        {**HELD, "ode": {"x": "u", "y": "1e-12"}, "initial": {"x": 1, "y": 0}},
        "y < 1",
        forever("y < 1"),
    ),
    "a goal that is left for good": (
        DECAY,
        {"goal": "x <= 0.8", "forever": True},
        {"goal": "0.1 <= x <= 0.8", "forever": True},
    ),
    "a goal that is passed again and again": (
        {
            **SWING,
            "period": 0.25,
            "steps": 4,
            "initial": {"x": 0, "y": 0},
            "ode": {"x": "5*(sin(2*pi*t) - x)", "y": "-y"},
        },
        {"goal": "x >= -1.1", "forever": True},
        {"goal": "x >= 0.9", "forever": True},
    ),
    "a jump at the very end of a period of many steps": (
        late_jump("p"),
        "step != 1 or abs(u) <= 1.4",
        "step != 1 or abs(u) <= 0.9",
    ),
    "the same, of the first of two parameters": (
        late_jump("p", "q"),
        "step != 1 or abs(u) <= 1.4",
        "step != 1 or abs(u) <= 0.9",
    ),
    "a jump at the first instant": (
        {
            **COPY,
            "initial": {"x": "p"},
            "parameters": {"p": {"range": [0, 1], "hold": 0}},
            "sensors": {"gap": "p - x"},
            "program": "u = gap",
        },
        {"final": "x <= 1.1"},
        {"final": "x <= 0.9"},
    ),
    "a disturbance whose mean over a step is 0": (
        {
            "ode": {"x": "v", "v": "w"},
            "disturbances": {"w": [-1, 1]},
            "initial": {"x": 0, "v": 0},
            "period": 1,
            "steps": 1,
        },
        {"final": "x - v/2 <= 0.3"},
        {"final": "x - v/2 <= 0.24"},
    ),
    "a setpoint that jumps": (
        {
            **HELD,
            "initial": {"x": "r"},
            "parameters": {"r": {"range": [0, 1], "hold": 1}},
            "sensors": {"error": "r - x"},
            "program": "u = 5*error",
        },
        forever("since(r) < 0.7 or abs(x - r) < 0.07"),
        forever("since(r) < 0.7 or abs(x - r) < 0.015"),
    ),
    "a setpoint and a load that both jump": (
        {
            "ode": {"x": "u - load"},
            "initial": {"x": "r"},
            "parameters": {name: {"range": [0, 1], "hold": 1} for name in ("r", "load")},
            "sensors": {"error": "r - x"},
            "program": "total += 4*error\nu = 8*error + total",
            "memory": {"total": 0},
        },
        forever("since(r) < 0.9 or since(load) < 0.9 or abs(x - r) < 0.004"),
        forever("since(r) < 0.9 or abs(x - r) < 0.095"),
    ),
    "an integrator that stops at the limits": (
        {
            "ode": {"v": "u - 0.05*v + slope"},
            "initial": {"v": [-5, -3]},
            "disturbances": {"slope": [-0.2, 0.2]},
            "program": "u = total - 0.5*v\nif -0.25 < u < 1.75:\n    total -= 0.0125*v",
            "memory": {"total": 0},
            "actuators": {"u": {"limits": [-0.25, 1.75]}},
            "steps": 300,
        },
        forever("t < 20 or abs(v) < 1.15"),
        forever("t < 20 or abs(v) < 0.375"),
    ),
    "an uncertain spring, seen through noise": (
        {
            "ode": {"x": "v", "v": "k*(y - x) + u", "y": "w", "w": "k*(x - y) + 0.3*(v - w)"},
            "initial": {"x": [-0.1, 0.1], "v": 0, "y": [-0.1, 0.1], "w": 0},
            "parameters": {"k": [8, 12]},
            "sensors": {"x": {"noise": 0.01}, "v": {"noise": 0.01}},
            "program": "u = -6*x - 5*v",
            "period": 0.02,
            "steps": 400,
        },
        "t < 7 or abs(y) < 0.035",
        "t < 7 or abs(y) < 0.017",
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_the_true_spec_is_proved(name):
    loop, true, _ = PAIRS[name]
    result = verify(problem(true, **loop))
    assert result.proved, result.reason
    assert result.loss == 0 and min(result.margins.values()) >= 0


@pytest.mark.parametrize("name", PAIRS)
def test_the_false_spec_is_not_proved_by_reachability_alone(name, reachability):
    loop, _, false = PAIRS[name]
    assert reachability(problem(false, **loop)) is None


@pytest.mark.parametrize(
    "loop",
    [
        {"ode": {"x": "x^2"}, "initial": {"x": 1.05}},  # escapes at t = 0.95
        {"ode": {"x": "-1", "y": "0/x"}, "initial": {"x": 0.55, "y": 0}},
        {"ode": {"x": "-1", "y": "sqrt(x)"}, "initial": {"x": 0.55, "y": 0}},
        {"update": {"x": "x - 1", "y": "log(x) - log(x)"}, "initial": {"x": 5, "y": 0}},
        {"ode": {"x": "-x"}, "initial": {"x": [-1, 1]}, "program": "u = 1/x"},
        {"ode": {"x": "0"}, "initial": {"x": 1e20}, "program": "u = min(x*x, 1)"},
        {"ode": {"x": "1"}, "initial": {"x": 0}, "sensors": {"x": {"valid": [-1, 0.85]}}},
    ],
    ids=["escape", "zero over zero", "root", "cancelled log", "divisor", "overflow", "invalid"],
)
def test_an_ill_defined_run_is_never_proved(loop, reachability):
    assert reachability(problem("t >= 0", **loop)) is None


@pytest.mark.parametrize("goal", ["sqrt(x) >= 1", "1/(x + 0.5) > 0.4"])
def test_a_goal_that_is_undefined_on_the_way_is_never_proved(goal, reachability):
    assert reachability(problem({"goal": goal}, {"x": -2.5}, update={"x": "x + 1"})) is None


def test_a_goal_that_some_runs_only_just_meet_has_no_margin():
    result = verify(problem({"goal": "x >= 1"}, {"x": [0, 0.5]}, update={"x": "x + 0.3"}))
    assert result.proved and result.margins["goal"] == 0


def test_a_refusals_flowpipe_ends_where_a_reading_may_be_bad():
    sensors = {"x": {"valid": [0.4, 2]}}
    result = verify(problem("x > 0", {"x": 1}, "u = -x/2", update={"x": "x + u"}, sensors=sensors))
    assert not result.proved and len(result.flowpipe.samples) == 3


@pytest.mark.parametrize("spec", ["x < 3", forever("x < 3")])
def test_a_hold_of_a_whole_day_takes_no_longer_than_one_of_seconds(spec):
    daily = {"r": {"range": [0, 1], "hold": 86400}}
    assert verify(
        problem(spec, {"x": 0}, ode={"x": "50*(r - x)"}, parameters=daily, period=0.001)
    ).proved


def test_a_proof_carries_its_readings_and_its_horizon():
    kernel = verify(problem("x <= 2", **DECAY)).kernel
    assert kernel.proved_steps == 10
    assert kernel.inputs[0].proved == pytest.approx((0.40657, 2), rel=1e-4)  # exp(-0.9)
    assert verify(problem(forever("x <= 2"), **DECAY)).kernel.proved_steps is None


def test_the_loss_is_how_far_the_worst_run_misses():
    assert verify(problem({"final": "x <= 0.5"}, **DECAY)).loss == pytest.approx(0.23576, rel=1e-3)


def test_a_loop_too_large_for_the_rounding_bounds_is_refused():
    sensors = {f"late{i}": {"value": "x", "delay": 100} for i in range(20)}
    with pytest.raises(marvel_gen.InputError, match="too many delayed samples"):
        verify(problem("x <= 2", **DECAY, sensors=sensors))


def test_no_time_is_no_proof():
    result = verify(problem("x <= 2", **DECAY), timeout=0)
    assert result.verdict == "unknown" and "--timeout" in result.reason


PROVED = ["b1", "b2", "b3", "b4", "b6", "cartpole", "heater", "motor_current", "mountain_car"]
PROVED += ["oscillator", "pendulum", "pong"]
VIOLATED = ["acc", "b5", "oscillator_forever", "oscillator_paper", "quadrotor", "tora_forever"]
VIOLATED += ["unicycle"]


@pytest.mark.parametrize("name", PROVED + VIOLATED)
def test_built_in(name):
    assert verify(marvel_gen.load(name)).verdict == ("proved" if name in PROVED else "violated")


@pytest.mark.parametrize("name", VIOLATED)
def test_a_violated_built_in_is_not_proved_by_reachability_alone(name, reachability):
    assert reachability(marvel_gen.load(name)) is None
