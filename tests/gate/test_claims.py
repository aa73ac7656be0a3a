from marvel_gen import load, loads
from marvel_gen.problem.claims import claims


def test_a_bounded_proof_says_where_it_ends_and_how_to_ask_for_more():
    said = claims(load("oscillator_paper"))
    assert said.proved[1].endswith(
        "within 120 steps (6 s): -0.05 <= x1 <= 0.05 and -0.05 <= x2 <= 0.05"
    )
    assert "forever = true" in said.duration
    assert "a run ends at its goal: nothing is proved of what follows" in said.assumptions
    assert "readings x1, x2: no noise, no delay" in said.assumptions


def test_what_the_file_models_is_not_assumed_away():
    text = load("motor_current").text.replace("[0.5, 2.0]", "{ range = [0.5, 2], hold = 0.01 }")
    said = claims(loads(text.replace("period = 1e-4", "period = 1e-4\nlatency = [0, 2e-5]")))
    assert said.duration == "for ever"
    assert said.assumptions[2:] == (
        "resistance is constant, in [0.9, 1.1]",
        "inductance is constant, in [0.0009, 0.0011]",
        "setpoint is in [0.5, 2], and jumps no sooner than 0.01 s after the start or its last jump",
        "ripple varies within [-0.02, 0.02]",
        "reading measured: noise of at most 0.005, no delay, a resolution of 0.002",
        "reading target: no noise, no delay",
        "command volts: a delay of 1 period",
        "a latency in [0, 2e-05] s from a sample to its command",
    )
