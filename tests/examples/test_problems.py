"""Problems from many domains are proved as they stand, and refused when they ask for too much."""

import random
from pathlib import Path

import pytest

import marvel_gen

FOLDER = Path(__file__).parents[2] / "examples" / "problems"
# A bound of each spec, and one that some run just breaks.
TOO_TIGHT = {
    "balancing_robot": ("abs(position) <= 0.085", "abs(position) <= 0.065"),
    "ball_and_beam": ("abs(ball) <= 0.19", "abs(ball) <= 0.152"),
    "battery_charger": ("terminal <= 4.24", "terminal <= 4.206"),
    "boat_track": ("abs(offset) <= 1.1", "abs(offset) <= 0.85"),
    "buck_converter": ("4.25 <= output", "4.41 <= output"),
    "drone_hover": ("abs(roll) <= 0.18", "abs(roll) <= 0.138"),
    "friction_stage": ("abs(position) <= 0.0008", "abs(position) <= 0.0003"),
    "kiln": ("abs(chamber - profile) <= 8", "abs(chamber - profile) <= 5"),
    "levitation": ("abs(gap - 0.01) <= 8e-6", "abs(gap - 0.01) <= 4e-6"),
    "servo": ("abs(angle - setpoint) <= 0.011", "abs(angle - setpoint) <= 0.006"),
    "sliding_valve": ("abs(position) <= 0.002", "abs(position) <= 0.0009"),
    "spindle": ("abs(current) <= 7", "abs(current) <= 6.25"),
    "two_tanks": ("abs(lower - 0.5) <= 0.028", "abs(lower - 0.5) <= 0.018"),
}


def verdict_on(text):
    verification = marvel_gen.verify(marvel_gen.loads(text))
    return verification.verdict, verification.reason


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.toml")))
class TestExample:
    def test_is_proved(self, name):
        assert verdict_on((FOLDER / f"{name}.toml").read_text()) == ("proved", "")

    def test_is_violated_once_tightened(self, name):
        text = (FOLDER / f"{name}.toml").read_text()
        assert verdict_on(text.replace(*TOO_TIGHT[name]))[0] == "violated"


def lookup_tree(leaves, cell, dice, indent=""):
    """A piecewise-constant fit of a PD law, as a decision tree learned from it would be."""
    if leaves == 1:
        angle, rate = (sum(side) / 2 for side in cell.values())
        return f"{indent}torque = {-20 * angle - 5 * rate:.4f}\n"
    name = max(cell, key=lambda name: (cell[name][1] - cell[name][0]) * (name == "angle" or 0.25))
    low, high = cell[name]
    cut = round(low + (high - low) * dice.uniform(0.4, 0.6), 4)
    below = lookup_tree(leaves // 2, cell | {name: (low, cut)}, dice, indent + " ")
    above = lookup_tree(leaves - leaves // 2, cell | {name: (cut, high)}, dice, indent + " ")
    return f"{indent}if {name} <= {cut}:\n{below}{indent}else:\n{above}"


def tree_problem(settled):
    tree = lookup_tree(501, {"angle": (-0.3, 0.3), "rate": (-1.2, 1.2)}, random.Random(0))
    return f"""
        [plant]
        period = 0.02
        inputs = ["torque"]
        [plant.ode]
        angle = "rate"
        rate = "9.81*sin(angle) + torque"
        [spec]
        steps = 150
        forever = true
        safe = "abs(angle) <= 0.25 and (t < 2 or abs(angle) <= {settled})"
        initial = {{ angle = [-0.2, 0.2], rate = [-0.1, 0.1] }}
        [controller]
        program = '''\n{tree}'''
    """


@pytest.mark.parametrize(("settled", "verdict"), [(0.075, "proved"), (0.032, "violated")])
def test_a_tree_of_1001_nodes(settled, verdict):
    assert verdict_on(tree_problem(settled))[0] == verdict
