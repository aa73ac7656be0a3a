"""How long work learns that it is no longer wanted: a thread cannot be stopped from outside."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Result = TypeVar("Result")
in_a_job = ContextVar("in a job", default=False)
_reasons: ContextVar[tuple[Callable[[], bool], ...]] = ContextVar("reasons to stop", default=())


@contextmanager
def stopping(when: Callable[[], bool]) -> Iterator[None]:
    """Inside, and in this thread, `checkpoint` raises once `when()` is true."""
    token = _reasons.set((*_reasons.get(), when))
    try:
        yield
    finally:
        _reasons.reset(token)


def checkpoint() -> None:
    """Long work calls this often. It raises `TimeoutError` once the work is not wanted."""
    for stopped in _reasons.get():
        if stopped():
            raise TimeoutError


def perform(call: Callable[[], Result], called_off: Callable[[], bool]) -> Result:
    """Do a job on a worker, unless and until it is called off."""
    token = in_a_job.set(True)
    try:
        with stopping(called_off):
            checkpoint()
            return call()
    finally:
        in_a_job.reset(token)
