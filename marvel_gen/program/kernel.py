"""The Kernel: the controller exactly as it will run. Both gates look at this and nothing else.

One step, given a reading for each input:

1. If a reading is not finite, or outside its `valid` range, the step is a bad reading.
2. Each memory variable starts with its stored value, and `body` runs.
3. If a command's or a memory's variable is not finite, the step is a bad reading.
4. Memory is stored, the step count rises, and each command is its variable clipped to its limits.

A bad reading gives the fallbacks and changes neither memory nor the step count.

In fixed point every number is a whole count, and a `Scaling` says what real value a reading, a
command or a memory stands for. Operations are those of unbounded integers: gate 2 proves that none
leaves the word.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum
from typing import Literal

from marvel_gen.problem.expressions import Expression, Operator
from marvel_gen.problem.model import Branches, Numbers, Target
from marvel_gen.program.counts import FIXED, FixedFormat, Scaling
from marvel_gen.program.formats import FloatFormat, Rounding

Optimize = Literal["speed", "size"]
Format = FloatFormat | FixedFormat


class Status(IntEnum):
    """When several apply, the first of 2, 1, 3."""

    OK = 0
    OUTSIDE_PROOF = 1
    BAD_READING = 2
    PROOF_EXPIRED = 3


class Opcode(Enum):
    ADD = "+"  # in floats, these four round their exact result once
    SUBTRACT = "-"
    MULTIPLY = "*"
    DIVIDE = "/"  # in fixed point, of a >= 0 by b > 0, rounded down
    NEGATE = "negate"  # these four are exact
    ABS = "abs"  # -a if a < 0 else a
    MIN = "min"  # b if b < a else a
    MAX = "max"  # b if b > a else a
    SIGMOID = "sigmoid"  # the routine in `sigmoid.py`
    SHIFT = ">>"  # these three are for fixed point: a/2^b rounded down, for a constant b
    LOW_BITS = "&"  # a mod (b + 1), for a >= 0 and a constant b = 2^k - 1
    ENTRY = "entry"  # entry a of the sigmoid's table


@dataclass(frozen=True)
class Constant:
    """`source` is the formula over literals, gains and constants that `value` was rounded from."""

    value: float
    source: Expression | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Reading:
    name: str


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Operation:
    opcode: Opcode
    operands: tuple["Value", ...]


Value = Constant | Reading | Variable | Operation


@dataclass(frozen=True)
class Comparison:
    operator: Operator  # one of the six comparisons
    left: Value
    right: Value


@dataclass(frozen=True)
class Logic:
    operator: Operator  # AND or OR, which stop at the first operand if it decides; or NOT
    operands: tuple["Condition", ...]


Condition = Comparison | Logic


@dataclass(frozen=True)
class Assign:
    name: str
    value: Value


@dataclass(frozen=True)
class Branch:
    condition: Condition
    then: tuple["Statement", ...]
    otherwise: tuple["Statement", ...]


Statement = Assign | Branch


@dataclass(frozen=True)
class Input:
    name: str
    valid: tuple[float, float] | None  # never None in fixed point
    proved: tuple[float, float] | None = None  # the readings that gate 1 covered
    scaling: Scaling | None = None


@dataclass(frozen=True)
class Command:
    """Its value is the variable of the same name, which may be memory too."""

    name: str
    limits: tuple[float, float] | None
    fallback: float
    holds: bool  # the fallback is the last command, once there has been one
    scaling: Scaling | None = None


def limited(value: float, limits: tuple[float, float] | None) -> float:
    return min(max(value, limits[0]), limits[1]) if limits else value


@dataclass(frozen=True)
class Memory:
    name: str
    initial: float
    scaling: Scaling | None = None
    bounds: tuple[int, int] | None = None  # in fixed point; gate 2 proves that it keeps to them


@dataclass(frozen=True)
class Build:
    """The choices that decide which Kernel a problem lowers to."""

    target: Target
    numbers: Numbers
    branches: Branches


@dataclass(frozen=True)
class Kernel:
    """Every variable is assigned, or is memory, before it is read on every path."""

    build: Build
    format: Format
    inputs: tuple[Input, ...]
    commands: tuple[Command, ...]
    memory: tuple[Memory, ...]  # the user's, then what lowering added
    body: tuple[Statement, ...]
    proved_steps: int | None = None  # None: the proof never expires
    optimize: Optimize = "speed"  # how it is printed, which changes nothing that it computes

    def rounding(self, value: Reading | Operation) -> Rounding | None:
        """How a reading, or an operation's exact result, is rounded as a float, if it is."""
        if self.format is FIXED:
            return None
        if isinstance(value, Reading) or value.opcode.value in "+-*/":
            return self.format.rounding
        return None

    def covering(self, readings: Sequence[tuple[float, float]], steps: int | None) -> "Kernel":
        """This Kernel, knowing what gate 1 covered. Only its statuses change, never a command."""
        inputs = tuple(
            Input(given.name, given.valid, self.format.outward(low, high), given.scaling)
            for given, (low, high) in zip(self.inputs, readings, strict=True)
        )
        return replace(self, inputs=inputs, proved_steps=steps)


Node = Statement | Condition | Value


def walk(roots: Sequence[Node], skipped: Container[int] = ()) -> Iterator[Node]:
    """Every statement, condition and value in written order, but no branch of a skipped id."""
    pending = list(reversed(roots))
    while pending:
        yield (node := pending.pop())
        match node:
            case Assign(value=value):
                pending.append(value)
            case Branch(condition, then, otherwise) if id(node) not in skipped:
                pending.extend(reversed((condition, *then, *otherwise)))
            case Comparison(left=left, right=right):
                pending.extend((right, left))
            case Logic(operands=operands) | Operation(operands=operands):
                pending.extend(reversed(operands))
