"""Jobs on a `concurrent.futures` executor, which is not relied on to finish them.

A job is a call whose result depends on its arguments alone. One that is lost, cancelled or failed
is made again by the caller. A result that does arrive is trusted to be that call's.
"""

import logging
import math
import os
import platform
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Self, TypeVar
from weakref import WeakKeyDictionary

from marvel_gen.interrupts import unfinished
from marvel_gen.parallel.executors import processes
from marvel_gen.parallel.shipping import Lease, pack, release, serve, unpacked
from marvel_gen.parallel.stopping import checkpoint, in_a_job, perform, stopping

Result = TypeVar("Result")
_log = logging.getLogger(__name__)
_PATIENCE = 5.0  # seconds without any answer, after which a job counts as lost
_CHECKPOINT_EVERY = 0.05  # seconds, while waiting


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Job(Generic[Result]):
    result: Result  # once `done`

    def __init__(self, call: Callable[[], Result], future: Future[Any]) -> None:
        self.call, self.future, self.done = call, future, False


@dataclass
class _Reputation:
    """How an executor has behaved. It outlives a crew, as one search makes many crews."""

    silences: int = 0  # in a row; each halves the time that it is given to answer
    has_failed: bool = False


_reputations: WeakKeyDictionary[Executor, _Reputation] = WeakKeyDictionary()


class Crew:
    """Runs jobs on the executor, or else on threads or processes that the first job starts.

    Inside its `with` block, `checkpoint` raises `TimeoutError` after the deadline. Leaving the
    block calls off the jobs that are left, which end at their next `checkpoint`.
    """

    def __init__(
        self,
        executor: Executor | None = None,
        deadline: float = math.inf,
        in_processes: bool = False,
    ) -> None:
        self._given, self._deadline = executor, deadline
        self.shares_memory = (
            isinstance(executor, ThreadPoolExecutor) if executor else not in_processes
        )
        self.running: list[Job[Any]] = []
        self._closed = False
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        self._resources.enter_context(stopping(self._is_over))
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        with self._resources:
            for job in self.running:
                job.future.cancel()

    @cached_property
    def width(self) -> int:
        """How many jobs can run at once. The interface of an executor does not say."""
        if client := getattr(self._given, "_client", None):  # dask's
            with suppress(Exception):  # if its scheduler is gone, the jobs will tell
                return max(sum(client.nthreads().values()), 1)
        return getattr(self._given, "_max_workers", None) or cores()

    @property
    def helps(self) -> bool:
        """Is there anything to gain by starting jobs? Within a job, all cores are busy already."""
        return self._given is not None or (self.width > 1 and not in_a_job.get())

    def start(self, call: Callable[[], Result]) -> Job[Result]:
        try:
            future = self._submit(call)
        except Exception as error:  # such as a pool that broke when one of its workers died
            future = Future()
            future.set_exception(error)
        job = Job(call, future)
        self.running.append(job)
        return job

    def wait(self, needed: Job[Any]) -> None:
        """Wait until some job is done. If the executor stays silent, do `needed` here."""
        reputation = self._reputation
        patience = _PATIENCE * 0.5**reputation.silences if self._given else math.inf
        give_up = time.monotonic() + patience
        while not (ended := [job for job in self.running if job.future.done()]):
            checkpoint()
            if time.monotonic() > give_up:
                reputation.silences += 1
                self._collect(needed)
                return
            wait([job.future for job in self.running], _CHECKPOINT_EVERY, FIRST_COMPLETED)
        reputation.silences = 0
        for job in ended:
            self._collect(job)

    def results(self, calls: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """The calls' results, in order. Only a few are started before they are asked for."""
        ahead: deque[Job[Result]] = deque()
        for call in calls:
            ahead.append(self.start(call))
            if len(ahead) >= 2 * self.width:
                yield self._result(ahead.popleft())
        while ahead:
            yield self._result(ahead.popleft())

    def in_slices(
        self, call_for: Callable[[slice], Callable[[], list[Result]]], items: int, most_jobs: float
    ) -> list[Result]:
        """A result for each of so many items, from jobs that each take a slice of them."""
        jobs = int(min(most_jobs, items))
        if jobs < 2 or not self.helps:
            return call_for(slice(None))() if items else []
        jobs = min(jobs, 2 * self.width)
        slices = (slice(i * items // jobs, (i + 1) * items // jobs) for i in range(jobs))
        return [result for part in self.results(map(call_for, slices)) for result in part]

    def _is_over(self) -> bool:
        return self._closed or time.monotonic() >= self._deadline

    def _submit(self, call: Callable[[], object]) -> Future[Any]:
        if self.shares_memory:
            return self._executor.submit(perform, call, self._is_over)
        return self._executor.submit(serve, release(), self._lease, pack(call))

    def _result(self, job: Job[Result]) -> Result:
        while not job.done:
            self.wait(job)
        return job.result

    def _collect(self, job: Job[Any]) -> None:
        """Take the job's result from its future if that has one, and else make it here."""
        future = job.future
        if not future.done():
            job.result = job.call()
            future.cancel()
        elif failure := CancelledError() if future.cancelled() else future.exception():
            checkpoint()
            job.result = job.call()  # if the fault is the job's own, this raises it
            if not self._reputation.has_failed:
                _log.warning("A job was lost, and done again here: %r", failure)
            self._reputation.has_failed = True
        else:
            job.result = future.result() if self.shares_memory else unpacked(*future.result())
        job.done = True
        self.running.remove(job)

    @property
    def _reputation(self) -> _Reputation:
        return _reputations.setdefault(self._executor, _Reputation())

    @cached_property
    def _executor(self) -> Executor:
        own = ThreadPoolExecutor if self.shares_memory else processes
        return self._given or self._resources.enter_context(own(self.width))

    @cached_property
    def _lease(self) -> Lease:
        """It ends when the crew does, or the program."""
        file = self._resources.enter_context(tempfile.NamedTemporaryFile(prefix="marvel-gen-"))  # noqa: SIM115
        unfinished.add(path := Path(file.name))
        self._resources.callback(unfinished.discard, path)
        return Lease(platform.node(), file.name)
