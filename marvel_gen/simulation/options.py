"""What a simulation is given: its choices, and the files that it reads."""

from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from marvel_gen.errors import InputError
from marvel_gen.outputs import Location
from marvel_gen.problem.model import Branches, Numbers, Target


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


def read_text(path: Location) -> str:
    """What matters in these files is ASCII, so another encoding does no harm unless it is wide."""
    try:
        text = Path(path).read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", file=str(path)) from None
    if "\0" in text:
        raise InputError("is not UTF-8 text", "Save it as UTF-8.", file=str(path))
    return text
