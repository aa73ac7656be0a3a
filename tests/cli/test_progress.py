"""A command that proves shows that it is at work, on a terminal only."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from marvel_gen import emit, load

ERASE_LINE = "\x1b[2K"
COMPILING = """
from marvel_gen.cli import app
from marvel_gen.dynamics.jit_pipeline import _announce
from marvel_gen.reporting.progress import proof_bar

def run():
    with proof_bar("verify"):
        _announce()

app.run = run
app.main()
"""


def on_terminal(folder, *arguments):
    """Python's standard output, and what it shows on a terminal that is its standard error."""
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=terminal,
        text=True,
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # the other end has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        out = process.stdout.read()
    assert process.returncode == 0, shown
    return out, shown.decode()


@pytest.mark.parametrize("command", ["verify", "emit", "check", "report", "harness", "arduino"])
def test_a_bar_is_shown_and_then_erased(tmp_path, command):
    emit(load("b1"), tmp_path / "code")
    subject = "code" if command == "check" else "b1"
    out, shown = on_terminal(tmp_path, "-m", "marvel_gen", command, subject)
    assert "proving" in shown and shown.endswith(ERASE_LINE)
    assert out and "\x1b" not in out


def test_a_notice_has_a_line_of_its_own(tmp_path):
    _, shown = on_terminal(tmp_path, "-c", COMPILING)
    assert f"{ERASE_LINE}Compiling for this machine. Later runs skip this.\r\n" in shown


def test_nothing_is_shown_off_a_terminal(marvel_gen_cli):
    assert "proving" not in marvel_gen_cli("verify", "b1").err
