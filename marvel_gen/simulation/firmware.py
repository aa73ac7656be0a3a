"""Built code, and devices started from it. Workers load this, so it imports neither gate."""

import shutil
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from hil_sim.devices.base import Device
from hil_sim.devices.harnessed import Harnessed, Signature
from hil_sim.devices.process import process
from marvel_gen.errors import MissingToolError, needing
from marvel_gen.simulation.compilers import PROCESSORS
from marvel_gen.simulation.reference import BatchKernel


class Firmware(NamedTuple):
    """The code under test, built with its harness. Any number of devices can be started from it."""

    device: str
    files: Mapping[str, bytes]  # the last is the one to run
    signature: Signature
    function: str
    patience: float

    def start(self, stack: ExitStack, counting: bool = False) -> Device:
        """With `counting`, an emulator also counts instructions."""
        *_, main = self.files
        if self.device in PROCESSORS:
            return self._emulated(self.files[main], counting)
        with tempfile.TemporaryDirectory(prefix="marvel-gen-") as folder:
            for name, content in self.files.items():
                Path(folder, name).write_bytes(content)
            (path := Path(folder, main)).chmod(0o700)
            command = _micropython(path) if path.suffix == ".py" else [path]
            return Harnessed(stack.enter_context(process(command, self.patience)), self.signature)

    def _emulated(self, image: bytes, counting: bool) -> Device:
        with needing("mcu"):
            from hil_sim.devices.emulator import Emulated, Machine
        if counting:
            return Emulated(self.device, image, self.signature, self.function, self.patience)
        return Harnessed(Machine(self.device, image, self.patience).exchange, self.signature)


def _micropython(harness: Path) -> list[str | Path]:
    if not shutil.which("micropython"):
        raise MissingToolError("there is no `micropython`. Install its unix port.")
    return ["micropython", "-X", "heapsize=64M", harness, str(BatchKernel.capacity)]
