"""What emitted code takes, keeps, gives and exports, whatever its language."""

from enum import Enum
from typing import NamedTuple

from marvel_gen.problem.model import Problem
from marvel_gen.program.counts import FIXED, Scaling
from marvel_gen.program.kernel import Kernel


class Role(Enum):
    """The value is what a message calls it."""

    READING = "reading"
    COMMAND = "command"
    STATUS = "status"
    MEMORY = "memory"
    HELD = "last command"
    MASK = "sensor mask"
    STEPS = "step count"
    # Exported constants, which take their names from these.
    PROBLEM_SHA256 = "problem's hash"
    PERIOD_S = "period"
    PERIOD_NS = "period in nanoseconds"  # in fixed point, which has no use for a float
    PROVED_STEPS = "number of proved steps"
    BIT = "mask bit of"
    VALID_MIN = "least valid reading of"
    VALID_MAX = "greatest valid reading of"
    PROVED_MIN = "least proved reading of"
    PROVED_MAX = "greatest proved reading of"
    MIN = "lower limit of"
    MAX = "upper limit of"
    FALLBACK = "fallback of"


class Slot(NamedTuple):
    role: Role
    signal: str = ""

    def __str__(self) -> str:
        return f"the {self.role.value} `{self.signal}`" if self.signal else f"the {self.role.value}"


STATUS, MASK, STEPS = Slot(Role.STATUS), Slot(Role.MASK), Slot(Role.STEPS)
VALID = Role.VALID_MIN, Role.VALID_MAX
PROVED = Role.PROVED_MIN, Role.PROVED_MAX
LIMITS = Role.MIN, Role.MAX
UNSIGNED = Role.BIT, Role.PERIOD_NS, Role.PROVED_STEPS  # exports that are no signal's value
Export = float | int | str  # a number in the Kernel's format, a count, or text


def reading_slots(kernel: Kernel) -> list[Slot]:
    return [Slot(Role.READING, given.name) for given in kernel.inputs]


def command_slots(kernel: Kernel) -> list[Slot]:
    return [Slot(Role.COMMAND, command.name) for command in kernel.commands]


def state_slots(kernel: Kernel) -> list[Slot]:
    """What is kept between steps. The step count stops at the number of proved steps."""
    return [
        *(Slot(Role.MEMORY, memory.name) for memory in kernel.memory),
        *(Slot(Role.HELD, command.name) for command in kernel.commands if command.holds),
        *([] if kernel.proved_steps is None else [STEPS]),
        MASK,
    ]


def scalings(kernel: Kernel) -> dict[Slot, Scaling | None]:
    return {
        **{Slot(Role.READING, given.name): given.scaling for given in kernel.inputs},
        **{Slot(Role.COMMAND, command.name): command.scaling for command in kernel.commands},
        **{Slot(Role.MEMORY, memory.name): memory.scaling for memory in kernel.memory},
    }


def exports(problem: Problem, kernel: Kernel) -> dict[Slot, Export]:
    found: dict[Slot, Export] = {Slot(Role.PROBLEM_SHA256): problem.digest}
    if kernel.format is FIXED:
        found[Slot(Role.PERIOD_NS)] = round(problem.plant.period * 10**9)
    else:
        found[Slot(Role.PERIOD_S)] = kernel.format.nearest(problem.plant.period)

    def add_range(roles: tuple[Role, Role], signal: str, ends: tuple[float, float] | None) -> None:
        if ends:
            found[Slot(roles[0], signal)], found[Slot(roles[1], signal)] = ends

    if kernel.proved_steps is not None:
        found[Slot(Role.PROVED_STEPS)] = kernel.proved_steps
    for index, given in enumerate(kernel.inputs):
        found[Slot(Role.BIT, given.name)] = 1 << index
        add_range(VALID, given.name, given.valid)
        add_range(PROVED, given.name, given.proved)
    for command in kernel.commands:
        add_range(LIMITS, command.name, command.limits)
        found[Slot(Role.FALLBACK, command.name)] = command.fallback
    return found
