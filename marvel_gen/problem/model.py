"""A problem, checked and immutable. Numbers are the exact reals that the file wrote."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Literal, NamedTuple

from marvel_gen.problem.expressions import Expression

Branches = Literal["hard", "smooth"]
Target = Literal["c", "micropython"]
Numbers = Literal["float32", "float64", "fixed"]


class Range(NamedTuple):
    low: Fraction
    high: Fraction

    def clip(self, value: Fraction) -> Fraction:
        return min(max(value, self.low), self.high)


@dataclass(frozen=True)
class Parameter:
    """Constant, or with `hold` free to jump once `hold` seconds have passed since it last did.

    The start of a run counts as a jump.
    """

    range: Range
    hold: Fraction | None


@dataclass(frozen=True)
class Plant:
    period: Fraction
    continuous: bool
    dynamics: Mapping[str, Expression]  # each state's derivative, or its next value
    lets: Mapping[str, Expression]  # each sees those before it
    parameters: Mapping[str, Parameter]
    disturbances: Mapping[str, Range]
    latency: Range


@dataclass(frozen=True)
class Sensor:
    """Measured at samples 0, `every`, 2*`every`, ..., and held between them.

    The controller sees that `delay` samples later; until then it sees the first measurement.
    A measurement sees the inputs that were in force just before its sample.
    """

    value: Expression
    noise: Fraction
    resolution: Fraction | None
    delay: int
    every: int
    valid: Range | None
    unit: str
    scale: Fraction | None
    offset: Fraction


@dataclass(frozen=True)
class Actuator:
    limits: Range | None
    values: tuple[Fraction, ...] | None
    resolution: Fraction | None
    delay: int
    fallback: Fraction  # with `holds`, only until there is a command to repeat
    holds: bool
    initial: Fraction
    unit: str
    scale: Fraction | None
    offset: Fraction


@dataclass(frozen=True)
class Spec:
    """What is to be proved.

    From sample k up to the next, `safe` sees `step` = k, the inputs in force and the memory that
    step k left; a discrete plant is checked at sample k alone. At a run's last sample, and for
    `goal` and `final`, `step` is that sample's index, and inputs and memory are still the old ones.
    """

    steps: int
    initial: Mapping[str, tuple[Expression, Expression]]  # low and high, over the parameters
    safe: Mapping[str, Expression]  # by clause; a plain `safe` is the clause "safe"
    goal: Expression | None
    final: Expression | None
    forever: bool

    @property
    def formulas(self) -> list[Expression]:
        return [*self.safe.values(), *filter(None, (self.goal, self.final))]


@dataclass(frozen=True)
class Gain:
    value: Fraction
    range: Range | None


@dataclass(frozen=True)
class Controller:
    program: str
    branches: Branches
    memory: Mapping[str, Expression]  # first values, over constants and the first readings
    constants: Mapping[str, Fraction]
    gains: Mapping[str, Gain]


@dataclass(frozen=True)
class EmitDefaults:
    target: Target
    numbers: Numbers
    name: str | None


@dataclass(frozen=True)
class Training:
    reward: Expression | None
    discount: Fraction | None


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    path: Path | None  # None for a built-in, or a problem read from a string
    text: str
    plant: Plant
    sensors: Mapping[str, Sensor]
    actuators: Mapping[str, Actuator]  # one for every input, in the order of `plant.inputs`
    spec: Spec
    controller: Controller | None
    emit: EmitDefaults
    training: Training

    @property
    def states(self) -> tuple[str, ...]:
        return tuple(self.plant.dynamics)

    @property
    def source(self) -> str:
        """What to call the problem in a message or on a command line."""
        return str(self.path or self.name)

    @property
    def digest(self) -> str:
        """SHA-256 of the text, which has no byte-order mark and plain line ends."""
        return hashlib.sha256(self.text.encode()).hexdigest()
