"""What can be wrong with a run, and the tally of it."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np

from hil_sim.devices.base import Answer
from hil_sim.system import Flags, Indices

SCRIPTED = -1  # the number of a run that was given, not drawn


class Kind(Enum):
    SPEC = "spec"
    DISAGREEMENT = "disagreement"  # the device did not do what the reference did
    FLOWPIPE = "flowpipe"  # a state left the verifier's bounds
    STATUS = "status"  # a run that the proof covers got a status other than 0


class Finding(NamedTuple):
    kind: Kind
    run: int
    step: int
    time: float
    what: str

    def __str__(self) -> str:
        run = "the scripted run" if self.run == SCRIPTED else f"run {self.run}"
        return f"{run}, step {self.step} (t = {self.time:.6g}): {self.what}"


@dataclass
class Tally:
    """The same size however many runs it counts."""

    runs: int = 0
    statuses: Counter[int] = field(default_factory=Counter)  # steps, by the status they gave
    failed: Counter[Kind] = field(default_factory=Counter)  # runs, by kind
    first: dict[Kind, Finding] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        return self.statuses.total()

    def add(self, other: "Tally") -> None:
        self.runs += other.runs
        self.statuses += other.statuses
        self.failed += other.failed
        self.first = other.first | self.first


def differing(answer: Answer, expected: Answer) -> Flags:
    """The lanes in which two answers are not the same to the bit."""
    bits = answer.commands.view(np.uint64) != expected.commands.view(np.uint64)
    flags: Flags = (answer.statuses != expected.statuses) | bits.any(axis=0)
    return flags


def disagreement(answer: Answer, expected: Answer, names: list[str], columns: Indices) -> str:
    """How the answers differ in the first of these columns."""
    given, wanted = (
        [int(each.statuses[columns[0]]), *each.commands[:, columns[0]].tolist()]
        for each in (answer, expected)
    )
    return next(
        f"the device gives {name} = {one!r}, and the Kernel {other!r}"
        for name, one, other in zip(["status", *names], given, wanted, strict=True)
        if repr(one) != repr(other)
    )
