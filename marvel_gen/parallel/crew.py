"""Jobs on a `concurrent.futures` executor, which is not relied on to finish them.

A job is a call whose result depends on its arguments alone. One that is lost, cancelled or failed
is made again by the caller. So an executor changes how long a result takes, and nothing else.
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
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Self, TypeVar
from weakref import WeakKeyDictionary

from marvel_gen.interrupts import unfinished
from marvel_gen.parallel.executors import processes
from marvel_gen.parallel.shipping import Lease, pack, release, serve, unpacked
from marvel_gen.parallel.stopping import checkpoint, in_a_job, perform, stopping

Result = TypeVar("Result")
_PATIENCE = 5.0  # seconds without any answer, after which a job counts as lost
_GLANCE = 0.05  # seconds between looks at the clock


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Job(Generic[Result]):
    result: Result  # once `done`

    def __init__(self, call: Callable[[], Result], future: Future[Any]) -> None:
        self.call, self.future, self.done = call, future, False


class _Record:
    """How an executor has behaved, with any crew."""

    trust = 1.0  # halved by each silence, until it answers again
    warned = False

    def warn(self, failure: object) -> None:
        if not self.warned:
            logging.getLogger(__name__).warning("A job was lost, and done again here: %r", failure)
        self.warned = True


_records: WeakKeyDictionary[Executor, _Record] = WeakKeyDictionary()


class Crew:
    """Without an executor, it starts threads or processes of its own with the first job.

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
        self._resources.enter_context(stopping(self._over))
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
        """Within a job, the other cores have jobs of their own."""
        return self._given is not None or (self.width > 1 and not in_a_job.get())

    def start(self, call: Callable[[], Result]) -> Job[Result]:
        future: Future[Any] = Future()
        try:
            if self.shares_memory:
                future = self._executor.submit(perform, call, self._over)
            else:
                future = self._executor.submit(serve, release(), self._lease, pack(call))
        except Exception as error:  # such as a pool that broke when one of its workers died
            future.set_exception(error)
        self.running.append(job := Job(call, future))
        return job

    def wait(self, needed: Job[Any]) -> None:
        """Until some job is done. If the executor stays silent, `needed` is done here."""
        record = _records.setdefault(self._executor, _Record())
        give_up = time.monotonic() + (_PATIENCE * record.trust if self._given else math.inf)
        while not (ended := [job for job in self.running if job.future.done()]):
            checkpoint()
            if time.monotonic() > give_up:
                record.trust /= 2
                self._settle(needed, record)
                return
            wait([job.future for job in self.running], _GLANCE, FIRST_COMPLETED)
        record.trust = 1.0
        for job in ended:
            self._settle(job, record)

    def results(self, calls: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """In order. Only a few are made ahead of the one that is asked for."""
        ahead: deque[Job[Result]] = deque()
        for call in calls:
            ahead.append(self.start(call))
            if len(ahead) >= 2 * self.width:
                yield self._result(ahead.popleft())
        while ahead:
            yield self._result(ahead.popleft())

    def in_shares(
        self, job: Callable[[slice], Callable[[], list[Result]]], items: int, worth: float
    ) -> list[Result]:
        """A result for each item, from jobs that each take a slice. They are `worth` so many."""
        if (count := int(min(worth, items))) < 2 or not self.helps:
            return job(slice(None))() if items else []
        count = min(count, 2 * self.width)
        shares = (slice(i * items // count, (i + 1) * items // count) for i in range(count))
        return [result for share in self.results(map(job, shares)) for result in share]

    def _over(self) -> bool:
        return self._closed or time.monotonic() >= self._deadline

    def _result(self, job: Job[Result]) -> Result:
        while not job.done:
            self.wait(job)
        return job.result

    def _settle(self, job: Job[Any], record: _Record) -> None:
        future = job.future
        if not future.done():
            job.result = job.call()
            future.cancel()
        elif failure := CancelledError() if future.cancelled() else future.exception():
            checkpoint()
            job.result = job.call()  # if the fault is the job's own, this raises it
            record.warn(failure)
        else:
            job.result = future.result() if self.shares_memory else unpacked(*future.result())
        job.done = True
        self.running.remove(job)

    @cached_property
    def _executor(self) -> Executor:
        own = ThreadPoolExecutor if self.shares_memory else processes
        return self._given or self._resources.enter_context(own(self.width))

    @cached_property
    def _lease(self) -> Lease:
        file = self._resources.enter_context(tempfile.NamedTemporaryFile(prefix="marvel-gen-"))  # noqa: SIM115
        unfinished.add(path := Path(file.name))
        self._resources.callback(unfinished.discard, path)
        return Lease(platform.node(), file.name)
