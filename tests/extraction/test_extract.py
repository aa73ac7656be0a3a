"""From an oracle to a proved tree."""

import json
import math

import numpy as np
import pytest
from support.problems import problem
from support.programs import needs

import marvel_gen
from marvel_gen import InputError
from marvel_gen.synthesis.extraction.extracting import extract, oracle_for
from marvel_gen.synthesis.extraction.imitation import Imitation
from marvel_gen.synthesis.extraction.proving import Examiner
from marvel_gen.synthesis.extraction.reading import tree_of
from marvel_gen.synthesis.tuning import Session

BALANCER = """
def act(seen):
    return (seen @ [0.1, 0.3, 5, 1])[:, None] * [-1, 1]
"""


def session():
    return Session(np.random.default_rng(0), math.inf)


def integrator(safe="abs(x) < 2", program="u = 0", **more):
    more.setdefault("actuators", {"u": {"limits": [-1, 1]}})
    return problem(safe, {"x": [-1, 1]}, program, steps=20, ode={"x": "u"}, **more)


@needs("cc", "micropython")
def test_pong_goes_from_a_network_to_running_code(pong_network, tmp_path):
    result = extract(marvel_gen.load("pong"), pong_network.path)
    assert result.proved and result.keeps_reward and result.tree.size <= 15
    result.save(path := tmp_path / "tree.toml")
    for target in "c", "micropython":
        simulation = marvel_gen.simulate(marvel_gen.load(path), target=target, runs=4, faults=0)
        assert simulation.proved and simulation.passed


def test_the_command_proves_cart_pole_from_a_function(marvel_gen_cli, cartpole_path, tmp_path):
    (script := tmp_path / "policy.py").write_text(BALANCER)
    run = marvel_gen_cli(
        "extract", cartpole_path, "--oracle", f"{script}:act", "-o", out := tmp_path / "o.toml"
    )
    assert run.status == 0
    assert "Nodes: 3." in run.out and "covers the tree, not the network" in run.out
    assert marvel_gen.verify(marvel_gen.load(out)).proved
    assert out.read_text().startswith(cartpole_path.read_text())


def test_a_gymnasium_result_is_marked_unproved(marvel_gen_cli, tmp_path):
    (script := tmp_path / "policy.py").write_text(BALANCER)
    arguments = "--oracle", f"{script}:act", "-o", (out := tmp_path / "o.toml"), "--json"
    run = marvel_gen_cli("extract", "--env", "CartPole-v1", *arguments)
    answer = json.loads(run.out)
    assert (run.status, answer["verdict"]) == (1, "unknown")
    assert answer["reward"] >= 495 and answer["nodes"] <= 15
    assert out.read_text().startswith("# UNPROVED")


def test_what_an_oracle_prints_stays_out_of_the_json(marvel_gen_cli, tmp_path):
    (script := tmp_path / "policy.py").write_text("print('loading')\nact = lambda seen: -0.5*seen")
    (source := tmp_path / "problem.toml").write_text(integrator().text)
    run = marvel_gen_cli("extract", source, "--oracle", f"{script}:act", "-o", "o.toml", "--json")
    assert json.loads(run.out)["verdict"] == "proved" and "loading" in run.err


def test_the_command_refuses_bad_arguments_and_spares_the_oracle(marvel_gen_cli, tmp_path):
    (script := tmp_path / "policy.py").write_text(BALANCER)
    for arguments in ["-o", tmp_path / "o.toml"], ["pong", "-o", script]:
        assert marvel_gen_cli("extract", "--oracle", f"{script}:act", *arguments).status == 2
    assert script.read_text() == BALANCER


@pytest.mark.parametrize("numbers", ["float32", "fixed"])
def test_a_linear_oracle_becomes_one_affine_leaf(numbers):
    result = extract(integrator(), lambda seen: 0.1 - 0.5 * seen, numbers=numbers)
    assert result.proved and result.verification.kernel.build.numbers == numbers
    assert (result.tree.program(), result.agreement) == ("u = -0.5*x + 0.1\n", 1)


def test_one_seed_gives_one_tree():
    trees = [extract(integrator(), lambda seen: -np.tanh(4 * seen), seed=3).tree for _ in "ab"]
    assert trees[0] == trees[1]


def test_an_unsafe_oracle_gives_a_repaired_tree():
    settled = {"safe": "abs(x) < 2", "final": "abs(x) < 0.3"}
    result = extract(integrator(settled), lambda seen: -0.4 * seen)
    assert result.proved and result.reward > result.oracle_reward
    assert result.tree == tree_of(result.problem)


def test_a_false_spec_is_never_proved():
    result = extract(integrator("abs(x) < 0.99"), lambda seen: -seen, max_nodes=1)
    assert not result.proved and result.verification.verdict == "violated"
    assert result.text.startswith("# UNPROVED") and "scope" not in result.to_json()


def test_a_timeout_or_an_interrupt_keeps_the_best_tree():
    def interrupt(_):
        raise KeyboardInterrupt

    impossible = integrator("abs(x) < 0.99")
    assert "Time ran out" in extract(impossible, np.negative, timeout=0).reason
    assert "interrupted" in extract(impossible, np.negative, progress=interrupt).reason


@pytest.mark.parametrize(("method", "command"), [("viper", 1), ("dagger", 0)])
def test_viper_serves_the_few_states_that_matter_and_dagger_the_many(method, command):
    def scores(seen):
        return np.where(seen > 0.8, [0, 100], [1, 0])

    given = problem("x < 2", {"x": [0, 1]}, update={"x": "x"}, actuators={"u": {"values": [0, 1]}})
    imitation = Imitation(oracle_for(given, scores), session(), method, oblique=False)
    assert imitation.round(1, 0, 0.01).tree.program() == f"u = {command}\n"


def test_a_counterexample_is_replayed_with_its_disturbances_and_parameters():
    unknowns = {"disturbances": {"w": [0, 1]}, "parameters": {"p": [1, 2]}}
    drifting = problem("x < 20", {"x": [0, "p"]}, update={"x": "x + p*w + u"}, **unknowns)
    examiner = Examiner(drifting, None, None, session())
    verdict = examiner.examine(tree_of(drifting))
    failure = verdict.verification.counterexample.to_json()
    readings = examiner.failing_readings(verdict.problem, failure["scenario"])
    assert readings[0, 0] == pytest.approx(failure["scenario"]["initial"]["x"])
    assert readings.max() == pytest.approx(20 - failure["margin"])


@pytest.mark.parametrize("option", [{"method": "vipre"}, {"seed": -1}, {"tolerance": math.nan}])
def test_bad_options_are_refused(option):
    with pytest.raises(InputError):
        extract(integrator(), np.negative, **option)


def test_sensors_that_are_never_defined_are_refused():
    with pytest.raises(InputError, match="finite readings"):
        extract(integrator(sensors={"y": "sqrt(x - 5)"}), np.negative)
