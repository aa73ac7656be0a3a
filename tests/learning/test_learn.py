import json
import tomllib
from functools import partial
from pathlib import Path

import pytest
from support.problems import problem

import marvel_gen
from marvel_gen.synthesis.learning import pipeline

# The default limit is on the clock, which a busy machine can use up.
learn = partial(marvel_gen.learn, timeout=1200)
SETTLE = {"final": "abs(x) <= 0.05"}
PLAIN = problem(SETTLE, {"x": [0.9, 1.1]}, steps=20, ode={"x": "x + u"})
HOPELESS = problem(
    SETTLE, {"x": [0.9, 1.1]}, ode={"x": "u"}, actuators={"u": {"limits": [-0.1, 0.1]}}
)


def learned(given, **options):
    """The program, once gate 1 has proved the text afresh."""
    result = learn(given, **options)
    assert result.proved, result.reason
    assert marvel_gen.verify(marvel_gen.loads(result.problem.text)).proved
    before, after = (tomllib.loads(p.text) | {"controller": 0} for p in (given, result.problem))
    assert before == after
    return result.program


@pytest.mark.parametrize("name", ["b1", "b4", "b6", "acc", "pendulum", "motor_current", "unicycle"])
def test_built_in_problems_get_a_program_without_branches(name):
    assert "if" not in learned(marvel_gen.load(name))


def test_a_guard_that_shortening_empties_is_removed(monkeypatch):
    def needlessly_guarded(proposer, imitate):
        law = proposer.guess(proposer.plain, 0, imitate).parameters
        program = proposer.plain.random_policy(1, proposer.random)
        program.parts.arms[:] = law
        return program

    monkeypatch.setattr(pipeline.Proposer, "trained", needlessly_guarded)
    assert "if" not in learned(PLAIN, method="reinforcement")


def test_structure_search_proves_a_built_in_problem():
    learned(marvel_gen.load("b6"), method="reinforcement")


def test_one_seed_gives_one_text():
    first, again = (learn(marvel_gen.load("b1"), seed=3).problem.text for _ in range(2))
    assert first == again


@pytest.mark.parametrize("size", [1e-4, 1e4])
def test_units_do_not_matter(size):
    spec = {"final": f"abs(x) <= {0.05 * size}"}
    learned(problem(spec, {"x": [size, 1.2 * size]}, steps=20, ode={"x": f"x + u*{size**2}"}))


def test_a_state_that_is_not_measured_is_made_up_for_by_memory():
    spec, plant = {"final": "abs(x) <= 0.05 and abs(v) <= 0.05"}, {"x": "v", "v": "x + u"}
    given = problem(spec, {"x": [0.5, 1], "v": 0}, steps=60, ode=plant, sensors={"place": "x"})
    assert "place_last" in learned(given)


def test_an_unknown_load_is_met_by_an_integral():
    more = {"parameters": {"load": [-1, 1]}, "actuators": {"u": {"delay": 2}}}
    given = problem(
        "t < 6 or abs(x - 2) <= 0.02", {"x": 0}, steps=80, ode={"x": "u - x + load"}, **more
    )
    assert "integral = integral + x - 2" in learned(given)


def test_the_error_from_a_moving_target_is_summed():
    more = {"parameters": {"load": [-1, 1]}, "actuators": {"u": {"delay": 2}}}
    more["sensors"] = {"seen": "x", "wanted": "0.1*t"}
    spec = "t < 7 or abs(x - 0.1*t) <= 0.05"
    given = problem(spec, {"x": 0}, steps=90, ode={"x": "u - x + load"}, **more)
    assert "integral = integral + seen - wanted\n" in learned(given)


def test_friction_that_sticks_does_not_hide_the_spec_from_the_first_guess():
    given = marvel_gen.load(Path(__file__).parents[2] / "examples/problems/friction_stage.toml")
    assert "simulation" not in {iteration.phase for iteration in learn(given).history}


def test_a_spec_that_needs_a_branch_gets_one():
    starts = {"x": [-1, 1], "y": 0}
    given = problem(
        {"final": "abs(y - abs(x)) <= 0.2"}, starts, steps=1, update={"x": "x", "y": "u"}
    )
    assert "if " in learned(given)


def test_a_discrete_command_takes_only_its_values():
    actuators = {"u": {"values": [1, -1, 0]}}
    given = problem({"goal": "x <= 0"}, {"x": [2, 3]}, update={"x": "x + u"}, actuators=actuators)
    assert "u = -1 if u_wish < -0.5 else 0 if u_wish < 0.5 else 1" in learned(given)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"leaves": "pid"}, "u = pid([x], "),
        ({"primitives": {"firm": "-30*x", "idle": "0"}}, "u = blend([firm, idle], "),
        ({"method": "reinforcement"}, "*x"),
    ],
)
def test_each_language_is_proved_and_emitted(options, words, tmp_path):
    result = learn(PLAIN, **options)
    assert words in result.program
    assert marvel_gen.emit(result.problem, tmp_path).proved


