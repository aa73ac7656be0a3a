"""Real MicroPython interpreters: the unix port, and the micro:bit's firmware under qemu."""

import os
import pty
import select
import subprocess
import tempfile
import tty
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from support.programs import needs

FIRMWARE = Path("/usr/share/firmware-microbit-micropython/firmware.hex")
_PATIENCE_S = 60
_LONGEST_COMMAND = 60  # the firmware's input buffer holds 64 bytes, and drops the rest


class PortError(Exception):
    """The script raised."""


def on_unix(files, script):
    """What the script prints, with these files (text or bytes) beside it."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(_encoded(content))
        command = ["micropython", "-X", "heapsize=16M", "-c", f"import {script}"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise PortError(done.stdout + done.stderr)
    return done.stdout


def on_microbit(files, script):
    """The same, on MicroPython 1.9.2 with 30-bit floats, 31-bit small ints and a 9 kB heap."""
    with _raw_repl() as execute:
        for name, content in files.items():
            execute(f"f=open({name!r},'wb')")
            rest = _encoded(content)
            while rest:
                size = next(n for n in range(48, 0, -1) if len(_write(rest[:n])) < _LONGEST_COMMAND)
                execute(_write(rest[:size]))
                rest = rest[size:]
            execute("f.close()")
        execute("del f;import gc;gc.collect()")
        if "law.py" in files:  # compiled first, while the heap is empty
            execute("import law;gc.collect()")
        return execute(f"import {script}")


def _encoded(content):
    return content.encode() if isinstance(content, str) else content


def _write(chunk):
    return f"f.write({chunk!r})"


@contextmanager
def _raw_repl():
    command = ["qemu-system-arm", "-M", "microbit", "-device", f"loader,file={FIRMWARE}"]
    command += ["-display", "none", "-monitor", "none", "-serial", "stdio"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as qemu:

        def exchange(text, prompt):
            qemu.stdin.write(text.encode())
            answer = b""
            while not answer.endswith(prompt):
                assert select.select([qemu.stdout], [], [], _PATIENCE_S)[0], answer
                assert qemu.poll() is None, answer
                answer += os.read(qemu.stdout.fileno(), 4096)
            return answer.decode()

        def execute(code):
            output, error, _ = exchange(code + "\x04", b"\x04>").removeprefix("OK").split("\x04")
            if error:
                raise PortError(error)
            return output.replace("\r", "")

        try:
            exchange("", b">>> ")
            exchange("\x01", b"exit\r\n>")
            yield execute
        finally:
            qemu.kill()


@contextmanager
def serial_port_of_unix(folder):
    """The path of a terminal with the unix port's REPL at its far end, as a board's would be."""
    (near, port), (far, console) = pty.openpty(), pty.openpty()
    tty.setraw(port)
    tty.setraw(console)
    with ExitStack() as stack:
        for command, source, sink in (
            ("cat", near, far),
            ("cat", far, near),
            ("micropython", console, console),
        ):
            process = stack.enter_context(
                subprocess.Popen([command], stdin=source, stdout=sink, cwd=folder)
            )
            stack.callback(process.kill)
        yield os.ttyname(port)
    for end in near, port, far, console:
        os.close(end)


UNIX = pytest.param(on_unix, id="unix", marks=needs("micropython"))
MICROBIT = pytest.param(
    on_microbit,
    id="microbit",
    marks=[
        needs("qemu-system-arm"),
        pytest.mark.skipif(not FIRMWARE.exists(), reason="needs firmware-microbit-micropython"),
    ],
)
on_each_port = pytest.mark.parametrize("port", [UNIX, MICROBIT])
