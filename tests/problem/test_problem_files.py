from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marvel_gen import InputError, load, loads
from marvel_gen.problem.claims import claims
from marvel_gen.problem.constants import constant_value
from marvel_gen.problem.files import builtin_names
from marvel_gen.problem.parsing import parse_condition, parse_number
from marvel_gen.program.lowering import choose_build, lower

BASE = '''[plant]
period = 0.001
inputs = ["u"]
[plant.ode]
x = "-x + u"
[spec]
steps = 10
safe = "x <= 1"
[spec.initial]
x = [0, 1]
[controller]
program = """
if x > 0:
    u = -1
else:
    u = 1
"""
'''
ODE, LAW, END = "-x + u", "u = -1", '1\n"""\n'
PROGRAM, LINE = "controller.program", "controller.program, line 2"
ONES = f"[{'1, ' * 30}]"


def added(text):
    return END, END + text


def kernel(problem):
    return lower(problem, choose_build(problem))


# The edit, then the key, part of the cause and part of the fix.
ERRORS = [
    ("period", "peroid", "plant.peroid", "unknown key", "`period`"),
    ("[plant]", "format = 2\n[plant]", "format", "reads format 1", "Upgrade"),
    ("steps = 10\n", "", "spec", "`steps` is missing", "Add"),
    ('safe = "x <= 1"', "", "spec", "nothing to prove", "`goal`"),
    ('safe = "x <= 1"', 'final = "x < 1"\ngoal = "x < 1"', "spec.final", "`goal`", "Keep one"),
    ('safe = "x <= 1"', 'final = "x < 1"\nforever = true', "spec.final", "`forever`", "Keep one"),
    ('safe = "x <= 1"', 'safe.final = "x <= 1"', "spec.safe", "cannot name a clause", "Rename"),
    ("x <= 1", "x + 1", "spec.safe", "not a condition", "comparisons"),
    ("[0, 1]", "[1, 0]", "spec.initial.x", "above high", "Swap"),
    ("x = [0, 1]", "", "spec.initial", "`x` is missing", "Add"),
    ("inputs", "latency = [0, 0.001]\ninputs", "plant.latency", "below one period", "`delay`"),
    (ODE, "xx", "plant.ode.x", "unknown name `xx`", "`x`"),
    (ODE, "sine(x)", "plant.ode.x", "unknown function", "`sin`"),
    (ODE, "x.real", "plant.ode.x", "not part of the language", "Use numbers"),
    (ODE, "2x", "plant.ode.x", "cannot read", "`2*x`"),
    (*added("[plant.parameters]\nx = 1"), "plant.parameters", "already", "Rename"),
    (*added("[plant.disturbances]\nd = [1, 0]"), "plant.disturbances.d", "above high", "Swap"),
    (*added("[actuators]\nu = { values = [-1, 1] }"), "actuators.u", "fallback 0", "`fallback`"),
    (*added("[actuators]\nuu = {}"), "actuators", "not an input", "`u`"),
    (*added('[sensors]\ny = "x"'), "controller.program, line 1", "not measured", "[sensors]"),
    (LAW, "v = 1", PROGRAM, "not assigned on every path", "`else`"),
    (LAW, "u = u", LINE, "before it is assigned", "memory"),
    (LAW, "u = sin(x)", LINE, "maths library", "sensor"),
    (LAW, "while x: pass", LINE, "not part of the language", "`name = value`"),
    (LAW, "u = blend([x], [1], 0)", LINE, "temperature", "default"),
    # Past a limit.
    (ODE, "9^9^9^9", "plant.ode.x", "no finite value", "rescale"),
    (ODE, "(" * 10_000 + "x" + ")" * 10_000, "plant.ode.x", "nested", ""),
    (ODE, "-" * 5000 + "x", "plant.ode.x", "deeper", "Split"),
    (ODE, "1e999999999", "plant.ode.x", "outside", "Rescale"),
    (ODE, "0." + "1" * 300_000, "plant.ode.x", "digits", "Round"),
    (ODE, "0x" + "f" * 300_000, "plant.ode.x", "digits", "Round"),
    (ODE, "(1 if 0 < " * 30 + "x" + " < 1 else 0)" * 30, "plant.ode.x", "terms", "Simplify"),
    ("steps = 10", f"steps = {10**12}", "spec.steps", "10000000", ""),
    (LAW, "u = " + "blend([1, 1], [1, " * 30 + "1" + "])" * 30, LINE, "expands", "fewer"),
    (LAW, f"u = pid({f'{ONES}, ' * 5}100)", LINE, "memory variables", "shorter"),
    (LAW, f"u = blend([{'x, ' * 300}], [{'1, ' * 300}])", LINE, "entries", "several"),
]


