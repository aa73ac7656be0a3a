import math
import time

import pytest
from support.executors import faulty

import marvel_gen
from marvel_gen.parallel import crew
from marvel_gen.parallel.stopping import checkpoint
from marvel_gen.synthesis import repairing
from marvel_gen.verification.reachability import Prover


def test_a_seed_gives_one_result_on_any_cores_or_executor(eager, monkeypatch):
    def found(cores, executor=None):
        monkeypatch.setattr(crew, "cores", lambda: cores)
        result = marvel_gen.repair(problem, method="random-search", seed=3, executor=executor)
        return result.proved, result.problem.text, result.history

    problem = marvel_gen.load("unicycle")
    alone = found(1)
    assert alone[0] and found(3, executor := faulty()) == alone and executor.jobs >= 6


def test_a_timeout_stops_an_enclosure(monkeypatch):
    def slow(*_):
        end = time.monotonic() + 30
        while time.monotonic() < end:
            checkpoint()
        pytest.fail("it was left to run")

    monkeypatch.setattr(Prover, "score", slow)
    monkeypatch.setattr(repairing, "_LAST_LOOK", math.inf)
    result = marvel_gen.repair(marvel_gen.load("b2"), timeout=0.2)
    assert result.proved and not result.changes
