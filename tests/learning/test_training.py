import json
import re
from itertools import count

import gymnasium
import numpy as np
import pytest
from support.problems import problem

import marvel_gen
from marvel_gen import make_env, train
from marvel_gen.dynamics.simulator import Simulator
from marvel_gen.program.lowering import choose_build, lower


def task(reward, steps, update, initial=None):
    more = {"training": {"reward": reward}, "actuators": {"u": {"limits": [-3, 3]}}}
    return problem("x < 99", initial or {"x": [-1, 1]}, steps=steps, update=update, **more)


LINEAR = task("-x^2 - u^2", 10, {"x": "x + u"})
KINKED = task("-(u - abs(x))^2", 5, {"x": "x"})


class Cart(gymnasium.Env):
    """It is paid for getting home soon, so it is tempted to speed."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gymnasium.spaces.Box(-3, 3, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.v, self.steps = self.np_random.uniform(-1.1, -0.9), 0.0, 0
        return (self.x, self.v), {}

    def step(self, action):
        self.x, self.v = self.x + 0.2 * self.v, self.v + 0.1 * float(action[0])
        self.steps += 1
        return (self.x, self.v), -(self.x**2), False, self.steps == 15, {}


def with_program(given, trained):
    return given.text.replace('[controller]\nprogram = "u = 0"\n', trained.text)


def readings_under(trained, env):
    controller, seen, over = trained.controller(), [env.reset(seed=5)[0]], False
    while not over:
        readings, _, terminated, truncated, _ = env.step(controller(seen[-1]))
        seen.append(readings)
        over = terminated or truncated
    return np.array(seen)


@pytest.mark.parametrize("seed", range(3))
def test_a_linear_task_gets_no_branch_and_the_optimal_gain(seed):
    trained = train(LINEAR, seed=seed)
    assert "if" not in trained.program
    assert trained.controller()([1.0]) == pytest.approx(-(5**0.5 - 1) / 2, abs=0.06)


@pytest.mark.parametrize("seed", range(3))
def test_a_task_with_a_kink_gets_one_branch(seed):
    trained = train(KINKED, seed=seed)
    assert trained.program.count("if ") == 1
    for x in -0.8, -0.3, 0.4, 0.9:
        assert trained.controller()([x]) == pytest.approx(abs(x), abs=0.08)


@pytest.mark.parametrize("actuator", [{"limits": [-3, 3]}, {"values": [0, 1]}])
def test_the_text_is_the_controller_that_was_measured(actuator):
    more = {"training": {"reward": "-(u - abs(x))^2"}, "actuators": {"u": actuator}}
    given = problem("x < 99", {"x": [-1, 1]}, steps=2, update={"x": "x"}, **more)
    trained = train(given, depth=1)
    written = marvel_gen.loads(with_program(given, trained))
    simulator = Simulator(written, lower(written, choose_build(written)))
    runs = simulator.start(simulator.space(1).scenarios(np.linspace(0, 1, 40)[:, None]))
    rows, loop = runs.advance(1, keep_rows=True).rows[:, 0], simulator.loop
    wanted = [trained.controller()(x)[0] for x in rows[:, loop.readings["x"]]]
    assert trained.policy.depth == 1
    assert rows[:, loop.commands["u"]] == pytest.approx(wanted, abs=1e-3)


def test_a_network_can_be_blended_and_simulated_but_not_emitted(marvel_gen_cli, tmp_path):
    def network(readings):
        return np.tanh(readings @ np.array([[-0.7]]))

    trained = train(LINEAR, primitives={"network": network, "away": "x"}, depth=0)
    assert trained.program.startswith("away = x\nu = blend([network, away], ")
    assert abs(readings_under(trained, make_env(LINEAR))[-1, 0]) < 0.01
    (path := tmp_path / "blend.toml").write_text(with_program(LINEAR, trained))
    done = marvel_gen_cli("emit", path, "-o", "out")
    assert done.status == 2 and re.search("`network`.*marvel-gen extract", done.err, re.DOTALL)
    assert list(tmp_path.iterdir()) == [path]


def test_held_choices_of_primitives_are_judged_at_every_step():
    primitives = {"down": "-0.2", "up": "0.2"}
    trained = train(task("-x^2", 12, {"x": "x + u"}), primitives=primitives, depth=1, hold=3)
    commands = [trained.controller()([x])[0] for x in (-0.8, 0.8)]
    assert commands == pytest.approx([0.2, -0.2], abs=0.02)
    assert np.abs(readings_under(trained, make_env(LINEAR))[-1, 0]) < 0.15


@pytest.mark.parametrize("options", [{}, {"leaves": "pid"}, {"primitives": {"a": abs, "b": "-x"}}])
def test_a_saved_program_loads_as_it_was(options, tmp_path):
    trained = train(KINKED, updates=10, **options)
    trained.save(path := tmp_path / "program.json")
    loaded = marvel_gen.TrainedProgram.load(path, options.get("primitives"))
    assert (loaded.text, loaded.reward) == (trained.text, trained.reward)
    assert list(map(loaded.controller(), [0.3, -1])) == list(map(trained.controller(), [0.3, -1]))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[controller]", "cannot be read"),
        ("{}", "cannot be read"),
        ('{"primitives": ["a"]}', "needs the primitive `a`"),
    ],
)
def test_a_file_that_cannot_be_loaded_is_named(text, words, tmp_path):
    (path := tmp_path / "program.json").write_text(text)
    with pytest.raises(marvel_gen.InputError, match=f"program.json.*{words}"):
        marvel_gen.TrainedProgram.load(path)


def test_an_interrupt_is_followed_by_no_more_runs():
    steps = count()

    class Interrupted(Cart):
        def step(self, action):
            if next(steps) == 500:
                raise KeyboardInterrupt
            return super().step(action)

    assert train(Interrupted, runs=4).reward < 0 and next(steps) == 501


def test_a_discrete_gymnasium_task_is_learned():
    trained = train("CartPole-v1", depth=0, updates=15, runs=4)
    assert trained.reward > 100 and trained.text.startswith("# UNPROVED")
    assert trained.controller()([0, 0, 0.1, 1]) == 1


def test_safety_on_the_fitted_model_keeps_the_real_runs_in_range():
    options = {"sensors": ["x", "v"], "depth": 0, "updates": 25, "runs": 4}
    free, safe = train(Cart, **options), train(Cart, safe={"v": (-0.6, 0.6)}, **options)
    assert np.abs(readings_under(free, Cart())[:, 1]).max() > 0.7
    seen = readings_under(safe, Cart())
    assert np.abs(seen[:, 1]).max() <= 0.6 and np.abs(seen[:, 0]).min() < 0.1
    assert free.model_loss is None and safe.model_loss < 0.1


def test_no_loss_on_the_fitted_model_is_still_no_proof(marvel_gen_cli, monkeypatch, tmp_path):
    spec = gymnasium.envs.registration.EnvSpec("Cart-v0", Cart, max_episode_steps=3)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    options = "--safe", "s1=-99:99", "--depth", "0", "--json"
    done = marvel_gen_cli("learn", "--env", spec.id, "-o", "out.toml", *options)
    answer = json.loads(done.out)
    assert (done.status, answer["verdict"], answer["model_loss"]) == (1, "unknown", 0)
    assert (tmp_path / "out.toml").read_text().startswith("# UNPROVED")
    assert marvel_gen_cli("emit", "out.toml", "-o", "out").status == 2


def test_an_interrupt_keeps_the_best_program_so_far():
    seen = []

    def interrupt(iteration):
        seen.append(iteration.loss)
        if len(seen) == 18:
            raise KeyboardInterrupt

    trained = train(LINEAR, progress=interrupt)
    assert len(trained.history) == 18 and trained.reward > seen[0] / 2


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("CartPol-v1", {}, "Did you mean: `CartPole`"),
        ("CartPole-v1", {"safe": {"s9": (0, 1)}}, "`s9` is no sensor"),
        ("CartPole-v1", {"safe": {"s0": (1, 0)}}, "is empty"),
        ("CartPole-v1", {"sensors": "abcde"}, "only 4 observations"),
        ("CartPole-v1", {"sensors": "a", "safe": {"a": (0, 1)}}, "all observations"),
        (LINEAR, {"hold": 2, "safe": {"x": (0, 1)}}, "every step"),
        (LINEAR, {"runs": 1}, "2 runs"),
    ],
)
def test_bad_input_is_named(source, options, words):
    with pytest.raises(marvel_gen.InputError, match=words):
        train(source, **options)
