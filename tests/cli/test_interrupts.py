"""Ctrl-C ends the program wherever it is, silently, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest
from support.problems import problem
from support.programs import needs

PATIENCE = 60  # seconds; left alone, each program here would run for far longer
LAG = problem("abs(x) <= 2", {"x": [0.9, 1.1]}, "u = -1.5*x", ode={"x": "u"})
PROGRAM = """
import ctypes, hashlib, sys, time
from pathlib import Path
from marvel_gen.interrupts import has_result, stopping_promptly
from marvel_gen.outputs import write_text, writing

def in_python(mark="ready"):
    Path(mark).touch()
    while True:
        time.sleep(0.01)

def in_c():
    Path("ready").touch()
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

def in_a_callback():
    ctypes.CFUNCTYPE(None)(in_python)()
    in_python()

def disguised():
    try:
        in_python()
    except KeyboardInterrupt:
        raise ImportError

def search(saving):
    has_result.set()
    try:
        in_python()
    except KeyboardInterrupt:
        time.sleep(1)
        saving()
        sys.exit(1)

with stopping_promptly():
    {}
"""


@contextmanager
def started(folder, *arguments, **environment):
    """In a process group of its own, as a shell starts a job."""
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        try:
            yield job
        finally:
            with suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)


def wait_for(job, folder, pattern):
    while not any(folder.glob(pattern)):
        assert job.poll() is None, job.stdout.read()
        time.sleep(0.01)


def stopped(job, number=signal.SIGINT):
    """The status as a shell shows it, and what was printed."""
    job.send_signal(number)
    printed, _ = job.communicate(timeout=PATIENCE)
    return job.returncode if job.returncode >= 0 else 128 - job.returncode, printed


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("work", ["in_python", "in_c", "in_a_callback", "disguised"])
def test_wherever_the_program_is(tmp_path, work, number):
    program = PROGRAM.format(f"with writing('out'): {work}()")
    with started(tmp_path, "-c", program) as job:
        wait_for(job, tmp_path, "ready")
        assert stopped(job, number) == (128 + number, b"")
    assert list(tmp_path.iterdir()) == [tmp_path / "ready"]


def test_a_search_has_time_to_save_its_best(tmp_path):
    program = PROGRAM.format("search(lambda: write_text('out', 'best'))")
    with started(tmp_path, "-c", program) as job:
        wait_for(job, tmp_path, "ready")
        assert stopped(job) == (1, b"")
    assert (tmp_path / "out").read_text() == "best"


def test_a_second_ctrl_c_does_not_wait_for_that(tmp_path):
    with started(tmp_path, "-c", PROGRAM.format("search(lambda: in_python('saving'))")) as job:
        wait_for(job, tmp_path, "ready")
        job.send_signal(signal.SIGINT)
        wait_for(job, tmp_path, "saving")
        for _ in range(10 * PATIENCE):  # a signal that comes too soon counts as a copy of the first
            job.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                job.wait(0.1)
        assert stopped(job) == (130, b"")


@needs("cc")
def test_a_simulation_leaves_the_old_trace(tmp_path):
    (tmp_path / "lag.toml").write_text(LAG.text)
    (tmp_path / "out.csv").write_text("old")
    command = "-m marvel_gen sim lag.toml --runs 100000000 --csv out.csv"
    with started(tmp_path, *command.split()) as job:
        wait_for(job, tmp_path, ".marvel-gen-*")
        status, printed = stopped(job)
    assert status == 130 and b"Traceback" not in printed
    assert (tmp_path / "out.csv").read_text() == "old"
    assert not any(tmp_path.glob(".marvel-gen-*"))