@pytest.mark.parametrize("case", ERRORS, ids=lambda case: f"{case[2]}: {case[3]}")
def test_an_error_shows_at_load_with_file_key_cause_and_fix(case, tmp_path):
    old, new, key, cause, fix = case
    (path := tmp_path / "job.toml").write_text(BASE.replace(old, new))
    with pytest.raises(InputError) as raised:
        load(path)
    assert (raised.value.file, raised.value.key) == (str(path), key)
    assert cause in raised.value.cause
    assert fix in raised.value.fix


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BASE + "[actuators]\nu = { values = [0, 1] }", "outside its `values`"),
        (BASE.replace("x > 0", "x == 0") + 'branches = "smooth"', "smooth guard"),
        (BASE.replace(LAW, "u = 1e40"), "too large for float32"),
    ],
)
def test_an_error_of_one_build_shows_when_it_is_lowered(text, cause):
    problem = loads(text)
    with pytest.raises(InputError, match=cause):
        kernel(problem)


@pytest.mark.parametrize(
    "text",
    [
        "\N{BYTE ORDER MARK}" + BASE,
        BASE.replace("\n", "\r\n"),
        BASE.replace("    ", "\t"),
        BASE.replace("if x", "# a note\n  if x").replace("else", "  else"),
        BASE.replace("-", "\N{MINUS SIGN}"),
        BASE.replace("0.001", '"1e-3"'),
        BASE.replace("0.001", '"1/1000"'),
    ],
)
def test_a_file_as_people_save_it_means_the_same(text, tmp_path):
    (path := tmp_path / "job.toml").write_bytes(text.encode())
    for problem in load(path), loads(text):
        assert problem.plant == loads(BASE).plant
        assert kernel(problem) == kernel(loads(BASE))


@pytest.mark.parametrize(
    ("text", "value"),
    [("1 + 2^3", "9"), ("-2^2", "-4"), ("2^3^2", "512"), ("3*2^-1", "3/2"), ("0.1 + 0.2", "3/10")],
)
def test_powers_bind_tightly_and_decimals_are_exact(text, value):
    assert constant_value(parse_number(text), {}) == Fraction(value)


@pytest.mark.parametrize("name", builtin_names())
def test_every_builtin_loads(name):
    assert load(name).name == name


TOKENS = "x 1 0 9 .5 1e400 1_0 1j ( ) [ ] , + - * / ^ < == if else not and min since = ; ' é \0"


@given(st.lists(st.sampled_from([*TOKENS.split(" "), " ", "\n"])).map("".join) | st.text())
def test_any_text_is_read_or_refused(text):
    for parse in parse_number, parse_condition:
        try:
            assert parse(text) == parse(f" {text}\n")
        except InputError as error:
            assert error.cause


def test_control_characters_are_blanked_and_cost_no_clause():
    text = BASE.replace('safe = "x <= 1"', r'safe = { "a\u001b" = "x <= 1 # \u0007" }')
    problem = loads(text)
    assert list(problem.spec.safe) == ["a "] and claims(problem).proved[0].isprintable()
    with pytest.raises(InputError, match="differ only in control characters"):
        loads(text.replace("safe = { ", 'safe = { "a " = "x <= 0", '))
