"""The exact engine on loops that hold, and on near misses that do not."""

import time
from fractions import Fraction
from importlib import resources

import pytest
import z3

from marvel_gen.dynamics.scaling import build_kernel
from marvel_gen.program.loading import loads
from marvel_gen.program.lowering import choose_build
from marvel_gen.verification.smt import engine, solver
from marvel_gen.verification.smt.engine import prove_exactly

PONG = (resources.files("marvel_gen.problem") / "builtin/pong.toml").read_text()
TREE = """
if x - paddle <= 0.3127:
    if x - paddle <= -0.8713:
        if y <= 13.377:
            move = -1
        else:
            move = -1
    elif vx <= -0.4411:
        move = -1
    else:
        move = 0
elif x - paddle <= 1.2093:
    if vx <= 0.2716:
        move = 0
    else:
        move = 1
elif vy <= 0.0132:
    move = 1
else:
    move = 1
"""


def edited(text, *replacements):
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def loop(update, initial, spec, program, rest="", steps=100):
    def lines(text):
        return text.replace("; ", "\n")

    return (
        f'[plant]\nperiod = 1\ninputs = ["u"]\n[plant.update]\n{lines(update)}\n'
        f"[spec]\nsteps = {steps}\n{lines(spec)}\n[spec.initial]\n{lines(initial)}\n"
        f'[controller]\nprogram = """\n{program}\n"""\n{lines(rest)}\n'
    )


def exactly(text, numbers=None, deadline=None, target=None):
    problem = loads(text)
    return prove_exactly(
        problem, build_kernel(problem, choose_build(problem, target, numbers)), deadline
    )


TREE_PONG = PONG[: PONG.index("program")] + f'program = """{TREE}"""'
BIG_PONG = edited(
    PONG,
    *("60 - nx", "147 - nx", "30", "73.5", "40 - ny", "94 - ny", "> 20", "> 47"),
    *("2*move", "3.25*move", "[-2, 2]", "[-3.1, 3.1]", "[-2, -1]", "[-2.3, -0.7]"),
    *("half_paddle = 4", "half_paddle = 5.6", "y >= 10", "y >= 25", "[10, 20]", "[25, 40]"),
    *("steps = 40", "steps = 80"),
)
COUNTER = loop(
    'n = "0 if u > 0 else n + 1"',
    "n = 0",
    'forever = true; safe = "n <= 5000"; goal = "n == 0"',
    "u = 1 if n >= 5000 else 0",
    steps=5001,
)
QUEUE = loop(
    'q = "max(q + (2 if a > 0.5 else 0) - u, 0)"',
    "q = 0",
    'forever = true; safe = "q <= 13"',
    "u = 3 if q >= 10 else 1",
    "[plant.disturbances]; a = [0, 1]; [actuators]; u = { delay = 2, initial = 1 }",
)
THERMOSTAT = loop(
    'T = "T + 0.02*(outside - T) + 0.8*u"',
    "T = [19, 21]",
    'forever = true; safe = "18.3 <= T <= 22"; goal = "T >= 20.5"',
    "if T <= 19:\n    on = 1\nelif T >= 21:\n    on = 0\nu = on",
    "[controller.memory]; on = 0; [plant.disturbances]; outside = [0, 12]; "
    "[sensors]; T = { noise = 0.1, resolution = 0.25, valid = [-40, 85] }",
    steps=40,
)
INTEGRATOR = loop(
    'x = "0.5*x + 0.5*u + d"',
    "x = [-1, 1]",
    'forever = true; safe = "abs(x) <= 2.3"',
    "total = clip(total + 0.1*(1 - x), -2, 2)\nu = total",
    "[controller.memory]; total = 0; [plant.disturbances]; d = [-0.1, 0.1]",
)
TANKS = loop(
    'a = "a - u"; b = "b + u"',
    "a = [4, 6]; b = [4, 6]",
    'forever = true; safe = "a >= 0 and b >= 0 and a + b <= 12"',
    "u = 0.7 if a > b else -0.7",
)
RAMP = loop(
    'x = "x + u + d"',
    "x = [0, 1]",
    'safe = "x <= 1101"; final = "x >= 900"',
    "u = 1",
    "[plant.disturbances]; d = [-0.1, 0.1]",
    steps=1000,
)
SWING = loop(
    'x = "0.6*x - 0.7*v"; v = "0.7*x + 0.6*v + u"',
    "x = [0.9, 1]; v = [0, 0.1]",
    'final = "abs(x) <= 0.6 and abs(v) <= 0.6"',
    "u = clip(-0.2*v, -0.1, 0.1)",
    steps=6,
)
SWITCHED_GAIN = loop(
    'T = "T + 0.1*u*(90 - T) - 0.05*T"',
    "T = 30",
    'forever = true; safe = "28 <= T <= 44"',
    "u = 1 if T < 40 else 0",
)
BOUNDED = "forever = true", "forever = false"

