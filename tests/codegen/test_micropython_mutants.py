"""Gate 2 accepts the printer's MicroPython, and nothing that means something else."""

import re
from functools import partial

import pytest
from support.controllers import controller, every_feature, tree
from support.mutants import Subject

RANGES = (-1.5, 2.25), (-3, -0.125), (0.125, 1.5)
SWAPS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "+": "-", "-": "+", "*": "+", "/": "*"}
SWAPS |= {"and": "or", "or": "and", "not": "", "min": "max", "max": "min", "|=": "="}
OPERATOR = r"(?<= )([-+*/]|[<>]=?|\|=|and|or|not)(?= )|\b(min|max)(?=\()"


subject_of = partial(Subject, ranges=RANGES, target="micropython")


@pytest.fixture(scope="module")
def full():
    return subject_of(every_feature())


@pytest.fixture(scope="module")
def smooth():
    return subject_of(controller("u = x if x >= 2*y else -y", branches="smooth"))


def test_every_operator(full, smooth):
    # At a limit, clipping or not gives the same command.
    assert full.survivors(OPERATOR, SWAPS.get) == ["if u < U_MIN:", "if u > U_MAX:"]
    assert smooth.survivors(OPERATOR, SWAPS.get) == []


def test_every_number(full, smooth):
    for subject in full, smooth, subject_of(tree(3)):
        survivors = subject.survivors(r"(?<![\w\"])\d+\b", lambda digits: str(int(digits) + 1))
        assert all("ldexp(0, 0)" in line for line in survivors)  # 0 times any power


def test_every_line_is_needed(full):
    assert full.survivors(r"(?m)^.+\n", lambda line: "") == []


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("ldexp(1, -1)", "0.5", "not modelled"),
        ("ldexp(1, -1)", "1 / 2", "not modelled"),
        ("ldexp(1, -1)", "ldexp(1048576, -21)", "not exact"),
        ("ldexp(1, -1)", "ldexp(1, -127)", "not exact"),
        ("ldexp(1, -1)", "ldexp(1, 128)", "not exact"),
        ("v = _1", "v = 1", "value of type"),
        ("_2 * error", "2 * error", "not modelled"),
        ("_2 * error", "error * _2 + _0", "may not be"),
        ("bad = 0", "bad = 0; spare = x / y", "ZeroDivisionError"),
        ('float("inf"), b', 'float("inf"), a', "not modelled"),
        ("absolute(error)", "abs(error)", "not modelled"),
        ("absolute(error) > z", "error == z", "not modelled"),
        ("not X_PROVED_MIN <= x <= X_PROVED_MAX", "x < X_PROVED_MIN or x > X_PROVED_MAX", "may"),
        ("x, y, z = sensors", "y, x, z = sensors", "may not be"),
        ("x, y, z = sensors", "x, y, z, w = sensors", "not modelled"),
        ("commands[1] = v", "commands[-1] = v", "not modelled"),
        ("commands[1] = v", "commands[2] = v", "not modelled"),
        ("commands[1] = v", "sensors[1] = v", "not modelled"),
        ("commands[1] = v", "commands[1] = v; self.step = v", "not modelled"),
        ("bad = 0", "bad = 0; commands = 0", "not modelled"),
        ("bad = 0", "bad = 0; min = 0", "not modelled"),
        ("bad = 0", "bad = 0; __x = 0", "special"),
        ("bad = 0", "bad = 0; print(x)", "not modelled"),
        ("bad = 0", "bad = 0if x < y else 0", "not modelled"),
        pytest.param("bad = 0", f"bad = {'-' * 10_000}0", "too deeply", id="many signs"),
        ("class Controller:", "def f(): break\nclass Controller:", "never called"),
        ("v = _0\n", "v = _0; _2 = v\n", "before it is assigned"),
        ("return BAD_READING", "return", "not modelled"),
        ("return BAD_READING", "return _2", "type float"),
        ("self.sensor_mask = 0", "self.sensor_mask = 0; return 0", "returns a value"),
        ("sensors, commands)", "commands, sensors)", "not modelled"),
        ("sensors, commands)", "sensors, commands=0)", "not modelled"),
        ("    def step", "    @staticmethod\n    def step", "not modelled"),
        ("class Controller:", "class Controller(list):", "not modelled"),
        ("class Controller:", "def min(a, b): return a\nclass Controller:", "twice"),
        ("class Controller:", "_2 = 3\nclass Controller:", "twice"),
        ("class Controller:", "import machine\nclass Controller:", "not modelled"),
        ("isfinite, ldexp", "isinf as isfinite, ldexp", "not modelled"),
        ("from math", "from cmath", "not modelled"),
        ("return -x if x < _0 else x", "return absolute(x)", "too deeply"),
        ("bad = 0", "bad = 0  # \r        x = y", "holds"),
        ("bad = 0", "bad = 0; \uff58 = y", "holds"),
        ("from math", "# coding: utf-7\nfrom math", "holds"),
        ('SHA256 = "', 'SHA256 = "0', "hash"),
    ],
)
def test_mutants(full, old, new, fault):
    assert re.search(fault, full.fault_after(old, new))


@pytest.fixture(scope="module")
def viper():
    problem = controller(
        "m = clip(m + x/y, -2, 2)\nu = m if abs(x) >= 2*y else -y",
        actuators={"u": 'limits = [-1, 1], fallback = "hold"'},
        tables="[controller.memory]\nm = 0",
        branches="smooth",
    )
    return subject_of(problem, module="law_viper.py", numbers="fixed")


def test_every_number_and_line_in_fixed_point():
    problem = controller("m = m + 0.3*x\nu = m - y", tables="[controller.memory]\nm = 0")
    subject = subject_of(problem, numbers="fixed")
    survivors = subject.survivors(r"(?<![\w\".])\d+\b(?!\.)", lambda digits: str(int(digits) + 2))
    assert survivors == []
    assert subject.survivors(r"(?m)^.+\n", lambda line: "") == []


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("int(sensors[0])", "sensors[0]", "type object"),
        ("int(sensors[0])", "int(sensors[2])", "not modelled"),
        ("int(sensors[0])", "ptr32(sensors)[0]", "not modelled"),
        ("int(TABLE[cell])", "int(TABLE[cell - 1])", "differ"),
        ("31744,", "31745,", "differ"),
        ("const(5)", "5", "not modelled"),
        ("const(5)", "const(6)", "differ"),
        ("bad = 0", "bad = 0; OK = 0", "not modelled"),
        ("bad = 0", "bad = 0; spare = 1073741824", "not a count"),
        ("bad = 0", "bad = 0; spare = x * 2", "31 bits"),
        (" // ", " / ", "not modelled"),
        ("commands) -> int", "commands)", "not modelled"),
        ("commands) -> int", "commands: ptr32) -> int", "not modelled"),
        ("x: int", "x: uint", "not modelled"),
        ("@micropython.viper", "@micropython.asm_thumb", "not modelled"),
        ("(1, 23)", "(1, 19)", "not modelled"),
        ("self.last_u = u", "self.last_u = 0", "differ in the last command"),
    ],
)
def test_viper_mutants(viper, old, new, fault):
    assert re.search(fault, viper.fault_after(old, new))


def test_equality_must_be_the_one_that_no_nan_passes():
    subject = subject_of(controller("u = 1 if x*x == y*y else 2"))
    assert "not modelled" in subject.fault_after("a <= b <= a", "a == b")
    assert "may not be" in subject.fault_after("if equal", "if not equal")


def test_a_thousand_nodes_are_not_enumerated():
    assert "unset" in subject_of(tree(500)).fault_after("commands[0] = u", "u = u")
