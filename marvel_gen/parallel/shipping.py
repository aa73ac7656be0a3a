"""Jobs in other processes, which must run the very same marvel-gen as this one."""

import hashlib
import pickle
import platform
import sys
from collections.abc import Callable
from functools import cache, lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]

from marvel_gen import __version__
from marvel_gen.errors import InputError
from marvel_gen.parallel.stopping import perform

_PACKAGES = "marvel_gen", "hil_sim"


class Lease(NamedTuple):
    """A file that its owner deletes to call off the jobs that run on the same machine."""

    host: str
    path: str


@cache
def release() -> str:
    """The version, and a digest of the source: two checkouts can differ under one number."""
    digest = hashlib.sha256()
    for spec in map(find_spec, _PACKAGES):
        assert spec and spec.origin
        for path in sorted(Path(spec.origin).parent.rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_text("utf-8").encode())
    return f"{__version__} ({digest.hexdigest()[:12]})"


def require_same_release(theirs: str) -> None:
    if theirs != release():
        cause = f"a worker has marvel-gen {theirs}, and this is {release()}"
        raise InputError(cause, "Install the same one on every worker, and restart them.")


def pack(value: object) -> bytes:
    """`pickle.dumps` would refuse the read-only mappings of a Problem."""
    return bytes(cloudpickle.dumps(value))


@lru_cache(maxsize=8)
def _built(recipe: bytes) -> object:
    return pickle.loads(recipe)()


def built_once(build: Callable[..., object], *arguments: object) -> tuple[Any, ...]:
    """For `__reduce__`: each worker builds the object, and keeps it for later jobs."""
    return _built, (pack(partial(build, *arguments)),)


def serve(wanted: str, lease: Lease, job: bytes) -> tuple[str, bytes]:
    """On a worker: its release, and the job's result if that is the `wanted` one.

    Other releases call this function too, so its name and its signature must stay.
    """
    if release() != wanted:
        return release(), b""
    return wanted, pack(perform(pickle.loads(job), _called_off(lease)))


def unpacked(theirs: str, result: bytes) -> Any:
    """The job's result, from what `serve` returned."""
    require_same_release(theirs)
    return pickle.loads(result)


def _called_off(lease: Lease) -> Callable[[], bool]:
    """A worker's test for being no longer needed: dask's own word, or else the lease's end."""
    dask = sys.modules.get("distributed.worker")
    if dask and (worker := getattr(dask.thread_state, "execution_state", {}).get("worker")):
        task = worker.state.tasks[worker.get_current_task()]
        return lambda: bool(task.state == "cancelled")
    return lambda: lease.host == platform.node() and not Path(lease.path).exists()