RIGHT = {
    "pong": PONG,
    "pong, bounded": edited(PONG, *BOUNDED),
    "pong, bounded and without a goal": edited(PONG, *BOUNDED, 'goal = "y >= 10"', ""),
    "pong, barely long enough": edited(PONG, "half_paddle = 4", "half_paddle = 3.001"),
    "pong, barely soon enough": edited(PONG, "steps = 40", "steps = 22"),
    "pong, larger": BIG_PONG,
    "pong, by a tree": TREE_PONG,
    "pong, noisy": PONG + "[sensors]\nx = { noise = 0.3 }\npaddle = { resolution = 0.5 }",
    "counter": COUNTER,
    "queue": QUEUE,
    "thermostat": THERMOSTAT,
    "integrator": INTEGRATOR,
    "tanks": TANKS,
    "ramp": RAMP,
    "swing": SWING,
    "switched gain": SWITCHED_GAIN,
}
WRONG = {
    "short paddle": edited(PONG, "half_paddle = 4", "half_paddle = 2.9"),
    "slow paddle": edited(PONG, "2*move", "1.5*move", "half_paddle = 4", "half_paddle = 3"),
    "true only over the reals": edited(PONG, "half_paddle = 4", "half_paddle = 3"),
    "too soon": edited(PONG, "steps = 40", "steps = 19"),
    "paddle shrinks late": edited(PONG, "<= half_paddle", "<= (half_paddle if t < 1e6 else 1)"),
    "spec tightens late": edited(PONG, '"y >= 0"', '"y >= 0 and (t < 1e6 or y >= 1)"'),
    "strict": edited(PONG, '"y >= 0"', '"y > 0"'),
    "counter, one short": edited(COUNTER, "n <= 5000", "n < 5000"),
    "counter, one late": edited(COUNTER, "steps = 5001", "steps = 5000"),
    "counter past float32": loop(
        'n = "n + 1 - u"',
        "n = 16777210",
        'forever = true; safe = "n <= 16777217"',
        "u = 1 if n > 16777216 else 0",
    ),
    "queue": edited(QUEUE, "q <= 13", "q <= 11"),
    "invalid reading": edited(THERMOSTAT, "[-40, 85]", "[-40, 21.25]"),
    "slow drift": edited(TANKS, "b + u", "b + u + 1e-9"),
    "ramp, at the last sample": edited(RAMP, "x <= 1101", "x < 1101"),
    "ramp, final": edited(RAMP, "x >= 900", "x > 900"),
    "swing": edited(SWING, "steps = 6", "steps = 2"),
    "late overflow": loop(
        'x = "0"',
        "x = 0",
        'forever = true; safe = "x <= 1"',
        "m = 1.001*m\nu = 0",
        "[controller.memory]; m = 1",
    ),
    "unbounded reading": loop('x = "x + 1"', "x = 0", 'forever = true; safe = "x >= 0"', "u = 0"),
}
UNSUITABLE = {
    "product": edited(INTEGRATOR, "0.5*x", "0.1*x*x"),
    "function": edited(INTEGRATOR, "0.5*x", "sin(x)"),
    "division by zero": edited(INTEGRATOR, "0.5*x", "0.5*x + 0/0"),
    "smooth": edited(TANKS, "[controller]", '[controller]\nbranches = "smooth"'),
    "continuous": edited(INTEGRATOR, "plant.update", "plant.ode"),
}


