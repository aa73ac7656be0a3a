"""The clocks that the benchmarks share."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PROGRAM = Path(sys.executable).with_name("marvel-gen")
_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10  # in the units of `ru_maxrss`


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def cpu_clock():
    """Over all threads and finished child processes, so a figure holds for one core."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(function, /, *arguments, **options):
    """Its result, and its CPU seconds."""
    start = cpu_clock()
    return function(*arguments, **options), cpu_clock() - start


def least_seconds(work, clock=cpu_clock, keep_on=0.0):
    """The least of three or more tries, since noise only ever adds."""
    tries = []
    while len(tries) < 3 or sum(tries) < keep_on:
        start = clock()
        work()
        tries.append(clock() - start)
    return min(tries)


def own_megabytes():
    """The most that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MEGABYTE


def plain_loop():
    """The yardstick for this machine's speed."""
    x = 0
    for i in range(300_000):
        x = x * 0.5 + i


def process_cost(command, status=0, **options):
    """Of a whole process, which must exit with this status."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=output, stderr=output, **options)
        _, ending, usage = os.wait4(child.pid, 0)
        wall, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(ending)
        if child.returncode != status:
            output.seek(0)
            raise RuntimeError(f"exit status {child.returncode}: {output.read()[-500:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / _MEGABYTE)
