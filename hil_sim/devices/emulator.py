"""The harness on an emulated processor. Needs unicorn and pyelftools."""

from io import BytesIO
from typing import NamedTuple

import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm_const as arm
from unicorn import riscv_const as riscv

from hil_sim.devices.base import Answer, DeviceError
from hil_sim.devices.harnessed import ENTRY, Harnessed, Signature
from hil_sim.system import Floats, Indices

_PAGE = 0x1000
_BUFFER = 0x110000  # holds 1024 instances of 128 doubles
_RETURN = 0x20000000  # a page of its own, followed by the request, the reply and the stack
_REQUEST, _REPLY, _STACK_TOP = (_RETURN + _PAGE + n * _BUFFER for n in (0, 1, 3))
_COUNTED_LANES = 4
_COUNTED_INSTRUCTIONS = 200_000  # counting is a call into Python for each


class _Core(NamedTuple):
    architecture: int
    mode: int
    model: int
    thumb: int  # set in the address of a function
    arguments: tuple[int, ...]  # the first also takes the result
    stack: int
    link: int
    counter: int


def _cortex_m(model: int) -> _Core:
    arguments = arm.UC_ARM_REG_R0, arm.UC_ARM_REG_R1, arm.UC_ARM_REG_R2
    special = arm.UC_ARM_REG_SP, arm.UC_ARM_REG_LR, arm.UC_ARM_REG_PC
    return _Core(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB, model, 1, arguments, *special)


_CORES = {
    "cortex-m0": _cortex_m(arm.UC_CPU_ARM_CORTEX_M0),
    "cortex-m4f": _cortex_m(arm.UC_CPU_ARM_CORTEX_M4),
    "rv32": _Core(
        architecture=unicorn.UC_ARCH_RISCV,
        mode=unicorn.UC_MODE_RISCV32,
        model=riscv.UC_CPU_RISCV32_SIFIVE_E31,
        thumb=0,
        arguments=(riscv.UC_RISCV_REG_A0, riscv.UC_RISCV_REG_A1, riscv.UC_RISCV_REG_A2),
        stack=riscv.UC_RISCV_REG_SP,
        link=riscv.UC_RISCV_REG_RA,
        counter=riscv.UC_RISCV_REG_PC,
    ),
}


class Machine:
    """A processor with an ELF image in its memory. No start-up code runs."""

    def __init__(self, processor: str, image: bytes, timeout: float) -> None:
        core = self._core = _CORES[processor]
        self._timeout, elf = timeout, ELFFile(BytesIO(image))
        self._cpu = unicorn.Uc(core.architecture, core.mode)
        self._cpu.ctl_set_cpu_model(core.model)
        segments = list(elf.iter_segments("PT_LOAD"))
        start = min(segment["p_vaddr"] for segment in segments) & -_PAGE
        end = max(segment["p_vaddr"] + segment["p_memsz"] for segment in segments)
        self._cpu.mem_map(start, (end - start + _PAGE) & -_PAGE)
        self._cpu.mem_map(_RETURN, _STACK_TOP - _RETURN)
        for segment in segments:
            self._cpu.mem_write(segment["p_vaddr"], segment.data())
        table = elf.get_section_by_name(".symtab")
        self._symbols = {s.name: s["st_value"] & ~core.thumb for s in table.iter_symbols()}
        if pointer := self._symbols.get("__global_pointer$"):
            self._cpu.reg_write(riscv.UC_RISCV_REG_GP, pointer)

    def exchange(self, message: bytes) -> bytes:
        cpu, core = self._cpu, self._core
        cpu.mem_write(_REQUEST, message)
        values = _REQUEST, len(message), _REPLY, _STACK_TOP, _RETURN | core.thumb
        for register, value in zip((*core.arguments, core.stack, core.link), values, strict=True):
            cpu.reg_write(register, value)
        try:
            cpu.emu_start(self._symbols[ENTRY] | core.thumb, _RETURN, int(self._timeout * 1e6))
        except unicorn.UcError as error:
            raise DeviceError(f"the device crashed ({error})") from None
        if cpu.reg_read(core.counter) != _RETURN:
            raise DeviceError(f"the device hung: no answer within {self._timeout:g} s")
        return bytes(cpu.mem_read(_REPLY, cpu.reg_read(core.arguments[0])))

    def count_calls(self, function: str) -> list[int]:
        """A list that gains the instructions of each call of this function, its callees' too."""
        counts: list[int] = []
        entry, way_back = self._symbols[function], 0

        def on_instruction(cpu: unicorn.Uc, address: int, *_: object) -> None:
            nonlocal way_back
            if address == entry:
                way_back = cpu.reg_read(self._core.link) & ~1
                counts.append(1)
            elif address == way_back:
                way_back = 0
            elif way_back:
                counts[-1] += 1

        self._cpu.hook_add(unicorn.UC_HOOK_CODE, on_instruction)
        return counts


class Emulated:
    """A device. A second, slow processor repeats some steps, and counts their `instructions`."""

    def __init__(
        self, processor: str, image: bytes, signature: Signature, function: str, timeout: float
    ) -> None:
        fast, slow = (Machine(processor, image, timeout) for _ in range(2))
        self.instructions = slow.count_calls(function)
        self._fast, self._slow = (Harnessed(each.exchange, signature) for each in (fast, slow))
        self.capacity = self._fast.capacity

    def reset(self, count: int) -> None:
        self._fast.reset(count)
        self._slow.reset(min(count, _COUNTED_LANES))

    def step(self, lanes: Indices, readings: Floats) -> Answer:
        answer = self._fast.step(lanes, readings)
        if (counted := lanes < _COUNTED_LANES).any() and self._may_count():
            self._slow.step(lanes[counted], readings[:, counted])
        return answer

    def _may_count(self) -> bool:
        return sum(self.instructions) + 100 * len(self.instructions) < _COUNTED_INSTRUCTIONS
