import json

import pytest
from support.simulation import loop, traced

import marvel_gen
from hil_sim.scripted import Script, Signal
from marvel_gen.simulation.replays import replay

EVERYTHING = loop(
    """ode.x = "u + d + r - 2*x"
latency = [0.1, 0.6]
disturbances.d = [-0.3, 0.3]
parameters = { k = [1, 2], r = { range = [0, 1], hold = 2 } }""",
    'safe = "x < 0.62"',
    "u = -y/4",
    '[sensors]\ny = { value = "k*x", noise = 0.1, delay = 1 }',
    start="[0, 0.1]",
)


def saved(problem, folder, change=lambda scenario: None):
    found = marvel_gen.verify(problem).counterexample.to_json()
    change(found["scenario"])
    (path := folder / "found.json").write_text(json.dumps({"counterexample": found}))
    return found, path


@pytest.mark.parametrize(
    "problem", [EVERYTHING, *map(marvel_gen.load, ["b5", "acc", "tora_forever"])], ids=range(4)
)
def test_a_counterexample_is_reproduced(problem, tmp_path):
    found, path = saved(problem, tmp_path)
    result = replay(problem, path, device="kernel")
    assert [check.name for check in result.checks if not check.passed] == ["spec"]
    assert f"`{found['failure']}`" in str(result)


def test_a_violation_that_sampling_misses_still_fails_a_campaign():
    problem = loop('update.x = "x"', 'safe = "x < 0.99"', start="[0, 1]")
    assert "the scripted run" in str(marvel_gen.simulate(problem, device="kernel", runs=1))


@pytest.mark.parametrize(("time", "passed"), [(0.53, False), (0, True)])
def test_a_script_looks_at_its_own_instant(time, passed):
    problem = loop('ode.x = "0.53 - t"', 'safe = "x < 0.14044"', steps=1)
    script = Script(1, {"x": 0}, {}, {}, Signal(1, [0]), time)
    assert traced(problem, 0, script=script)[0].passed == passed


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda run: run["initial"].update(x=0.2), "the initial x is 0.2, outside"),
        (lambda run: run["noise"].clear(), "noise on `y`"),
        (lambda run: run["latency"].update(values=[0]), "the latency is 0"),
        (
            lambda run: run["parameters"].update(r={"every": 0.5, "values": [0, 1]}),
            "r jumps sooner",
        ),
        (lambda run: run["disturbances"]["d"].update(every=0), "scenario.disturbances.d.every"),
    ],
)
def test_a_run_that_the_problem_does_not_allow_is_bad_input(change, message, tmp_path):
    with pytest.raises(marvel_gen.InputError, match=message):
        replay(EVERYTHING, saved(EVERYTHING, tmp_path, change)[1], device="kernel")
