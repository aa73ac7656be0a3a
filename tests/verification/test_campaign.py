"""A slice of the soundness campaign. `benchmarks/soundness.py` runs all of it."""

import re
from collections import Counter
from dataclasses import replace

import pytest
from support.campaign import run_trial
from support.methods import EFFORTS
from support.random_problems import random_problem

import marvel_gen
from marvel_gen.problem.expressions import Apply, Operator, walk
from marvel_gen.verification import conclusions, logs

SEEDS = range(200)
KEYS = (
    "ode", "update", "let", "latency", "range", "hold", "noise", "resolution", "delay", "every",
    "valid", "limits", "values", "fallback", "initial", "goal", "final", "memory", "gains",
)  # fmt: skip


def test_no_simulated_run_refutes_gate_1():
    trials = [run_trial(seed) for seed in SEEDS]
    assert {trial.seed: trial.faults for trial in trials if trial.faults} == {}
    counts = sum((trial.counts for trial in trials), Counter())
    assert counts["proved"] > 0.7 * len(SEEDS), "loose enclosures would test nothing"
    assert counts["false specs"] > 0.7 * len(SEEDS)
    assert all(counts[f"proofs by {effort}"] for effort in EFFORTS)


def test_the_slice_uses_every_feature():
    texts = [random_problem(seed) for seed in SEEDS]
    whole = "".join(texts)
    assert [key for key in KEYS if not re.search(rf"^{key} = \S|\.{key}]\n\w", whole, re.M)] == []
    phrases = "forever = true", "since(", "pid(", "blend(", "elif", '"smooth"', "float64", "fixed"
    assert [phrase for phrase in phrases if phrase not in whole] == []
    laws = [law for text in texts for law in marvel_gen.loads(text).plant.dynamics.values()]
    used = {node.operator for law in laws for node in walk(law) if isinstance(node, Apply)}
    assert set(Operator) - used == {Operator.LIST, Operator.PID, Operator.BLEND}


def _narrow_flowpipes(monkeypatch):
    def narrow(*given, sound=conclusions.flowpipe):
        pipe = sound(*given)
        return replace(pipe, samples=pipe.samples + 1e-6)

    monkeypatch.setattr(conclusions, "flowpipe", narrow)


def _narrow_readings(monkeypatch):
    monkeypatch.setattr(logs, "readings", lambda *given, sound=logs.readings: 0.999 * sound(*given))


def _large_margins(monkeypatch):
    sound = logs.safe_margins
    monkeypatch.setattr(logs, "safe_margins", lambda *given: sound(*given) + 1e-5)


def _no_check(monkeypatch):
    sound = logs.unproved
    monkeypatch.setattr(logs, "unproved", lambda *given: sound(*given) & False)


@pytest.mark.parametrize(
    ("plant_fault", "symptom"),
    [
        (_narrow_flowpipes, "flowpipe: "),
        (_narrow_readings, "status: "),
        (_large_margins, "reported margin"),
        (_no_check, "which a simulated run breaks"),
    ],
)
def test_each_check_can_fail(monkeypatch, plant_fault, symptom):
    plant_fault(monkeypatch)
    assert any(symptom in fault for seed in SEEDS for fault in run_trial(seed).faults)
