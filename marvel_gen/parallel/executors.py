"""The executors that marvel-gen sets up itself: processes here, or a dask.distributed cluster."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from marvel_gen.errors import InputError, import_extra
from marvel_gen.parallel.shipping import release, require_same_release

_CONNECT_TIMEOUT = 3  # seconds
# loky starts a process that frees the pool's locks after Ctrl-C, and would complain that it had to.
_QUIET_TRACKER = "ignore:resource_tracker"
# Without the padding, glibc gives a campaign's arrays back to the system at every step.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_TOP_PAD_": str(2**26)}


@contextmanager
def processes(count: int) -> Iterator[Executor]:
    """A pool whose workers are killed at the end.

    It is loky's, since the standard pool's workers would import the user's main script.
    """
    from loky import ProcessPoolExecutor  # type: ignore[import-untyped]

    sys.warnoptions.append(_QUIET_TRACKER)
    pool = ProcessPoolExecutor(
        count, initializer=_follow_parent, initargs=(os.getpid(),), env=_ENVIRONMENT
    )
    sys.warnoptions.remove(_QUIET_TRACKER)
    try:
        with ThreadPoolExecutor(1) as starter:  # where Ctrl-C cannot leave a worker half started
            starter.submit(_start_with_ctrl_c_blocked, pool).result()
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _start_with_ctrl_c_blocked(pool: Executor) -> None:
    """Workers inherit a signal mask, which keeps Ctrl-C from them even while they start."""
    if sys.platform != "win32":
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()  # starting it would undo the mask
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        pool.submit(int)  # any job makes the pool start its workers


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    """The executor of the scheduler at this address, if there is an address."""
    if address is None:
        yield None
        return
    with _connect(address) as client:
        _require_workers(client, address)
        yield client.get_executor(pure=False)


def _connect(address: str) -> Any:
    dask = import_extra("distributed", "cluster")
    try:
        dask.comm.get_address_host_port(address)  # with a blank one, Client would start a cluster
        return dask.Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError, OverflowError) as error:
        fix = "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        raise InputError(f"cannot reach `{address}`: {error}", fix, key="--scheduler") from None


def _require_workers(client: Any, address: str) -> None:
    try:
        releases = client.run(release)
    except Exception as error:
        cause = f"a worker cannot run marvel-gen: {error}"
        fix = "Install this marvel-gen on every worker, and on the scheduler."
        raise InputError(cause, fix, key="--scheduler") from None
    if not releases:
        fix = f"Start some with `dask worker {address}`."
        raise InputError("the cluster has no workers", fix, key="--scheduler")
    for theirs in releases.values():
        require_same_release(theirs)
