"""The emitted C is clean everywhere, and stops a build that would break the proof."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from support.controllers import as_if_proved, every_feature, random_controller, tree
from support.emitted_c import WARNINGS, run, write_proved
from support.programs import needs

import marvel_gen

M4F = "arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16"
AVR = "avr-gcc -mmcu=atmega328p -std=c99 -Os"


def commands(*lines):
    return [pytest.param(line.split(), marks=needs(line.split()[0]), id=line) for line in lines]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    problems = {name: marvel_gen.load(name) for name in ("oscillator", "heater", "quadrotor")}
    problems |= {"full": every_feature(), "tree": tree(7), "messy": random_controller(2)}
    for name, problem in problems.items():
        write_proved(folder, problem, as_if_proved(problem, steps=300), name)
    write_proved(folder, every_feature(), as_if_proved(every_feature(), numbers="float64"), "wide")
    fixed = {"counts": problems["oscillator"], "counts_full": problems["full"]}
    fixed |= {"counts_messy": problems["messy"], "counts_table": (large := tree(200))}
    for name, problem in fixed.items():
        kernel = as_if_proved(problem, [(0.125, 1.5)], numbers="fixed")
        write_proved(folder, problem, replace(kernel, optimize="size"), name)
    write_proved(folder, large, replace(as_if_proved(large), optimize="size"), "table")
    return folder


@pytest.mark.parametrize(
    "compiler",
    commands(
        "gcc -std=c99 -O2",
        "clang -std=c99 -O2",
        "g++ -x c++ -std=c++11 -O2",
        "clang -x c++ -std=c++20",
        "arm-none-eabi-gcc -mcpu=cortex-m0 -ffreestanding -std=c99 -Os",
        f"{M4F} -O2",
        AVR,
    ),
)
def test_no_warning(folder, compiler):
    sources = [
        path.name for path in folder.glob("*.c") if (path.stem, compiler[0]) != ("wide", "avr-gcc")
    ]
    assert run(*compiler, *WARNINGS, "-c", *sources, folder=folder) == b""


@pytest.mark.parametrize(
    "compiler",
    commands(
        "gcc -ffast-math",
        "gcc -funsafe-math-optimizations",
        "gcc -freciprocal-math",
        "gcc -ffinite-math-only",
        "clang -ffast-math",
        "clang --target=i386-none-elf -ffreestanding -mno-sse",
        AVR,  # its double has 32 bits
    ),
)
def test_a_build_with_other_arithmetic_stops(folder, compiler):
    done = subprocess.run([*compiler, "-c", "wide.c"], cwd=folder, capture_output=True, text=True)
    assert done.returncode != 0
    assert re.search("error.*The (proof needs|checks need)", done.stderr)


@pytest.mark.parametrize(
    "compiler", commands(f"{M4F} -O2", "clang --target=aarch64-none-elf -ffreestanding -O2")
)
def test_nothing_is_fused(folder, compiler):
    assembly = run(*compiler, "-S", "oscillator.c", "-o", "-", folder=folder).decode()
    assert re.search(r"\b[vf]mul", assembly)
    assert not re.search(r"\b(vfn?m[as]|fn?m(add|sub)|fml[as])", assembly)


@needs("clang")
def test_clang_may_not_reorder(folder):
    flags = "-O2", "-fassociative-math", "-fno-signed-zeros", "-S", "-emit-llvm"
    code = run("clang", *flags, "oscillator.c", "-o", "-", folder=folder)
    assert b"fadd" in code
    assert b"fadd reassoc" not in code


@needs("arm-none-eabi-gcc")
def test_a_tree_and_its_checks_need_no_float_library(folder):
    compiler = "arm-none-eabi-gcc", "-mcpu=cortex-m0", "-Os"
    assert not re.search(rb"\tbl\t", run(*compiler, "-S", "tree.c", "-o", "-", folder=folder))


@needs("gcc", "g++")
def test_two_controllers_with_two_instances_each_link_from_cpp(folder, tmp_path):
    (tmp_path / "main.cpp").write_text("""
        #include "heater.h"
        #include "full.h"
        #include "heater.h"
        int main() {
            heater_state_t cold, warm;
            full_state_t first, second;
            heater_init(&cold), heater_init(&warm), full_init(&first), full_init(&second);
            heater_sensors_t low = {1.0f}, band = {60.0f};
            heater_commands_t a, b;
            full_sensors_t in = {1.0f, 0.0f, 1.0f};
            full_commands_t out;
            heater_step(&cold, &low, &a), full_step(&first, &in, &out);
            heater_step(&cold, &band, &a), heater_step(&warm, &band, &b);
            return !(a.relay == 1 && b.relay == 0 && first.integral > second.integral);
        }
    """)
    run("gcc", "-c", folder / "heater.c", folder / "full.c", folder=tmp_path)
    run("g++", "-I", folder, "main.cpp", "heater.o", "full.o", "-o", "main", folder=tmp_path)
    assert run("./main", folder=tmp_path) == b""


@needs("cppcheck")
def test_cppcheck_finds_only_the_documented_misra_deviations(folder):
    checks = "--enable=warning,style,performance,portability", "--addon=misra", "--std=c99"
    sources = "oscillator.c", "heater.c", "full.c", "tree.c", "table.c"
    sources += "counts.c", "counts_full.c", "counts_table.c"
    command = "cppcheck", "-q", *checks, "-DFLT_MANT_DIG=24", "--template={id}", *sources
    found = subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr.split()
    manual = (Path(__file__).parents[2] / "docs" / "emitted-code.md").read_text("utf-8")
    listed = re.findall(r"^\| (\d+\.\d+) \|", manual, re.MULTILINE)
    assert set(found) == {f"misra-c2012-{rule}" for rule in listed}
