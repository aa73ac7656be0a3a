import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import marvel_gen
from marvel_gen.dynamics.loop import Loop
from marvel_gen.dynamics.simulator import Simulator
from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.synthesis.knobs import Slots, find_knobs
from marvel_gen.synthesis.rewriting import marked_unproved, retuned, with_controller

PLANT = """# about
[plant]
period = 0.1
inputs = ["u"]
[plant.ode]
x = "u"  # speed
[spec]
steps = 5
safe = "x <= 1"
[spec.initial]
x = 0
"""
AWKWARD = """
    é = x^2 \N{MINUS SIGN} 1.5e-1\N{MULTIPLICATION SIGN}x + -2*(x - 3) / 4  # 7 - 8
    if -5*x + 6 >= 0:
        u = (é  # note:
             - 7*x - -8 - (9) + 1_0*period)
    else:
        u = pid([x], [.5], [11], [12.], [0x0d], window=2) - 14*-15*x + blend([x, 16], [1.7, 1.8])
"""


def problem(program, more=""):
    return marvel_gen.loads(f"{PLANT}[controller]\nprogram = '''{program}'''  # law\n{more}")


def kernel_of(given):
    return lower(given, choose_build(given))


def values_of_knobs(program, more=""):
    given = problem(program, more)
    return [knob.value for knob in find_knobs(given, kernel_of(given))]


@pytest.mark.parametrize(
    ("program", "more", "expected"),
    [
        ("u = clip(2*x, -3, 3) + min(x, 4) + 5*x^2", "", [2, 5]),
        ("u = 1 if 2*x + 3 >= 0 else (4 if x >= 0 else 5)", "", [1, 2, 3, 4, 0, 5]),
        ("on = 1 if x < 0.5 else 0\nu = on", "[actuators]\nu = { values = [0, 1] }", [0.5]),
        ("if m == 1:\n  m = 2\nu = 3*x", "[controller.memory]\nm = 1", [3]),
        ("u = pid([x], [1], [2], [3], [4], window=6)", "", [1, 2, 3, 4]),
        ("u = c*x + 2", "[controller.constants]\nc = 7", [2]),
        ("u = a*x + b + 2", "[controller.gains]\na = 3\nb = {value=1, range=[1, 1]}\nz = 9", [3]),
    ],
)
def test_only_tuning_numbers_are_knobs(program, more, expected):
    assert values_of_knobs(program, more) == expected


@settings(max_examples=25)
@given(st.lists(st.sampled_from([-2.5, -1e-7, 0.125, 3.0, 17.25]), min_size=19, max_size=19))
def test_the_written_program_commands_what_the_searched_constants_do(values):
    given = problem(AWKWARD)
    knobs = find_knobs(given, kernel_of(given))
    written = marvel_gen.loads(retuned(given, knobs, values, "hard")[0])
    searched, rebuilt = (Simulator(p, kernel_of(p)) for p in (given, written))
    slots, table = Slots(searched.loop, knobs), searched.constants.copy()
    table[slots.places] = slots.constants(np.array([values]))[0]
    commands = []
    for simulator, tables in (searched, table[None]), (rebuilt, None):
        runs = simulator.start(simulator.space(1).scenarios(np.empty((1, 0))), tables)
        rows = runs.advance(3, keep_rows=True).rows
        commands.append(rows[0, :, simulator.loop.commands["u"]])
    assert commands[0] == pytest.approx(commands[1], rel=1e-5)
    assert "# 7 - 8" in written.text


def test_signs_are_folded_and_comments_kept():
    given = problem("u = -2*x + 3*x - 4  # mine")
    text, changes = retuned(given, find_knobs(given, kernel_of(given)), [-1, -0.5, -6], "hard")
    assert text == given.text.replace("'''", '"').replace("-2*x + 3*x - 4", "1*x - 0.5*x + 6")
    assert [change[1:] for change in changes] == [(-2, 1), (3, -0.5), (-4, 6)]


def test_gains_are_written_where_they_stand():
    gains = "[controller.gains]\na = 3  # first\nb = { value = 1, range = [0, 2] }  # second\n"
    given = problem("u = a*period*x + b", gains)
    knobs = find_knobs(given, kernel_of(given))
    text, _ = retuned(given, knobs, [-4.5, 1.25], "hard")
    assert text == given.text.replace("a = 3", "a = -4.5").replace("value = 1", "value = 1.25")
    slots = Slots(Loop(given, kernel_of(given), for_points=False), knobs)
    assert slots.constants(np.array([[-4.5, 1.25]])).tolist() == [[np.float32(-0.45), 1.25]]


def test_a_controller_can_be_added_and_the_unproved_mark_comes_off():
    bare = marvel_gen.loads(marked_unproved(PLANT))
    text = with_controller(bare, program="m += x\nu = m\n", branches="smooth", memory={"m": 0})
    controller = marvel_gen.loads(text).controller
    assert text.startswith(PLANT)
    assert (controller.program, controller.branches) == ("m += x\nu = m\n", "smooth")
