"""From a device's name to that device, running the code under test."""

import tempfile
from contextlib import ExitStack
from importlib import resources
from pathlib import Path

from hil_sim.devices.base import Device
from hil_sim.devices.harnessed import ENTRY, Harnessed
from marvel_gen.errors import InputError, needing, suggestion
from marvel_gen.problem.model import Target
from marvel_gen.simulation.compilers import PROCESSORS, build, cross_compiler, host_compiler
from marvel_gen.simulation.firmware import Firmware
from marvel_gen.simulation.harness import print_harness, signature
from marvel_gen.simulation.options import SERIAL, Rig
from marvel_gen.simulation.reference import BatchKernel
from marvel_gen.simulation.subject import Subject

_TARGETS: dict[str, Target | None] = {
    "host": None,
    **dict.fromkeys(PROCESSORS, "c"),
    "micropython": "micropython",
    "kernel": None,
}
_INSTANCES = f"-DMARVEL_HARNESS_INSTANCES={BatchKernel.capacity}u"


def target_for(device: str, asked: Target | None) -> Target | None:
    """The target that was asked for, or the only one that this device can run."""
    if device.startswith(SERIAL) and device != SERIAL:
        return asked
    if device not in _TARGETS:
        fix = suggestion(device, [*_TARGETS, f"{SERIAL}PORT"])
        raise InputError(f"`{device}` is not a device", fix)
    if asked and _TARGETS[device] not in (None, asked):
        raise InputError(f"{device} cannot run the {asked} target", "Leave out --target.")
    return _TARGETS[device] or asked


def build_firmware(subject: Subject, rig: Rig) -> Firmware:
    texts = dict([*subject.files.items(), print_harness(subject)])
    sources = {name: text.encode() for name, text in texts.items()}
    files = sources if subject.kernel.build.target == "micropython" else _compiled(sources, rig)
    return Firmware(rig.device, files, signature(subject), f"{subject.name}_step", rig.patience)


def _compiled(sources: dict[str, bytes], rig: Rig) -> dict[str, bytes]:
    if rig.device in PROCESSORS:
        compiler = [*cross_compiler(rig.device), _INSTANCES, f"-Wl,-e,{ENTRY},--gc-sections"]
    else:
        main = resources.files("marvel_gen.targets").joinpath("c/harness_host.c")
        compiler = [*host_compiler(), _INSTANCES]
        sources = sources | {"host-main.c": main.read_bytes()}
    with tempfile.TemporaryDirectory(prefix="marvel-gen-") as temporary:
        folder = Path(temporary)
        for name, content in sources.items():
            (folder / name).write_bytes(content)
        program = build(compiler, sorted(folder.glob("*.c")), folder / "harness")
        return {program.name: program.read_bytes()}


def open_board(subject: Subject, rig: Rig, stack: ExitStack) -> Device:
    with needing("serial"):
        from hil_sim.devices.serial_port import serial_port
    if not subject.proved:
        cause = f"no board can have this controller, since it is not proved: {subject.reason}"
        raise InputError(cause, "Simulate it with --device host.")
    port = rig.device.removeprefix(SERIAL)
    try:
        exchange = stack.enter_context(serial_port(port, rig.baud, rig.patience))
    except (OSError, ValueError) as error:
        fix = "Check the name, and close other programs that use the port."
        raise InputError(f"cannot be opened: {error}", fix, file=port) from None
    return Harnessed(exchange, signature(subject))
