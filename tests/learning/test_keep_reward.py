import json

import pytest
from support.problems import problem

import marvel_gen
from marvel_gen import repair


def greedy(program):
    """The reward asks for a gain of -1, and the spec allows none beyond -0.5."""
    more = {"training": {"reward": "-x^2"}, "update": {"x": "x + u"}}
    return problem("abs(u) <= 0.5", {"x": [-1, 1]}, program, **more)


@pytest.mark.parametrize("program", ["u = -0.1*x", "u = -1.9*x"], ids=["proved", "violated"])
def test_the_reward_rises_to_the_edge_of_the_spec(program):
    result = repair(greedy(program), keep_reward=True)
    assert result.proved and -0.5 <= result.changes[0].new < -0.49
    assert result.rewards[1] >= result.rewards[0]


def test_an_interrupt_keeps_the_proof_and_the_gain_so_far():
    def progress(iteration):
        if iteration.phase == "reward":
            raise KeyboardInterrupt

    result = repair(greedy("u = -0.1*x"), keep_reward=True, progress=progress)
    assert result.proved and result.rewards[1] > result.rewards[0]


def test_a_program_with_no_number_is_left_alone():
    given = problem("x <= 2", {"x": 1}, "u = -x", update={"x": "x + u"})
    assert repair(given, keep_reward=True).problem.text == given.text


def test_the_oscillator_reaches_its_goal_sooner_than_after_plain_repair(marvel_gen_cli):
    def samples_to_goal(*options):
        done = marvel_gen_cli("repair", "oscillator_paper", "-o", "out.toml", "--json", *options)
        assert json.loads(done.out)["verdict"] == "proved"
        return len(marvel_gen.verify(marvel_gen.load("out.toml")).flowpipe.samples)

    assert samples_to_goal("--keep-reward") < samples_to_goal() / 2