@pytest.mark.parametrize(
    ("name", "written"), [("parameter", "parameter"), ("pi", "pi_2"), ("x", "x_2")]
)
def test_a_primitives_name_hides_no_other(name, written):
    program = learned(PLAIN, primitives={name: "0", "firm": "-10*pi*x"})
    assert program.startswith(f"{written} = 0\nfirm = -10*pi*x\n")


def test_constant_leaves_make_a_switch():
    given = problem({"final": "abs(x) <= 0.3"}, {"x": [-1, 1]}, steps=4, update={"x": "x + u"})
    program = learned(given, leaves="constant", depth=1)
    assert [line.count("*") for line in program.splitlines()[1:]] == [0, 0, 0]


def test_a_reward_of_the_users_own_chooses_among_the_proved_programs():
    def gain(price):
        more = {"training": {"reward": f"-x^2 - {price}*u^2"}}
        program = learned(problem("abs(x) <= 2", {"x": [-1, 1]}, update={"x": "x + u"}, **more))
        return float(program.removeprefix("u = ").partition("*")[0])

    assert [gain(1), gain(6)] == pytest.approx([-0.618, -0.333], abs=0.05)


@pytest.mark.parametrize(
    ("stop", "words"), [(KeyboardInterrupt, "interrupted"), (TimeoutError, "Time ran")]
)
def test_a_stopped_search_gives_its_best_attempt_marked_unproved(stop, words, monkeypatch):
    monkeypatch.setattr(pipeline, "_LAST_LOOK", 1200)  # the loss is known only if the look ends

    def progress(iteration):
        if iteration.phase == "reward":
            raise stop

    result = learn(HOPELESS, progress=progress)
    assert not result.proved and words in result.reason
    assert result.problem.text.startswith("# UNPROVED")
    assert result.verification.loss == pytest.approx(0.95, abs=0.02)
    wider = marvel_gen.loads(result.problem.text.replace("0.1, 0.1", "9, 9"))
    assert "UNPROVED" not in learn(wider).problem.text


def test_an_interrupt_after_the_proof_keeps_it():
    def progress(iteration):
        if iteration.phase == "polish":
            raise KeyboardInterrupt

    assert learn(PLAIN, progress=progress).proved


def test_an_unsafe_start_is_refused_without_a_search():
    result = learn(problem("x < 1", {"x": [0, 2]}, ode={"x": "u"}))
    assert "No controller can meet" in result.reason and not result.history


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"leaves": "afine"}, "Did you mean `affine`"),
        ({"depth": 6}, "from 0 to 5"),
        ({"leaves": "blend"}, "two primitives"),
        ({"leaves": "pid", "primitives": {"a": "x", "b": "0"}}, "no primitives"),
        ({"primitives": {"a": "xx", "b": "0"}}, "primitive `a`: `xx` is no sensor"),
        ({"primitives": {"a": "x; 1", "b": "0"}}, "one formula for each"),
        ({"primitives": {"a b": "x", "b": "0"}}, "not a name"),
        ({"primitives": {"a": "sin(x)", "b": "0"}}, "maths library"),
        ({"primitives": {"a": abs, "b": "0"}}, "marvel-gen extract"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(marvel_gen.InputError, match=words):
        learn(PLAIN, **options)


def test_a_spec_on_the_old_controllers_memory_is_refused():
    given = problem("m < 1", {"x": 0}, "m = 0\nu = 0", ode={"x": "u"}, memory={"m": 0})
    with pytest.raises(marvel_gen.InputError, match="Use `repair`"):
        learn(given)


def test_the_command_writes_the_file_and_the_learning_curve(marvel_gen_cli, tmp_path):
    out, plot = tmp_path / "out.toml", tmp_path / "curve.svg"
    done = marvel_gen_cli(
        "learn", "b2", "-o", out, "--method", "reinforcement", "--plot", plot, "--json"
    )
    assert done.status == 0 and json.loads(done.out)["program"] in out.read_text()
    assert "mean reward" in plot.read_text()


def test_a_result_on_gymnasium_is_never_called_proved(marvel_gen_cli, tmp_path):
    out, options = tmp_path / "out.toml", ["--safe", "s2=-0.1:0.1", "--timeout", "0"]
    done = marvel_gen_cli("learn", "--env", "CartPole-v1", "-o", out, *options)
    assert done.status == 1 and done.out.startswith("CartPole-v1: not proved")
    with pytest.raises(marvel_gen.InputError, match="plant"):
        marvel_gen.load(out)


@pytest.mark.parametrize(
    "arguments",
    [[], ["b1", "--safe", "x1=0:1"], ["b1", "--primitive", "a"], ["--env", "E", "--safe", "s0=1"]],
)
def test_the_command_refuses_bad_arguments(arguments, marvel_gen_cli):
    done = marvel_gen_cli("learn", *arguments, "-o", "out.toml")
    assert done.status == 2 and done.err.startswith("error: ")
