"""Fixed point through both gates: the proof is about the counts that the code computes."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support.controllers import as_if_proved
from support.cross_check import cross_check

from marvel_gen import load, loads, verify
from marvel_gen.dynamics.simulator import Simulator
from marvel_gen.gate import check, emit, prove
from marvel_gen.program.interpreter import Interpreter
from marvel_gen.program.kernel import Assign, Constant, Opcode, Operation, Reading
from marvel_gen.verification.reachability import Prover
from marvel_gen.verification.verifier import decide

PROVED = "oscillator b1 b2 b3 b4 b6 cartpole pendulum mountain_car motor_current heater pong"


def loop(program, safe, sensor="", actuator="", initial="[0.1, 0.9]", update="x + u", more=""):
    return loads(f"""
        plant = {{ period = 1, inputs = ["u"], update = {{ x = "{update}" }} }}
        sensors.x = {{ value = "x"{sensor and ", " + sensor} }}
        actuators.u = {{ {actuator} }}
        spec = {{ steps = 6, safe = "{safe}", initial = {{ x = {initial} }} }}
        controller.program = '''{program}'''
        {more}
    """)


@pytest.mark.parametrize("name", PROVED.split())
def test_every_proved_built_in_emits(name):
    emission = prove(problem := load(name), numbers="fixed")
    assert emission.proved, emission.reason
    assert "float" not in emission.files[f"{name}.c"]
    assert cross_check(problem, emission.verification, runs=8).covered.first == {}


def test_check_proves_the_same_build_again(tmp_path):
    emit(load("motor_current"), tmp_path, numbers="fixed", optimize="size")
    certificate = json.loads((tmp_path / "motor_current.cert.json").read_text())
    assert (certificate["numbers"], certificate["optimize"]) == ("fixed", "size")
    assert check(tmp_path).proved


@pytest.mark.parametrize("coarse", [{"sensor": "scale = 0.1"}, {"actuator": "scale = 0.1"}])
def test_rounding_to_counts_is_inside_the_proof(coarse):
    def verdict(bound, numbers):
        problem = loop("u = -x", f"step == 0 or abs(x) <= {bound}", **coarse)
        return verify(problem, numbers=numbers).verdict

    assert verdict(0.049, "float32") == verdict(0.051, "fixed") == "proved"
    assert verdict(0.049, "fixed") == "violated"


def test_a_refusal_says_which_signal_needs_more_bits():
    problem = loop("u = -x", "step == 0 or abs(x) <= 1e-6", initial="[0, 1e-3]")
    assert "`x` varies by 0.001, which is only 7 bits" in prove(problem, numbers="fixed").reason
    finer = loop("u = -x", "step == 0 or abs(x) <= 1e-6", *["scale = 6e-8"] * 2, "[0, 1e-3]")
    assert prove(finer, numbers="fixed").proved


def test_the_spec_sees_memory_as_a_real_value():
    def verdict(bound):
        problem = loop("m += 0.25\nu = 0", f"m <= {bound}", more="controller.memory.m = 0")
        return verify(problem, numbers="fixed").verdict

    assert (verdict(1.5), verdict(1.49)) == ("proved", "violated")


def test_a_run_that_leaves_the_word_is_not_proved():
    small = loop("u = 0", "x >= 0")
    kernel = verify(small, numbers="fixed").kernel
    assert not decide(Prover(loop("u = 0", "x >= 0", update="9*x"), kernel), 1e8).proved


@pytest.mark.parametrize(
    ("opcode", "count", "least", "most"), [(Opcode.SHIFT, 3, -7, 0), (Opcode.DIVIDE, 8, -7, 0)]
)
def test_rounding_down_errs_on_one_side(opcode, count, least, most):
    """The next state is 8*floor(x/8) - x."""

    def is_proved(low, high):
        safe, unit = f"step != 1 or {low} <= x <= {high}", "scale = 1"
        problem = loop("u = 0", safe, unit, unit, "[100, 200]", "8*u - x if step == 0 else 100")
        body = (Assign("u", Operation(opcode, (Reading("x"), Constant(count)))),)
        kernel = replace(as_if_proved(problem, numbers="fixed"), body=body)
        return decide(Prover(problem, kernel), 1e8).proved

    # The reading itself is rounded by up to a half.
    assert is_proved(least - 1.01, most + 1.01)
    assert not is_proved(least - 0.49, most + 9)
    assert not is_proved(least - 9, most + 0.49)


def test_the_simulators_tape_gives_the_interpreters_counts():
    program = "m = 0.9*m + x/(2.5 + x*x)\nu = m*x if 3*x > m else -0.37*x"
    more = "controller.memory.m = 0\ncontroller.branches = 'smooth'"
    adc, pwm = "scale = 0.003, offset = -2", "scale = 0.0007, offset = 0.1"
    problem = loop(program, "x < 99", adc, pwm, "[-1, 1]", "sin(9*x + u)", more)
    simulator = Simulator(problem, kernel := as_if_proved(problem, numbers="fixed"))
    space, rows = simulator.space(6), simulator.loop
    runs = simulator.start(space.scenarios(space.samples(100, np.random.default_rng(0))))
    for run in runs.advance(6, keep_rows=True).rows:
        interpreter = Interpreter(kernel)
        for row in run:
            _, [count] = interpreter.step([row[rows.readings["x"]]])
            assert row[rows.memory["m"]] == interpreter.memory["m"]
            assert row[rows.commands["u"]] == pytest.approx(count * 0.0007 + 0.1, abs=1e-12)