@pytest.fixture(autouse=True)
def _units_decide(monkeypatch):
    """However slow the machine."""
    monkeypatch.setattr(solver, "_MOST_SECONDS_A_QUESTION", 60)
    monkeypatch.setattr(solver, "_MOST_CPU_SECONDS", 60)


@pytest.mark.parametrize("name", RIGHT)
def test_proves(name):
    result = exactly(RIGHT[name])
    assert result.proved, result.reason


@pytest.mark.parametrize("name", WRONG)
def test_never_proves(name, monkeypatch):
    monkeypatch.setattr(engine, "_TOTAL_EFFORT", 3_000_000)  # more than any proof above takes
    monkeypatch.setattr(solver, "_MOST_CPU_SECONDS", 5)
    result = exactly(WRONG[name])
    assert result.verdict == "unknown"
    assert result.reason


@pytest.mark.parametrize("name", UNSUITABLE)
def test_declines(name):
    assert exactly(UNSUITABLE[name]) is None


def test_what_float32_breaks_float64_keeps():
    assert exactly(WRONG["counter past float32"], "float64").proved


def test_a_proof_states_its_invariant_and_what_it_covers():
    result = exactly(PONG)
    assert "<= x - paddle <=" in result.argument
    assert result.kernel.proved_steps is None
    covered = {given.name: given.proved for given in result.kernel.inputs}
    assert -1 <= covered["x"][0] <= 0 and 30 <= covered["x"][1] <= 31
    assert result.margins == {"safe": 0, "goal": 0}


def test_a_bounded_proof_expires_and_has_margins():
    result = exactly(edited(RAMP, "1101", "1200", "900", "850"))
    assert result.kernel.proved_steps == 1000
    assert 70 <= result.margins["safe"] <= 99
    assert 35 <= result.margins["final"] <= 50


def test_a_passed_deadline_proves_nothing():
    assert exactly(PONG, deadline=time.monotonic()).verdict == "unknown"


def test_the_same_problem_gets_the_same_argument():
    assert exactly(THERMOSTAT).argument == exactly(THERMOSTAT).argument


def test_z3_is_never_pushed_before_a_check(monkeypatch):
    """A first `push` works through the script outside Z3's limits; a check keeps within them."""
    check, push, counts = z3.Solver.check, z3.Solver.push, []

    def counted(solver):
        solver.checks = 1
        return check(solver)

    def watched(solver):
        counts.append(getattr(solver, "checks", 0))
        push(solver)

    monkeypatch.setattr(z3.Solver, "check", counted)
    monkeypatch.setattr(z3.Solver, "push", watched)
    assert exactly(QUEUE).proved
    assert min(counts) >= 1


def test_a_value_may_have_thousands_of_digits():
    budget = solver.Budget(None)
    budget.left = 10**6
    third = solver.Solver("(declare-const x Real)", budget)
    assert third.example(f"(= (* 3.0 x) 1{'0' * 5000}.0)", ["x"]) == {"x": Fraction(10**5000, 3)}


@pytest.mark.parametrize("name", ["pong", "pong, bounded", "pong, by a tree", "counter"])
def test_fixed_point_takes_one_attempt(name, monkeypatch):
    monkeypatch.setattr(engine, "_TOTAL_EFFORT", engine._ATTEMPT_EFFORT)
    assert exactly(RIGHT[name], "fixed").proved


@pytest.mark.parametrize(("start", "proved"), [(0.4, True), (0.51, False)])
def test_a_proof_may_rest_on_whole_counts(start, proved):
    spec = 'forever = true; safe = "abs(u) <= 0.1"'
    text = loop('x = "x"', f"x = [0, {start}]", spec, "u = x", "[actuators]; u.resolution = 1")
    assert exactly(text).proved == proved
