"""The exact engine on loops that hold, and on near misses that do not."""

import time
from importlib import resources

import pytest

from marvel_gen.program.loading import loads
from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.verification.smt import engine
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


def exactly(text, numbers=None, deadline=None):
    problem = loads(text)
    return prove_exactly(problem, lower(problem, choose_build(problem, numbers=numbers)), deadline)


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


@pytest.mark.parametrize("name", RIGHT)
def test_proves(name):
    result = exactly(RIGHT[name])
    assert result.proved, result.reason


@pytest.mark.parametrize("name", WRONG)
def test_never_proves(name, monkeypatch):
    monkeypatch.setattr(engine, "_TOTAL_EFFORT", 3_000_000)  # more than any proof above takes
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


def test_the_deadline_holds_on_long_rationals():
    """Sixteen periods of this once kept Z3 busy for minutes, outside any of its limits."""
    text = """
        [plant]
        period = 1
        inputs = ["u"]
        parameters.q = [0.4315966, 0.4578634]
        disturbances.w = [-0.0263586, 0.0263586]
        update.a = "a + 0.29418*(-0.66114*a + 624.69*b + u + w)"
        update.b = "b + 0.00029418*(100*b - 0.62469*a + w)"
        [sensors]
        first = { value = "a", noise = 0.0099288, resolution = 0.0195351 }
        second = "1000*b"
        third = "q"
        [actuators]
        u.resolution = 0.0227301
        [spec]
        steps = 16
        goal = "a < 0.36221"
        safe = "t < 14.6 or b >= -0.003"
        initial.a = "0.041041 + 0.5*q"
        initial.b = ["0.001*(0.10117 + 0.5*q)", "0.001*(0.10117 + 0.5*q) + 7.8825e-06"]
        [controller]
        program = '''
        u = blend([-0.42221*first + 0.067782*second - 0.15977, -first], [0.3, -0.2], 0.7)
        '''
    """
    assert exactly(text, deadline=time.monotonic() + 1).verdict == "unknown"
