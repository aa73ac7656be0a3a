"""The simulator must catch a verifier that lies, even by a little."""

from dataclasses import replace

import numpy as np
import pytest
from support.cross_check import cross_check
from support.simulation import TANK, loop

import marvel_gen
from hil_sim.findings import Kind
from marvel_gen.gate import emission
from marvel_gen.simulation.campaigns import simulate
from marvel_gen.verification.results import Flowpipe

DECAY = loop('ode.x = "-x"', start="[1, 2]", steps=3)


def exact_flowpipe():
    samples = np.exp(-np.arange(4))[:, None, None] * [1, 2]
    return Flowpipe(("x",), samples, np.stack([samples[1:, :, 0], samples[:-1, :, 1]], axis=-1))


def findings(problem, **lies):
    return cross_check(problem, replace(marvel_gen.verify(problem), **lies)).covered.first


def test_an_exact_flowpipe_passes():
    assert not findings(DECAY, flowpipe=exact_flowpipe())


@pytest.mark.parametrize(("table", "step"), [("samples", 0), ("samples", 3), ("segments", 1)])
@pytest.mark.parametrize("side", [0, 1])
def test_a_flowpipe_that_is_too_narrow_by_a_hair_fails(table, step, side):
    pipe = exact_flowpipe()
    getattr(pipe, table)[step, 0, side] += 1e-8 * (-1) ** side
    assert findings(DECAY, flowpipe=pipe)[Kind.FLOWPIPE].step == step


@pytest.mark.parametrize("start", ["q - 0.3", "0.3 - q"])
def test_an_initial_state_that_cancels_a_known_parameter_raises_no_alarm(start):
    assert not findings(loop('ode.x = "-x"\nparameters.q = 0.3000001', start=f'"{start}"', steps=1))


def test_a_flowpipe_must_hold_between_samples():
    problem = loop('ode.x = "pi*cos(pi*t)"', steps=1)
    flat = np.tile([-0.5, 0.5], (2, 1, 1))
    found = findings(problem, flowpipe=Flowpipe(("x",), flat, flat[:1]))[Kind.FLOWPIPE]
    assert 0 < found.time < 0.5


def test_proved_readings_that_are_too_narrow_fail():
    kernel = marvel_gen.verify(DECAY).kernel.covering([(0.0, 1.999)], 3)
    assert "outside proof" in findings(DECAY, kernel=kernel)[Kind.STATUS].what


def test_a_tie_refutes_a_proof_of_a_strict_bound():
    problem = loop('update.x = "x + 1"', 'safe = "x < 6"')
    assert findings(problem, verdict="proved")[Kind.SPEC].step == 6


def test_sim_blames_marvel_gen_loudly(monkeypatch):
    problem = marvel_gen.loads(TANK)
    honest = marvel_gen.verify(problem)
    pipe = replace(honest.flowpipe, samples=honest.flowpipe.samples + 0.01)
    monkeypatch.setattr(emission, "verify", lambda *_, **__: replace(honest, flowpipe=pipe))
    result = simulate(problem, device="kernel", runs=8)
    assert not result.passed
    assert "FAILED flowpipe: THIS IS A FAULT IN MARVEL-GEN" in str(result)
