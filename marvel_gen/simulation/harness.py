"""The harness: a program around the emitted code that answers `hil_sim`'s messages."""

import hashlib
import struct

from hil_sim.devices.harnessed import VERSION, Signature
from hil_sim.devices.link import Code
from marvel_gen.codegen.c.names import Names
from marvel_gen.codegen.interface import command_slots, reading_slots
from marvel_gen.codegen.seal import BLANK_SEAL, sealed
from marvel_gen.codegen.templates import template
from marvel_gen.simulation.subject import Subject
from marvel_gen.simulation.wire import wire_type

_C_TYPES = {"f": "float", "d": "double", "i": "int32_t"}


def signature(subject: Subject) -> Signature:
    text = "".join(text for _, text in sorted(subject.files.items()))
    kernel, stamp = subject.kernel, hashlib.sha256(text.encode()).digest()
    return Signature(stamp, len(kernel.inputs), len(kernel.commands), wire_type(kernel))


def print_harness(subject: Subject) -> tuple[str, str]:
    """The file's name and its text."""
    kernel, name, signed = subject.kernel, subject.name, signature(subject)
    readings, commands = reading_slots(kernel), command_slots(kernel)
    context = {"name": name, "seal": BLANK_SEAL, "version": VERSION, "codes": list(Code)}
    if kernel.build.target == "micropython":
        text = template("micropython/harness.py.j2").render(
            context, stamp=signed.stamp, number=signed.number, readings=readings, commands=commands
        )
        return f"{name}_harness.py", sealed(text)
    fields = Names(kernel, name).fields
    text = template("c/harness.c.j2").render(
        context,
        stamp=signed.stamp,
        number=_C_TYPES[signed.number],
        width=struct.calcsize(signed.number),
        readings=[fields[slot] for slot in readings],
        commands=[fields[slot] for slot in commands],
    )
    return f"{name}_harness.c", sealed(text)
