import json
import math
import tomllib
from pathlib import Path

import numpy as np
import pytest

import marvel_gen
from marvel_gen.synthesis.hardening import harden
from marvel_gen.synthesis.repairing import repair
from marvel_gen.synthesis.strategies import Evolution

LAG = """
[plant]
period = 0.1
inputs = ["u"]
[plant.ode]
x = "u - x"
[actuators]
u = { limits = [-5, 5] }
[spec]
steps = 10
safe = "x <= 2"
final = "abs(x - 1) <= 0.05"
[spec.initial]
x = [0, 0.1]
[controller]
program = "u = bias + kp*(target - x)"  # the law
[controller.constants]
target = 1
[controller.gains]
kp = { value = 0.5, range = [0, 4] }
bias = { value = 0, range = [0, 0.9] }
"""


def outside_controller(problem):
    return {key: table for key, table in tomllib.loads(problem.text).items() if key != "controller"}


@pytest.mark.parametrize(
    "name",
    [
        "acc",
        "b5",
        "oscillator_forever",
        "oscillator_paper",
        "quadrotor",
        "tora_forever",
        "unicycle",
    ],
)
def test_each_wrong_builtin_is_repaired_with_short_numbers(name):
    given = marvel_gen.load(name)
    result = repair(given)
    assert marvel_gen.verify(marvel_gen.loads(result.problem.text)).proved
    assert outside_controller(result.problem) == outside_controller(given)
    assert all(change.new == float(f"{change.new:.5g}") for change in result.changes)


def test_a_slight_fault_gets_a_slight_change_with_a_margin():
    result = repair(marvel_gen.load("b5"))
    assert sum(abs(change.new / change.old - 1) for change in result.changes) < 0.05
    assert result.verification.margins["final"] > 0.002


def test_the_papers_method_repairs_too():
    result = repair(marvel_gen.load("b5"), method="random-search")
    assert result.proved
    assert result.history[0].loss > 0


def test_a_repair_for_fixed_point_is_proved_in_fixed_point():
    result = repair(marvel_gen.loads(LAG), numbers="fixed")
    assert result.proved
    assert result.verification.kernel.build.numbers == "fixed"


def test_gains_keep_to_their_ranges():
    controller = (result := repair(marvel_gen.loads(LAG))).problem.controller
    assert result.proved
    assert controller.program == "u = bias + kp*(target - x)"
    assert controller.constants == {"target": 1}
    assert all(gain.range.clip(gain.value) == gain.value for gain in controller.gains.values())


@pytest.mark.parametrize("name", ["b2", "heater"])
def test_a_proved_controller_is_left_as_it_is(name):
    result = repair(given := marvel_gen.load(name))
    assert result.proved
    assert result.problem.text == given.text


def test_another_seed_gives_another_result():
    texts = {repair(marvel_gen.load("unicycle"), seed=seed).problem.text for seed in (3, 4)}
    assert len(texts) == 2


def test_an_unsafe_start_is_reported_without_a_search():
    result = repair(marvel_gen.loads(LAG.replace("x <= 2", "u <= 9 and x <= 0.05 + t")))
    assert result.reason == "No controller can meet this spec: it is unsafe at t = 0 from x = 0.1."
    assert not result.history


def test_a_start_that_the_command_makes_unsafe_is_repaired():
    text = LAG.replace("x <= 2", "u <= 4.9").replace("value = 0.5, range = [0, 4]", "value = 9")
    assert repair(marvel_gen.loads(text)).proved


def test_an_interrupted_search_keeps_its_best_attempt_marked_unproved(monkeypatch):
    monkeypatch.setattr("marvel_gen.synthesis.repairing._LAST_LOOK", math.inf)
    seen = []

    def interrupt(iteration):
        seen.append(iteration.loss)
        if len(seen) == 15:
            raise KeyboardInterrupt

    result = repair(marvel_gen.loads(LAG.replace("[0, 0.9]", "[0, 0.1]")), progress=interrupt)
    assert not result.proved
    assert result.problem.text.startswith("# UNPROVED")
    assert result.reason.startswith("The search was interrupted. The best attempt has a loss of")
    assert result.verification.loss < seen[0] / 2


def test_hardening_repairs_what_hard_branches_break():
    text = LAG[: LAG.index("program")] + 'branches = "smooth"\nprogram = "u = 3 if x < 0.5 else -1"'
    given = marvel_gen.loads(text.replace("abs(x - 1) <= 0.05", "abs(x - 0.67) <= 0.03"))
    assert marvel_gen.verify(given).proved
    assert marvel_gen.verify(given, branches="hard").verdict == "violated"
    result = harden(given)
    assert result.problem.controller.branches == "hard"
    assert marvel_gen.verify(result.problem).proved
    assert result.operations[1] == 1 < 20 < result.operations[0]


def test_evolution_solves_a_narrow_valley():
    scales = 10 ** np.arange(4)
    strategy = Evolution(np.ones(4), np.ones(4), 10, np.random.default_rng(0))
    for _ in range(200):
        losses = np.sum((np.cumsum(strategy.ask(), axis=1) * scales) ** 2, axis=1)
        strategy.tell(np.argsort(losses))
    assert losses.min() < 1e-10


def test_the_command_writes_the_file_and_the_plot(marvel_gen_cli):
    status, out, _ = marvel_gen_cli("repair", "b5", "-o", "out.toml", "--plot", "loss.svg")
    assert status == 0 and " -> " in out
    assert marvel_gen.verify(marvel_gen.load("out.toml")).proved
    assert "abstract safety loss" in Path("loss.svg").read_text()


def test_a_search_out_of_time_exits_with_1(marvel_gen_cli):
    ran = marvel_gen_cli("repair", "tora_forever", "-o", "out.toml", "--timeout", 0, "--json")
    assert ran.status == 1
    assert json.loads(ran.out)["reason"].startswith("Time ran out")
    assert Path("out.toml").read_text().startswith("# UNPROVED")


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("in.toml", "would be overwritten"),
        ("link.toml", "would be overwritten"),
        ("missing/out.toml", "does not exist"),
        (".", "is a folder"),
    ],
)
def test_a_bad_output_is_refused_and_the_input_is_never_altered(marvel_gen_cli, output, message):
    Path("in.toml").write_text(LAG)
    Path("link.toml").symlink_to("in.toml")
    status, _, err = marvel_gen_cli("repair", "in.toml", "-o", output)
    assert status == 2 and message in err
    assert Path("in.toml").read_text() == LAG
