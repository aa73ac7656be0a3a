import sys

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support.problems import problem

import marvel_gen
from marvel_gen import make_env


def play(env, law):
    readings, _ = env.reset(seed=0)
    steps = []
    while not steps or not any(steps[-1][2:4]):
        steps.append(env.step(law(readings)))
        readings = steps[-1][0]
    return steps


def total(steps):
    return sum(step[1] for step in steps)


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
@pytest.mark.parametrize("name", ["unicycle_paper", "heater", "motor_current", "mountain_car"])
def test_a_problem_passes_check_env(name):
    check_env(make_env(marvel_gen.load(name)), skip_render_check=True)


def test_a_run_ends_at_its_goal_and_sooner_is_better():
    env = make_env(problem({"goal": "x >= 1"}, {"x": 0}, update={"x": "x + u"}))
    fast, slow, never = (play(env, lambda _, u=u: [u]) for u in (0.5, 0.25, 0.0))
    assert [len(fast), len(slow), len(never)] == [2, 4, 10]
    assert fast[-1][2:4] == (True, False) and never[-1][2:4] == (False, True)
    assert total(fast) > total(slow) > total(never)


def test_breaking_safe_costs_and_diverging_is_no_way_out():
    env = make_env(problem("abs(x) <= 1", {"x": 0.5}, update={"x": "u"}))
    wide, narrow, unsafe, lost = (play(env, lambda _, u=u: [u]) for u in (0, 0.9, 100, 1e40))
    assert total(wide) > total(narrow) > total(unsafe) > total(lost)
    assert narrow[-1][4]["safe"] and not unsafe[-1][4]["safe"]
    assert len(lost) == 1


def test_the_training_reward_sees_the_new_state_and_the_limited_command():
    given = {"training": {"reward": "x - 10*u"}, "actuators": {"u": {"limits": [-1, 1]}}}
    env = make_env(problem("x < 99", {"x": 2}, steps=2, update={"x": "x + u"}, **given))
    assert [step[1] for step in play(env, lambda _: np.array([5.0]))] == [-7, -6]


def test_a_discrete_action_is_an_index_into_the_values_as_listed():
    actuators = {"u": {"values": [3, 0, -2]}}
    env = make_env(problem("x < 99", {"x": 0}, update={"x": "u"}, actuators=actuators))
    env.reset()
    assert [env.step(action)[0][0] for action in range(3)] == [3, 0, -2]


def test_without_gymnasium_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(marvel_gen.MissingToolError, match=r"\.\[learn\]"):
        make_env(marvel_gen.load("b1"))
