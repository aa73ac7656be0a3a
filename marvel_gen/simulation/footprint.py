"""What emitted C costs a microcontroller: RAM and, given gcc, flash, stack and instructions."""

import ctypes
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from marvel_gen.codegen.c.printer import count_types, most_turns
from marvel_gen.codegen.interface import state_slots
from marvel_gen.errors import InputError
from marvel_gen.gate import Emission
from marvel_gen.problem.claims import counted
from marvel_gen.program.kernel import Kernel
from marvel_gen.simulation.compilers import build, cross_compiler
from marvel_gen.simulation.thumb import Listing

_PROCESSORS = "cortex-m0", "cortex-m4f"
_GCC, _OBJDUMP = "arm-none-eabi-gcc", "arm-none-eabi-objdump"


@dataclass(frozen=True)
class Cost:
    flash: int  # bytes of `init` and `step`, with their tables and the compiler's routines
    stack: int | None  # bytes that a step may use; None if the listing does not tell
    instructions: int  # no step runs more, besides those of its library calls
    library_calls: int  # to the compiler's routines, such as software floats

    def __str__(self) -> str:
        stack = "" if self.stack is None else f", {self.stack} of stack"
        calls = f" and {self.library_calls} library calls" if self.library_calls else ""
        steps = f"at most {self.instructions} instructions{calls} a step"
        return f"{self.flash} bytes of flash{stack}, {steps}"


@dataclass(frozen=True)
class Footprint:
    ram: int  # bytes of one instance's state
    processors: Mapping[str, Cost]  # empty without arm-none-eabi-gcc

    def lines(self) -> list[str]:
        costs = [f"On {name} with -Os: {cost}." for name, cost in self.processors.items()]
        missing = [f"Flash, stack and instructions were not measured: they need {_GCC}."]
        return [f"RAM: {counted(self.ram, 'byte')} an instance.", *(costs or missing)]


def footprint(emission: Emission) -> Footprint | None:
    """None unless there is C."""
    if not emission.files or emission.kernel.build.target != "c":
        return None
    costs = {}
    if shutil.which(_GCC) and shutil.which(_OBJDUMP):
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
            for file, text in emission.files.items():
                Path(folder, file).write_text(text, "utf-8")
            found = pool.map(lambda name: _cost(emission, name, Path(folder)), _PROCESSORS)
            costs = {name: cost for name, cost in zip(_PROCESSORS, found, strict=True) if cost}
    return Footprint(_state_bytes(emission.kernel), costs)


def _state_bytes(kernel: Kernel) -> int:
    counts, number = count_types(kernel), f"int{kernel.format.width}"
    kinds = [counts.get(slot, number).removesuffix("_t") for slot in state_slots(kernel)]
    fields = [("", getattr(ctypes, f"c_{kind}")) for kind in kinds]
    return ctypes.sizeof(type("State", (ctypes.Structure,), {"_fields_": fields}))


def _cost(emission: Emission, processor: str, folder: Path) -> Cost | None:
    name = emission.name
    flags = "-fno-jump-tables", f"-Wl,-e,{name}_step,-u,{name}_init,--gc-sections"
    try:
        image = build(
            [*cross_compiler(processor), *flags], [folder / f"{name}.c"], folder / processor
        )
    except InputError:
        return None  # a toolchain that lacks this processor is no reason to fail
    command = _OBJDUMP, "--headers", "--disassemble", "--no-show-raw-insn", image
    text = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    sections = re.findall(r"^ *\d+ \S+ +(\w+) .*\n.*\bLOAD\b", text, re.MULTILINE)
    if not sections:
        return None
    listing = Listing(text, turns=most_turns(emission.kernel))
    longest = listing.longest_path(f"{name}_step")
    return Cost(sum(int(size, 16) for size in sections), listing.stack(f"{name}_step"), *longest)
