"""Ctrl-C, `kill` and a closed terminal stop the program at once, and without a traceback.

Each raises `KeyboardInterrupt`, so that children and temporary files are cleared away. But Python
hears no signal inside LLVM, Z3 or compiled code, so a thread ends the program if it lingers.
"""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_GRACE = 0.5  # seconds
_AGAIN = 0.02  # seconds
_SHOW_CURSOR = "\x1b[?25h"  # a progress bar hides it
_STOPPED = 128  # plus the signal's number, as shells have it

unfinished: set[os.PathLike[str]] = set()  # files to delete, however the program is stopped
has_result = threading.Event()  # set by a search, which then has time to save its best
_received: list[int] = []


@contextmanager
def stopping_promptly() -> Iterator[None]:
    """For the whole life of a program, in its main thread."""
    listener, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.detach())
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=_leave_to_parent)
    threading.Thread(target=_watch, args=[listener], daemon=True).start()
    sys.unraisablehook = _raise_again
    for number in _SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, _interrupt)
    try:
        yield
    except BaseException as error:  # libraries turn a KeyboardInterrupt into all kinds of error
        answered = isinstance(error, SystemExit) and error.code != _STOPPED + signal.SIGINT
        if _received and not (answered and has_result.is_set()):
            _clear_up()
            signal.signal(_received[0], signal.SIG_DFL)
            signal.raise_signal(_received[0])  # only this stops a shell's loop too
        raise


def _interrupt(number: int, _: object) -> None:
    """Once, since `timeout` and `make` pass on a signal that the program has had already."""
    _received.append(number)
    if len(_received) == 1:
        raise KeyboardInterrupt


def _leave_to_parent() -> None:
    signal.set_wakeup_fd(-1)
    for number in _SIGNALS:
        if signal.getsignal(number) is _interrupt:
            signal.signal(number, signal.SIG_DFL)


def _raise_again(lost: "sys.UnraisableHookArgs") -> None:
    """No exception can leave a finaliser, or a callback from C."""
    if lost.exc_type is KeyboardInterrupt:
        from ctypes import c_ulong, py_object, pythonapi

        request = c_ulong(threading.get_ident()), py_object(KeyboardInterrupt)
        threading.Timer(_AGAIN, pythonapi.PyThreadState_SetAsyncExc, request).start()
    elif not _received:
        sys.__unraisablehook__(lost)


def _watch(listener: socket.socket) -> None:
    number = _next_signal(listener)
    time.sleep(_GRACE)
    if has_result.is_set():
        _tell("\nSaving the best result so far. Ctrl-C again drops it.\n")
        with suppress(BlockingIOError):
            listener.setblocking(False)
            listener.recv(1024)  # copies of the first signal
        listener.setblocking(True)
        number = _next_signal(listener)
    _clear_up()
    os._exit(_STOPPED + number)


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
