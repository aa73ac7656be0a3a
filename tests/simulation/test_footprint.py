"""What `emit` reports of the code's cost, against the compiler and an emulator."""

import re
from dataclasses import replace

import pytest
from support.controllers import as_if_proved, awkward_readings, every_feature, tree
from support.emitted_c import run
from support.programs import needs

import marvel_gen
from hil_sim.devices.emulator import Machine
from hil_sim.devices.harnessed import ENTRY
from marvel_gen.codegen.backends import print_files
from marvel_gen.gate import Emission, prove
from marvel_gen.simulation.compilers import build, cross_compiler
from marvel_gen.simulation.footprint import footprint

# It paints the stack, and replies with the state's size and how much of the paint a step removed.
_DRIVER = f"""
#include "law.h"
int {ENTRY}(const law_sensors_t *in, int size, uint32_t *reply) {{
    law_state_t state;
    law_commands_t out;
    volatile uint32_t *top, *place;
    law_init(&state);
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (place = top - 200; place < top; place++) *place = 0xA5A5A5A5u;
    law_step(&state, in, &out);
    for (place = top - 200; place < top && *place == 0xA5A5A5A5u; place++) {{}}
    reply[0] = sizeof state, reply[1] = 4 * (top - place);
    return 8;
}}
"""
OSCILLATOR = marvel_gen.load("oscillator")


@needs("arm-none-eabi-gcc")
@pytest.mark.parametrize(
    ("problem", "numbers", "optimize"),
    [
        (OSCILLATOR, "float32", "speed"),
        (OSCILLATOR, "fixed", "speed"),
        (every_feature(), "float64", "speed"),
        (every_feature(), "fixed", "speed"),
        (tree(200), "float32", "speed"),
        (tree(200), "float32", "size"),
    ],
)
def test_the_bounds_hold_and_are_near(tmp_path, problem, numbers, optimize):
    kernel = replace(as_if_proved(problem, [(0.125, 1.5)], numbers=numbers), optimize=optimize)
    files = print_files(problem, kernel, "law", proved=True)
    found = footprint(Emission("law", None, kernel, files=files))
    for name, text in (files | {"driver.c": _DRIVER}).items():
        (tmp_path / name).write_text(text)
    assert list(found.processors) == ["cortex-m0", "cortex-m4f"]
    for processor, cost in found.processors.items():
        compiler = [*cross_compiler(processor), f"-Wl,-e,{ENTRY},--gc-sections"]
        image = build(compiler, sorted(tmp_path.glob("*.c")), tmp_path / "image")
        machine = Machine(processor, image.read_bytes(), timeout=10)
        counts = machine.count_calls("law_step")
        replies = [machine.exchange(row.tobytes()) for row in awkward_readings(kernel, 40)]
        sizes, stacks = zip(*(memoryview(reply).cast("I") for reply in replies), strict=True)
        assert found.ram == sizes[0]
        assert max(stacks) <= cost.stack <= 2 * max(stacks) + 16
        assert cost.library_calls or max(counts) <= cost.instructions <= 1.7 * max(counts)
        total = int(re.search(rb"\d+", run("arm-none-eabi-size", image, folder=tmp_path))[0])
        assert 0 < total - cost.flash < 150  # the driver


def test_with_no_cross_compiler_only_ram_is_reported(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert footprint(prove(marvel_gen.load("motor_current"))).lines() == [
        "RAM: 8 bytes an instance.",
        "Flash, stack and instructions were not measured: they need arm-none-eabi-gcc.",
    ]
