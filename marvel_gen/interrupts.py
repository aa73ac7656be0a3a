"""Ctrl-C, `kill` and a closed terminal stop the program at once, and without a traceback.

Each raises `KeyboardInterrupt`, so that children and temporary files are cleared away. But Python
hears no signal inside LLVM, Z3 or compiled code, so a thread ends the program if it lingers.
"""

import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_GRACE = 0.5  # seconds that the main thread has to stop by itself
_RETRY = 0.02  # seconds until a KeyboardInterrupt that was swallowed is raised again
_SHOW_CURSOR = "\x1b[?25h"  # a progress bar hides it
_SIGNALLED = 128  # an exit status, to which shells add the signal's number

unfinished: set[os.PathLike[str]] = set()  # files to delete, however the program is stopped
has_result = threading.Event()  # set by a search, which then has time to save its best
_received: list[int] = []  # the signals that Python's handler has seen


@contextmanager
def stopping_promptly() -> Iterator[None]:
    """Wraps the whole program, in its main thread. The handlers are never taken down."""
    _start_watchdog()
    sys.unraisablehook = _raise_again
    for number in _SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, _interrupt)
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=_restore_defaults)
    try:
        yield
    except BaseException as error:  # libraries turn a KeyboardInterrupt into all kinds of error
        if _received and not _is_verdict_of_search(error):
            _clear_up()
            signal.signal(_received[0], signal.SIG_DFL)
            signal.raise_signal(_received[0])  # unlike an exit status, this stops a shell's loop
        raise


def _is_verdict_of_search(error: BaseException) -> bool:
    """An interrupted search saves its best, and then exits with the status of its verdict."""
    is_exit = isinstance(error, SystemExit) and error.code != _SIGNALLED + signal.SIGINT
    return is_exit and has_result.is_set()


def _interrupt(number: int, _: object) -> None:
    """Raises only once: `timeout` and `make` pass on a signal that the program has had already."""
    _received.append(number)
    if len(_received) == 1:
        raise KeyboardInterrupt


def _restore_defaults() -> None:
    """In a forked child, whose signals would otherwise wake the parent's watchdog."""
    signal.set_wakeup_fd(-1)
    for number in _SIGNALS:
        if signal.getsignal(number) is _interrupt:
            signal.signal(number, signal.SIG_DFL)


def _raise_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception in a finaliser or a callback from C, so raise it again later."""
    if lost.exc_type is KeyboardInterrupt:
        from ctypes import c_ulong, py_object, pythonapi

        request = c_ulong(threading.get_ident()), py_object(KeyboardInterrupt)
        threading.Timer(_RETRY, pythonapi.PyThreadState_SetAsyncExc, request).start()
    elif not _received:
        sys.__unraisablehook__(lost)


def _start_watchdog() -> None:
    """The number of each signal is written to a socket, even while the main thread is in C."""
    listener, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())
    threading.Thread(target=_watch, args=[listener], daemon=True).start()


def _watch(listener: socket.socket) -> None:
    """End a program that outlives a signal. A search that is saving waits for a second one."""
    number = _next_signal(listener)
    time.sleep(_GRACE)
    if has_result.is_set():
        _tell("\nSaving the best result so far. Ctrl-C again drops it.\n")
        while select.select([listener], [], [], 0)[0]:
            listener.recv(1)  # a copy of the first signal
        number = _next_signal(listener)
    _clear_up()
    os._exit(_SIGNALLED + number)


def _next_signal(listener: socket.socket) -> int:
    while (number := listener.recv(1)[0]) not in _SIGNALS:
        pass
    return number


def _clear_up() -> None:
    for path in tuple(unfinished):
        with suppress(OSError):
            os.unlink(path)  # noqa: PTH108 (pathlib is slow to import)
    _tell(_SHOW_CURSOR)


def _tell(text: str) -> None:
    if os.isatty(2):
        with suppress(OSError):
            os.write(2, text.encode())
