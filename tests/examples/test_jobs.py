"""Whole jobs, from plant to running code, by the commands in their READMEs."""

import csv
import re

from support.builds import copy_of_example, edit, fails, shell_blocks, succeeds
from support.programs import needs


def follow(folder):
    return succeeds("bash", "-ec", "".join(shell_blocks(folder / "README.md")), cwd=folder)


def table(lines):
    return [{key: float(cell) for key, cell in row.items()} for row in csv.DictReader(lines)]


@needs("bash", "make", "arm-none-eabi-gcc", "qemu-system-arm")
def test_the_buck_converter(tmp_path):
    folder = copy_of_example("buck_converter", tmp_path)
    log = follow(folder)
    assert "warning" not in log and "library calls" not in log
    volts = [
        row["millivolts"] / 1e3 for row in table((folder / "build/run.csv").read_text().split())
    ]
    assert len(volts) == 600 and 2.64 < min(volts[200:]) < 3.1 and 3.5 < max(volts) < 3.96
    assert all(abs(v - 3.3) <= 0.066 for v in volts[275:400] + volts[475:])


@needs("bash", "micropython")
def test_the_balancing_robot(tmp_path):
    folder = copy_of_example("balancing_robot", tmp_path)
    log = follow(folder)
    rows = table(log[log.index("seconds,") : log.index("stopped with status 0")].split())
    assert len(rows) >= 800 and all(abs(row["tilt"]) <= 0.035 for row in rows[400:])

    knocked = succeeds(
        "micropython", "main.py", cwd=folder, MICROPYPATH="generated", KNOCKED_AT="2"
    )
    assert re.search(r"\n2\.0\d,.*\nstopped with status 1\n$", knocked)


@needs("bash", "cc")
def test_the_line_follower(tmp_path):
    folder = copy_of_example("line_follower", tmp_path)
    assert "line_follower.toml: proved" in follow(folder)
    assert (folder / "generated/line_follower.c").exists()

    edit(folder / "line_follower.toml", "*line_angle", "*line_angle*1.01")
    assert "FAILED recording" in fails(
        "bash", "-ec", shell_blocks(folder / "README.md")[1], cwd=folder
    )
