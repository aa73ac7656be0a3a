"""A harness in a process of its own, so that its crash or hang is not ours."""

import os
import select
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hil_sim.devices.base import DeviceError
from hil_sim.devices.harnessed import Exchange
from hil_sim.devices.link import Link


class _Pipes:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._process, self._input, self._output = process, process.stdin, process.stdout

    def write(self, data: bytes) -> None:
        with suppress(BrokenPipeError):  # reading will tell how it ended
            self._input.write(data)

    def read(self, timeout: float) -> bytes:
        if not select.select([self._output], [], [], timeout)[0]:
            return b""
        if data := os.read(self._output.fileno(), 1 << 16):
            return data
        status = self._process.wait()
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise DeviceError(f"the device crashed ({how})")


@contextmanager
def process(command: Sequence[str | Path], timeout: float) -> Iterator[Exchange]:
    """Start a program that serves the harness on its standard input and output."""
    pipe = subprocess.PIPE
    child = subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT)
    with child:
        try:
            yield Link(_Pipes(child), timeout).exchange
        finally:
            child.kill()
