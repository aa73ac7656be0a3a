"""The small interface that every device has."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple, Protocol

from hil_sim.system import Floats, Indices


class DeviceError(RuntimeError):
    """The device hung, crashed, was reset, garbled a frame or runs another build."""


class Status(IntEnum):
    OK = 0
    OUTSIDE_PROOF = 1
    BAD_READING = 2
    PROOF_EXPIRED = 3


class Answer(NamedTuple):
    statuses: Indices
    commands: Floats  # [command, lane]


class Device(Protocol):
    """Separate instances of one controller. Numbers are as the code sees them, such as counts."""

    @property
    def capacity(self) -> int:
        """How many instances it has."""

    def reset(self, count: int) -> None:
        """Initialise the first so many."""

    def step(self, lanes: Indices, readings: Floats) -> Answer:
        """Call each of these instances once, with its column of `readings`."""


class Reference(Device, Protocol):
    """What the code should do. It also shows its memory, which a spec may mention."""

    @property
    def memory(self) -> Mapping[str, Floats]: ...
