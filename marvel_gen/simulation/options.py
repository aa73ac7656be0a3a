"""The choices that campaigns and replays share."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TypedDict

from marvel_gen.errors import InputError
from marvel_gen.outputs import Location
from marvel_gen.problem.model import Branches, Numbers, Target

SERIAL = "serial:"  # before a port's name, as a device


@dataclass(frozen=True)
class Rig:
    """Which code runs, and on what."""

    device: str = "host"
    code: Location | None = None  # a folder whose files run as they are
    name: str | None = None
    target: Target | None = None
    numbers: Numbers | None = None
    branches: Branches | None = None
    timeout: float | None = None  # seconds for the proof
    patience: float = 5.0  # seconds for each answer of the device
    baud: int = 115200
    executor: Executor | None = None  # for the proof and the runs

    @property
    def is_board(self) -> bool:
        return self.device.startswith(SERIAL)


class RigOptions(TypedDict, total=False):
    """The fields of a `Rig`, as keyword arguments."""

    device: str
    code: Location | None
    name: str | None
    target: Target | None
    numbers: Numbers | None
    branches: Branches | None
    timeout: float | None
    patience: float
    baud: int
    executor: Executor | None


def require_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 <= tolerance < 1:
        fix = "It is a share of each signal's largest magnitude, such as 1e-3."
        raise InputError("the tolerance must be from 0 to below 1", fix)
