import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.executors import Inline, faulty
from support.problems import problem

import marvel_gen
from marvel_gen.parallel import crew, shipping
from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.verification import reachability
from marvel_gen.verification.reachability import Prover, Search

pytestmark = pytest.mark.usefixtures("eager")


def prover_of(given):
    return Prover(given, lower(given, choose_build(given)))


def searched(prover, executor, work=math.inf):
    """All that a search found, and the work that it counted."""
    with crew.Crew(executor) as helpers:
        search = Search(prover, prover.model.constants, math.inf, executor and helpers)
        proof = search.run(work) or []
    return search.spent, [(a.claim.box.residuals.tolist(), a.log.tobytes()) for a in proof]


def logistic(safe):
    """A map whose peak is 0.925, and whose polynomials are too coarse on a wide box."""
    return problem(safe, {"x": [0.1, 0.9]}, update={"x": "3.7*x*(1 - x) + u"}, steps=6)


@pytest.mark.parametrize("given", [marvel_gen.load("mountain_car"), logistic("x <= 0.93")])
def test_a_proof_is_the_same_whoever_makes_its_parts(given):
    prover = prover_of(given)
    alone = searched(prover, None)
    assert len(alone[1]) >= 4
    with ThreadPoolExecutor(5) as threads:
        assert searched(prover, threads) == alone
    for executor in Inline(), faulty():
        assert searched(prover, executor) == alone and executor.jobs > 6


@pytest.mark.parametrize("fate", ["drop", "fail", "cancel", "refuse"])
def test_a_part_that_is_lost_is_not_proved(fate):
    """The spec fails on a few narrow parts of the box, and the search has no falsifier."""
    prover, executor = prover_of(logistic("x <= 0.92499")), Inline("do", fate)
    found = searched(prover, executor, 5e6)
    assert found == searched(prover, None, 5e6) and found[1] == [] and executor.jobs > 6


def test_the_parts_of_a_proof_cover_the_box():
    prover = prover_of(logistic("x <= 0.93"))
    parts = np.array(sorted(box[0] for box, _ in searched(prover, faulty())[1]))
    assert parts[0, 0] <= 0.1 and parts[-1, 1] >= 0.9 and (parts[1:, 0] == parts[:-1, 1]).all()


def test_a_worker_of_another_release_is_refused(monkeypatch):
    class Older(Inline):
        def submit(self, *job):
            with monkeypatch.context() as there:
                there.setattr(shipping, "release", lambda: "0.0.1 (abc)")
                return super().submit(*job)

    with pytest.raises(marvel_gen.InputError, match=r"a worker has marvel-gen 0\.0\.1"):
        marvel_gen.verify(logistic("x <= 0.93"), executor=Older())


def test_a_worker_with_other_tapes_does_nothing():
    prover = prover_of(logistic("x <= 0.93"))
    other = prover_of(logistic("x <= 0.94")).model
    with pytest.raises(RuntimeError, match="other tapes"):
        reachability._rebuilt(other.problem, other.kernel, reachability._tapes(prover.model))


def test_a_timeout_ends_the_wait_for_a_silent_executor(monkeypatch):
    monkeypatch.setattr(crew, "_PATIENCE", math.inf)
    result = marvel_gen.verify(logistic("x <= 0.93"), timeout=0.3, executor=Inline("drop"))
    assert result.verdict == "unknown" and "--timeout" in result.reason


def test_an_interrupt_leaves_no_thread(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = threading.enumerate()
    monkeypatch.setattr(crew, "cores", lambda: 4)
    monkeypatch.setattr(crew.Crew, "wait", interrupt)
    with pytest.raises(KeyboardInterrupt):
        marvel_gen.verify(marvel_gen.load("heater"))
    assert threading.enumerate() == before


def test_a_quick_proof_asks_for_no_help():
    assert marvel_gen.verify(marvel_gen.load("b2"), executor=(executor := Inline())).proved
    assert executor.jobs == 0
