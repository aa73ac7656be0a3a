import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.executors import Inline, faulty
from support.programs import needs

import marvel_gen
from marvel_gen.parallel import crew
from marvel_gen.parallel.executors import processes
from marvel_gen.simulation.reference import BatchKernel


@pytest.fixture(autouse=True)
def small_batches(eager, monkeypatch):
    monkeypatch.setattr(BatchKernel, "capacity", 8)
    monkeypatch.setattr(crew, "cores", lambda: 1)


@pytest.mark.parametrize(
    ("name", "device"),
    [
        ("pendulum", "kernel"),
        pytest.param("b5", "host", marks=needs("cc")),
        pytest.param("b2", "micropython", marks=needs("micropython")),
        pytest.param("b2", "cortex-m0", marks=needs("arm-none-eabi-gcc")),
    ],
)
def test_findings_are_the_same_whoever_makes_the_runs(name, device, tmp_path):
    def found(executor):
        csv = tmp_path / "runs.csv"
        plan = {"runs": 40, "steps": 9, "faults": 9, "csv": csv}
        result = marvel_gen.simulate(problem, device=device, executor=executor, **plan)
        return result.to_json(), csv.read_bytes()

    problem = marvel_gen.load(name)
    alone = found(None)
    assert alone[0]["runs"] >= 40 and found(executor := faulty()) == alone and executor.jobs >= 6
    with ThreadPoolExecutor(3) as threads:
        assert found(threads) == alone


def test_a_small_campaign_asks_for_no_help():
    marvel_gen.simulate(marvel_gen.load("b2"), device="kernel", runs=8, executor=(idle := Inline()))
    assert idle.jobs == 0


UNGUARDED = """
import multiprocessing
import marvel_gen
from marvel_gen.parallel import crew
from marvel_gen.simulation import sharing

print("started")
sharing._WORTH_SHARING, crew.cores, workers = 0.0, lambda: 2, set()
result = marvel_gen.simulate(
    marvel_gen.load("b2"),
    device="kernel",
    runs=4000,
    progress=lambda _: workers.update(child.pid for child in multiprocessing.active_children()),
)
print(result.runs, result.passed, *workers)
"""


def test_a_script_needs_no_main_guard_and_leaves_no_process(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(UNGUARDED)
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    words = ran.stdout.split()
    assert (words[:3], len(words), ran.stderr) == (["started", "4000", "True"], 5, "")
    for worker in words[3:]:
        with pytest.raises(ProcessLookupError):
            os.kill(int(worker), 0)


def test_workers_cannot_hear_ctrl_c_and_load_no_gate():
    script = "__import__('marvel_gen.simulation.sharing') and set(__import__('sys').modules)"
    with processes(1) as pool:
        assert signal.SIGINT in pool.submit(signal.pthread_sigmask, signal.SIG_BLOCK, []).result()
        assert not {"numba", "z3"} & pool.submit(eval, script).result()
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])
