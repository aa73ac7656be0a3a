"""From a device's name to that device, running the code under test."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import resources
from pathlib import Path

from hil_sim.devices.base import Device
from hil_sim.devices.harnessed import ENTRY, Exchange, Harnessed
from hil_sim.devices.process import process
from marvel_gen.errors import InputError, MissingToolError, needing, suggestion
from marvel_gen.problem.model import Target
from marvel_gen.simulation.compilers import PROCESSORS, build, cross_compiler, host_compiler
from marvel_gen.simulation.harness import print_harness, signature
from marvel_gen.simulation.options import Rig
from marvel_gen.simulation.reference import BatchKernel
from marvel_gen.simulation.subject import Subject

SERIAL = "serial:"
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


@contextmanager
def open_device(subject: Subject, rig: Rig) -> Iterator[Device | None]:
    """None stands for the Kernel alone. What is built is deleted afterwards."""
    with ExitStack() as stack:
        if rig.device == "kernel":
            yield None
        elif rig.device.startswith(SERIAL):
            yield Harnessed(_board(subject, rig, stack), signature(subject))
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="marvel-gen-")))
            for name, text in (*subject.files.items(), print_harness(subject)):
                (folder / name).write_text(text, "utf-8")
            if rig.device in PROCESSORS:
                yield _emulated(subject, rig, folder)
            else:
                exchange = stack.enter_context(
                    process(_host_command(subject, folder), rig.patience)
                )
                yield Harnessed(exchange, signature(subject))


def _host_command(subject: Subject, folder: Path) -> list[str | Path]:
    if subject.kernel.build.target == "micropython":
        if not shutil.which("micropython"):
            raise MissingToolError("there is no `micropython`. Install its unix port.")
        harness = folder / f"{subject.name}_harness.py"
        return ["micropython", "-X", "heapsize=64M", harness, str(BatchKernel.capacity)]
    main = resources.files("marvel_gen.targets").joinpath("c/harness_host.c")
    (folder / "host-main.c").write_bytes(main.read_bytes())
    return [build([*host_compiler(), _INSTANCES], sorted(folder.glob("*.c")), folder / "harness")]


def _emulated(subject: Subject, rig: Rig, folder: Path) -> Device:
    with needing("mcu"):
        from hil_sim.devices.emulator import Emulated
    compiler = [*cross_compiler(rig.device), _INSTANCES, f"-Wl,-e,{ENTRY},--gc-sections"]
    image = build(compiler, sorted(folder.glob("*.c")), folder / "harness.elf").read_bytes()
    return Emulated(rig.device, image, signature(subject), f"{subject.name}_step", rig.patience)


def _board(subject: Subject, rig: Rig, stack: ExitStack) -> Exchange:
    with needing("serial"):
        from hil_sim.devices.serial_port import serial_port
    if not subject.proved:
        cause = f"no board can have this controller, since it is not proved: {subject.reason}"
        raise InputError(cause, "Simulate it with --device host.")
    port = rig.device.removeprefix(SERIAL)
    try:
        return stack.enter_context(serial_port(port, rig.baud, rig.patience))
    except (OSError, ValueError) as error:
        fix = "Check the name, and close other programs that use the port."
        raise InputError(f"cannot be opened: {error}", fix, file=port) from None
