"""Specs that are false only in a corner of the soundness argument, each with a true neighbour."""

import pytest
from support.problems import problem

JUMPY = {"range": [0, 1], "hold": 0.5}
FADING = {"update": {"x": "0.95*x"}, "initial": {"x": [0, 1]}, "period": 1, "steps": 20}
FOLLOWER = {
    "update": {"x": "0.9*x + 0.1*p"},
    "parameters": {"p": JUMPY},
    "initial": {"x": 0},
    "period": 1,
}


def forever(safe, **more):
    return {"safe": safe, "forever": True, **more}


PAIRS = {
    # 0.95^45 is 0.0994.
    "just after the lead into a recurrent set": (
        FADING,
        forever("t < 45 or x < 0.11", goal="x < 2"),
        forever("t < 45 or x < 0.07", goal="x < 2"),
    ),
    "a jump after symbols were reduced within its period": (
        {
            "ode": {"x": "200*(p - x)"},
            "parameters": {"p": JUMPY},
            "initial": {"x": 0},
            "period": 1,
            "steps": 1,
        },
        {"final": "abs(x - p) < 1.5"},
        {"final": "abs(x - p) < 0.5"},
    ),
    "two jumps at the end of one period": (
        {
            "ode": {"x": "2*(p - x)", "y": "2*(q - y)"},
            "parameters": {"p": JUMPY, "q": JUMPY},
            "initial": {"x": 0, "y": 0},
            "period": 1,
            "steps": 3,
        },
        {"final": "abs(x - p) < 1.5 or abs(y - q) < 1.5"},
        {"final": "abs(x - p) < 0.7 or abs(y - q) < 0.7"},
    ),
    "a stillness far longer than the flows from a jump": (
        {**FOLLOWER, "initial": {"x": [0, 1]}},
        forever("2*since(p) < 1000 or x < 1.3"),
        forever("2*since(p) < 1000 or x < 0.99"),
    ),
    "a jump at the first moment that `hold` allows": (
        {**FOLLOWER, "parameters": {"p": {"range": [0, 1], "hold": 3}}, "steps": 3},
        "step < 1 or step > 2 or since(p) >= 1",
        "step < 1 or since(p) >= 1",
    ),
    "a recurring goal, one sample late": (
        {"update": {"x": "0 if x > 2.5 else x + 1"}, "initial": {"x": 0}, "steps": 3},
        forever("x < 4", goal="x < 1.5"),
        forever("x < 4", goal="x < 0.5"),
    ),
    "the sample at which a run ends": (
        {"update": {"x": "x + 1"}, "initial": {"x": [0, 1.5]}},
        {"goal": "x >= 1", "safe": "x <= 2.5"},
        {"goal": "x >= 1", "safe": "x < 2.5"},
    ),
    "a disturbance that a guard has once narrowed": (
        {
            "update": {"x": "1 if w > 0 else 0", "y": "x"},
            "disturbances": {"w": [-1, 1]},
            "initial": {"x": 0, "y": 0},
            "steps": 2,
        },
        {"final": "y - x < 1.5"},
        {"final": "y - x < 0.5"},
    ),
    "a disturbance whose mean over a period is 0": (
        {
            "ode": {"x": "w", "y": "x"},
            "disturbances": {"w": [-1, 1]},
            "initial": {"x": 0, "y": 0},
            "period": 1,
            "steps": 1,
        },
        {"final": "y - x/2 < 0.4"},
        {"final": "y - x/2 < 0.249"},
    ),
}


@pytest.mark.parametrize(("loop", "true", "false"), PAIRS.values(), ids=PAIRS)
def test_only_the_true_spec_is_proved(reachability, loop, true, false):
    assert reachability(problem(true, **loop))
    assert not reachability(problem(false, **loop))
