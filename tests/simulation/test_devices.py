import os
import re
import subprocess
import tempfile

import pytest
from support.programs import needs
from support.simulation import TANK

import marvel_gen
from hil_sim.devices import process as processes
from hil_sim.devices.base import DeviceError
from hil_sim.devices.harnessed import Harnessed, Signature
from hil_sim.devices.link import Link
from marvel_gen.gate import emit
from marvel_gen.simulation.boards import write_harness
from marvel_gen.simulation.campaigns import simulate

pytestmark = needs("cc", "arm-none-eabi-gcc", "riscv64-unknown-elf-gcc")
PROBLEM = marvel_gen.loads(TANK, "tank")
DEVICES = ["host", "cortex-m0", "cortex-m4f", "rv32"]
STEP_OPENING = r"(tank_step\([^)]*\)\s*\{)"


def failures(result):
    return {check.name: check.detail for check in result.checks if not check.passed}


def patience_for(message):
    """Only a hang is waited out, so no other case need depend on a quick machine."""
    return 2 if message == "hung" else 60


def edited_code(folder, old, new):
    emit(PROBLEM, folder)
    text, edits = re.subn(old, new, (folder / "tank.c").read_text())
    assert edits
    (folder / "tank.c").write_text(text)
    return folder


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("name", "numbers"),
    [("cartpole", "float32"), ("pendulum", "float64"), ("cartpole", "fixed")],
)
def test_emitted_code_passes(name, numbers, device):
    result = simulate(marvel_gen.load(name), device=device, numbers=numbers, runs=8)
    assert result.proved
    assert result.passed, str(result)
    assert [check.name for check in result.checks] == ["agreement", "spec", "flowpipe", "status"]


@needs("micropython")
@pytest.mark.parametrize("name", ["cartpole", "pong"])
def test_micropython_passes(name):
    result = simulate(marvel_gen.load(name), device="micropython", runs=8)
    assert result.proved
    assert result.passed, str(result)


@needs("micropython")
def test_an_exception_in_micropython_is_quoted(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    emit(PROBLEM, tmp_path, target="micropython")
    code = tmp_path / "tank.py"
    code.write_text(code.read_text().replace("= sensors", "= sensor"))
    assert "NameError" in failures(simulate(PROBLEM, code=tmp_path, runs=1))["device"]


@pytest.mark.parametrize("device", DEVICES[1:])
def test_instructions_are_counted_exactly(device, tmp_path):
    counts = []
    for nops in (1, 11):
        padding = rf'\1 __asm__ volatile(".rept {nops}\\nnop\\n.endr");'
        code = edited_code(tmp_path / str(nops), STEP_OPENING, padding)
        counts.append(simulate(PROBLEM, device=device, code=code, runs=1, faults=0).instructions)
    assert counts[0]["steps"] == 12
    assert counts[1]["most"] - counts[0]["most"] == 10


def test_code_on_disk_runs_as_it_is(tmp_path):
    emit(PROBLEM, tmp_path / "good", name="other", branches="smooth")
    good = simulate(PROBLEM, code=tmp_path / "good", runs=4)
    assert good.proved
    assert good.passed
    bad = simulate(PROBLEM, code=edited_code(tmp_path / "bad", r"1\.25f", "1.2500001f"), runs=4)
    assert not bad.proved
    assert list(failures(bad)) == ["agreement"]
    assert "step 0 (t = 0): the device gives inflow" in failures(bad)["agreement"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        ('for (;;) { __asm__ volatile(""); }', "hung"),
        ("*(volatile int *)0x70000000 = 1;", "crashed"),
    ],
)
def test_a_hang_or_a_crash_fails_and_keeps_the_trace(
    device, mishap, message, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    code = edited_code(
        tmp_path / "code", STEP_OPENING, rf"\1 if (state->step_count == 3) {{ {mishap} }}"
    )
    result = simulate(PROBLEM, device=device, code=code, runs=1, patience=patience_for(message))
    assert [check.name for check in result.checks] == ["device"]
    assert f"at step 3, the device {message}" in failures(result)["device"]
    assert len(result.rescued_trace.read_text().splitlines()) == 1 + 4


def test_an_unproved_controller_is_labelled_and_leaves_no_code(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    unsafe = marvel_gen.loads(TANK.replace("level <= 1.5", "level <= 0.7"))
    result = simulate(unsafe, runs=8)
    assert "NOT PROVED" in str(result)
    assert list(failures(result)) == ["spec"]
    assert "FAULT IN" not in str(result)
    assert not write_harness(unsafe, tmp_path / "harness").paths
    assert not list(tmp_path.iterdir())


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("marvel_gen.simulation.compilers.find_spec", lambda _: None)
    with pytest.raises(marvel_gen.MissingToolError, match="arm-none-eabi-gcc"):
        simulate(PROBLEM, device="cortex-m0")


@needs("clang", "avr-gcc")
@pytest.mark.parametrize("compiler", ["cc", "clang", "avr-gcc -mmcu=atmega328p"])
def test_the_harness_builds_without_a_warning(compiler, tmp_path):
    harness = write_harness(PROBLEM, tmp_path).paths[-1]
    flags = "-std=c99 -Os -Wall -Wextra -Wpedantic -Wconversion -Wdouble-promotion -Werror -c"
    subprocess.run([*compiler.split(), *flags.split(), harness], cwd=tmp_path, check=True)


class NoisyLine:
    """Spoils the third exchange with the device."""

    def __init__(self, stream, outward, inward):
        self.stream, self.outward, self.inward, self.steps = stream, outward, inward, 0

    def write(self, data):
        self.steps += data[3:5] == b"53"
        self.stream.write(self.outward(data) if self.steps == 3 else data)

    def read(self, timeout):
        data = self.stream.read(timeout)
        return self.inward(data) if self.steps == 3 else data


def flipped(data):
    return data[:8] + (b"1" if data[8:9] == b"0" else b"0") + data[9:] if data else data


@pytest.mark.parametrize(
    ("outward", "inward", "message"),
    [
        (flipped, bytes, "received a garbled frame"),
        (lambda data: data[:-6] + b"\n", bytes, "received a garbled frame"),
        (lambda data: data * 2, bytes, "out of sequence"),
        (bytes, flipped, "sent a garbled frame"),
        (bytes, lambda data: data * 2, "sent a frame out of sequence"),
        (bytes, lambda data: data[1:], "hung"),
    ],
)
def test_a_spoilt_frame_is_never_a_pass(outward, inward, message, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(processes, "Link", lambda s, t: Link(NoisyLine(s, outward, inward), t))
    assert message in failures(simulate(PROBLEM, runs=2, patience=patience_for(message)))["device"]


def test_a_program_that_is_no_harness_is_quoted(tmp_path):
    os.mkfifo(booted := tmp_path / "booted")
    script = 'echo Booting; echo >"$0"; exec sleep 600'
    with processes.process(["sh", "-c", script, booted], 0.1) as exchange:
        booted.read_text()
        with pytest.raises(DeviceError, match=r"no harness answered.*Booting"):
            Harnessed(exchange, Signature(b"", 1, 1, "f"))
