"""Real firmware under qemu, on a pseudo-terminal."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import serial
from support.programs import needs
from support.simulation import TANK

import marvel_gen
from marvel_gen.simulation.boards import write_harness
from marvel_gen.simulation.campaigns import simulate
from marvel_gen.simulation.compilers import build, cross_compiler

pytestmark = needs("qemu-system-arm", "arm-none-eabi-gcc")
MICROBIT = Path("/usr/share/firmware-microbit-micropython/firmware.hex")
PROBLEM = marvel_gen.loads(TANK, "tank")


@contextmanager
def qemu(machine, *arguments):
    command = ["qemu-system-arm", "-M", machine, "-display", "none", "-serial", "pty", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield "serial:" + re.search(r"/dev/\S+", process.stdout.readline())[0]
        finally:
            process.kill()


def flashed(folder, *flags):
    layout = "-Wl,-e,start,--section-start=.vectors=0,-Ttext=0x400,-Tbss=0x20000000"
    sources = [*folder.glob("*.c"), Path(__file__).with_name("board.c")]
    image = build([*cross_compiler("cortex-m4f"), layout, *flags], sources, folder / "board.elf")
    return qemu("mps2-an386", "-kernel", image)


@pytest.mark.parametrize("name", ["oscillator", "motor_current"])
def test_a_board_passes(name, tmp_path):
    problem = marvel_gen.load(name)
    write_harness(problem, tmp_path)
    with flashed(tmp_path) as device:
        result = simulate(problem, device=device, steps=120, faults=0, patience=20)
    assert result.passed, str(result)
    assert result.proved
    assert result.steps > 150


def test_a_board_with_another_build_is_refused(tmp_path):
    write_harness(marvel_gen.loads(TANK.replace("1.25", "1.2"), "tank"), tmp_path)
    with flashed(tmp_path) as device:
        result = simulate(PROBLEM, device=device, patience=20)
    assert not result.passed
    assert "runs another build" in str(result)


def test_an_edit_that_no_run_reaches_is_found_behind_the_right_stamp(tmp_path):
    write_harness(PROBLEM, tmp_path)
    source = tmp_path / "tank.c"
    edited, edits = re.subn(r"inflow = 0\.0f", "inflow = 1.0f", source.read_text())
    assert edits
    source.write_text(edited)
    with flashed(tmp_path) as device:
        result = simulate(PROBLEM, device=device, patience=20)
    assert "does not run the certified code" in str(result)


def test_a_reset_in_mid_run_fails_and_keeps_the_trace(tmp_path):
    write_harness(PROBLEM, tmp_path)
    mishap = "-DMISHAP=UART_DATA = 10u; RESET_CONTROL = 0x05FA0004u; for (;;) {}"
    with flashed(tmp_path, mishap) as device:
        result = simulate(PROBLEM, device=device, runs=8, csv=tmp_path / "trace.csv", patience=20)
    assert not result.passed
    assert "the device was reset" in str(result)
    assert len((tmp_path / "trace.csv").read_text().splitlines()) > 8


def paste(port, code, answer=b"\r\n>>> "):
    """Run this in paste mode, waiting for each echo: the input buffer holds only 64 bytes."""
    lines = code.encode().splitlines()
    typed = [(b"\x05", b"=== ")]
    for line in lines:
        typed += [(line[i : i + 32],) * 2 for i in range(0, len(line), 32)] + [(b"\r", b"=== ")]
    for keys, echo in typed:
        port.write(keys)
        assert port.read_until(echo).endswith(echo)
    port.write(b"\x04")
    assert port.read_until(answer).strip() == answer.strip()


@pytest.mark.skipif(not MICROBIT.exists(), reason="needs firmware-microbit-micropython")
def test_micropython_with_30_bit_floats_agrees_to_the_bit(tmp_path):
    write_harness(PROBLEM, tmp_path, target="micropython")
    code, harness = tmp_path / "tank.py", tmp_path / "tank_harness.py"
    with qemu("microbit", "-device", f"loader,file={MICROBIT}") as device:
        with serial.Serial(device.removeprefix("serial:"), timeout=10) as port:
            port.read_until(b">>> ")
            paste(port, f"f = open({code.name!r}, 'w')")
            for line in code.read_text().splitlines(keepends=True):
                paste(port, f"_ = f.write({line!r})")
            paste(port, "f.close()")
            # With 9 kB of heap, it can compile the harness only a function at a time.
            *functions, start = harness.read_text().split("\n\n\n")
            for function in functions:
                paste(port, function)
            paste(port, start, b"<")
        result = simulate(PROBLEM, device=device, target="micropython", runs=2, patience=20)
    assert result.passed, str(result)
    assert result.steps == 24
