import tomllib
from pathlib import Path

import control
import jsonschema
import numpy as np
import pytest

import marvel_gen
from marvel_gen import InputError, from_state_space, new_problem
from marvel_gen.problem.files import builtin_names
from marvel_gen.problem.schema import json_schema

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("problems/*.toml"))
CART = control.ss([[0, 1], [0, -1]], [[0], [1]], np.eye(2), 0)
SPEC = {"steps": 30, "safe": "abs(x0) < 2", "initial": {"x0": 1, "x1": 0}}


def test_the_starter_is_proved_for_ever(tmp_path):
    written = new_problem(tmp_path / "speed")
    result = marvel_gen.verify(marvel_gen.load(written))
    assert written.name == "speed.toml" and result.proved and result.kernel.proved_steps is None
    assert result.margins["settled"] > 0.3  # of the speed, not of the clock


def test_new_copies_a_built_in_and_overwrites_nothing(tmp_path):
    path = new_problem(tmp_path / "mine.toml", "heater")
    with pytest.raises(InputError, match="is there already"):
        new_problem(path)
    with pytest.raises(InputError, match="Did you mean `heater`"):
        new_problem(tmp_path / "other.toml", "heatr")
    assert path.read_text() == marvel_gen.load("heater").text


def test_the_schema_accepts_every_shipped_problem_and_no_misspelt_key(tmp_path):
    validator = jsonschema.Draft202012Validator(json_schema())
    for source in (*builtin_names(), *EXAMPLES, new_problem(tmp_path / "starter")):
        validator.validate(document := tomllib.loads(marvel_gen.load(source).text))
    document["sensors"]["measured"]["nosie"] = 1
    assert not validator.is_valid(document)


@pytest.mark.parametrize("discrete_plant", [False, True])
@pytest.mark.parametrize(
    "law",
    [[[2.0, 1.5]], control.ss([[0.5]], [[1, 0.2]], [[0.3]], [[1.5, 1]], 0.1)],
    ids=["gain", "dynamic"],
)
def test_a_converted_loop_runs_as_python_control_says(law, discrete_plant):
    sampled = control.c2d(CART, 0.1)
    plant = control.ss(sampled, states=2) if discrete_plant else CART
    problem = from_state_space(plant, law, spec=SPEC, period=0.1)
    closed = control.feedback(sampled, law if hasattr(law, "A") else np.array(law))
    start = np.eye(closed.nstates)[0]
    expected = control.initial_response(closed, 0.1 * np.arange(31), start).states[:2].T
    samples = marvel_gen.verify(problem).flowpipe.samples
    assert samples.mean(axis=2) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("plant", "law", "period", "message"),
    [
        (CART, [[1, 1]], None, "exactly one sampling period"),
        (control.c2d(CART, 0.2), [[1, 1]], 0.1, "exactly one sampling period"),
        (CART, [[1]], 0.1, "2 input"),
        (CART, control.ss(-1, [[1, 1]], 1, 0), 0.1, "not discrete"),
        (control.ss(-1, 1, 1, 1), [[1]], 0.1, "D is not 0"),
        (control.tf(1, [1, 1]), [[1]], 0.1, "control.ss"),
    ],
)
def test_a_loop_that_cannot_be_converted_says_why(plant, law, period, message):
    with pytest.raises(InputError, match=message):
        from_state_space(plant, law, spec=SPEC, period=period)
