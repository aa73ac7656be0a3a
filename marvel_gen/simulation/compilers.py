"""Building C for the host and for the emulated processors."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from marvel_gen.errors import InputError, MissingToolError, how_to_install


class _Processor(NamedTuple):
    gccs: tuple[str, ...]
    gcc_flags: str
    zig_flags: str


_ARM_GCC = ("arm-none-eabi-gcc",)
PROCESSORS = {
    "cortex-m0": _Processor(
        _ARM_GCC, "-mcpu=cortex-m0 -mthumb", "-target thumb-freestanding-eabi -mcpu=cortex_m0"
    ),
    "cortex-m4f": _Processor(
        _ARM_GCC,
        "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16",
        "-target thumb-freestanding-eabihf -mcpu=cortex_m4+vfp4d16sp",
    ),
    "rv32": _Processor(
        ("riscv32-unknown-elf-gcc", "riscv64-unknown-elf-gcc", "riscv-none-elf-gcc"),
        "-march=rv32imac -mabi=ilp32",
        "-target riscv32-freestanding-none -mcpu=generic_rv32+m+a+c",
    ),
}


def _zig(wanted: str) -> list[str]:
    """In place of the compiler that was wanted. Without -g, zig would strip the symbols."""
    if not find_spec("ziglang"):
        fix = f"Install it, or zig. {how_to_install('mcu')}"
        raise MissingToolError(f"there is no {wanted}. {fix}")
    return [sys.executable, "-m", "ziglang", "cc", "-g", "-fno-sanitize=undefined"]


def host_compiler() -> list[str]:
    named = shlex.split(os.environ.get("CC", "")) or ["cc"]
    return [*(named if shutil.which(named[0]) else _zig(f"C compiler `{named[0]}`")), "-O1"]


def cross_compiler(processor: str) -> list[str]:
    """The user's gcc or else zig, with its flags for a program that has no C library."""
    chosen, common = PROCESSORS[processor], ["-Os", "-ffreestanding", "-ffunction-sections"]
    if gcc := next(filter(shutil.which, chosen.gccs), None):
        return [gcc, *chosen.gcc_flags.split(), *common, "-nostdlib", "-lgcc"]
    return [*_zig(f"cross compiler `{chosen.gccs[0]}`"), *chosen.zig_flags.split(), *common]


def build(compiler: Sequence[str], sources: Sequence[Path], program: Path) -> Path:
    # A library must follow the sources that need it.
    libraries = [word for word in compiler if word.startswith("-l")]
    command = [*(word for word in compiler if word not in libraries), "-std=c99"]
    done = subprocess.run(
        [*command, *sources, *libraries, "-o", program],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        said = done.stderr.replace(f"{program.parent}{os.sep}", "").strip()
        raise InputError(f"the code does not build with {compiler[0]}:\n{said[:2000]}")
    return program
