"""Tapes: short programs over registers, which the compiled interpreters run on points or on sets.

Registers 0 to `rows` - 1 hold the loop's rows. A tape's code only reads them. It is followed by one
MOVE for each output, which stores it in its row (or names row -1, if it is only to be read).

A condition is a *margin*: a number that is >= 0 exactly where the condition holds.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Op(IntEnum):
    """An instruction is (op, result, a, b, c). k stands for constant number c."""

    MOVE = 0  # a
    SCALE = 1  # k*a
    ADD_SCALED = 2  # a + k*b
    MULTIPLY = 3  # a*b
    SQUARE = 4  # a*a
    RECIPROCAL = 5
    SQRT = 6
    EXP = 7
    LOG = 8
    SIN = 9
    COS = 10
    TAN = 11
    ATAN = 12
    TANH = 13
    MAX = 14  # b if b > a else a, where register c holds b - a
    NEAREST = 15  # an integer nearest to a
    ROUND = 16  # a, rounded as the four constants from c say: the fields of a `Rounding`
    FRESH = 17  # a; on sets, what is unknown about it gets symbol c of this tape
    MARGIN = 18  # of a <= b, or with c = 1 of a < b
    BOTH = 19  # of two margins
    EITHER = 20
    PICK = 21  # a if margin c holds, else b
    BRANCH = 22  # unless c, the margin of a <= b, holds, skip to instruction `result`
    JUMP = 23  # skip to instruction `result`
    CHORD_SLOPE = 24  # sets only: the slope of a chord of max(a, 0)
    CHORD_OFFSET = 25  # sets only: the range of max(a, 0) - b*a, for a slope b from 0 to 1
    DIVIDE = 26  # points only: a/b
    SWITCH_SLOPE = 27  # sets only: 0 if margin a has one sign, else at most 1/|a|


_REGISTER_OPERANDS = dict.fromkeys(Op, 1) | {Op.JUMP: 0}
_REGISTER_OPERANDS |= dict.fromkeys((Op.MAX, Op.PICK, Op.BRANCH), 3)
_REGISTER_OPERANDS |= dict.fromkeys(
    (Op.ADD_SCALED, Op.MULTIPLY, Op.MARGIN, Op.BOTH, Op.EITHER, Op.CHORD_OFFSET, Op.DIVIDE), 2
)
# These can be undefined or overflow, which must be noticed even if the result goes unused.
_PARTIAL = Op.ROUND, Op.RECIPROCAL, Op.SQRT, Op.LOG, Op.TAN
ONE = 0  # the row that always holds 1
NO_ROW = -1
LOW, HIGH, NEAREST = range(3)  # the columns of the table of constants


class Instruction(NamedTuple):
    """Until assembly, registers that are not rows are negative, and assigned once a path."""

    op: Op
    result: int
    a: int = 0
    b: int = 0
    c: int = 0

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.a, self.b, self.c)[: _REGISTER_OPERANDS[self.op]]

    @property
    def skips(self) -> bool:
        return self.op in (Op.BRANCH, Op.JUMP)


class Tape(NamedTuple):
    """Code is instructions [start, stop); the stores are the `outputs` that follow."""

    start: int
    stop: int
    outputs: int
    symbols: int  # how many FRESH symbols a run may need
    registers: int
    longest: int  # the most instructions that one run executes


def round_down(value: Fraction) -> float:
    nearest = float(value)
    return nearest if nearest <= value else math.nextafter(nearest, -math.inf)


def round_up(value: Fraction) -> float:
    return -round_down(-value) + 0.0


@dataclass
class Constants:
    """Each constant is some real from a low to a high end: most often one exact rational."""

    ends: list[tuple[Fraction, Fraction]] = field(default_factory=list)
    _shared: dict[tuple[Fraction, ...], int] = field(default_factory=dict)

    def add(self, low: Fraction, high: Fraction) -> int:
        """A slot of its own, whose value may be changed later."""
        self.ends.append((low, high))
        return len(self.ends) - 1

    def exact(self, *values: Fraction) -> int:
        """The first of consecutive slots that hold these values."""
        if values not in self._shared:
            self._shared[values] = len(self.ends)
            self.ends += [(value, value) for value in values]
        return self._shared[values]

    def table(self) -> Floats:
        rows = [(round_down(lo), round_up(hi), float((lo + hi) / 2)) for lo, hi in self.ends]
        return np.array(rows, dtype=np.float64).reshape(-1, 3)


Label = int
Test = Callable[[Label], None]  # records code that skips to the label unless a condition holds


class Recorder:
    """Records one tape. An instruction that was already run on this path is not repeated."""

    def __init__(self, constants: Constants) -> None:
        self.constants = constants
        self.code: list[Instruction] = []
        self.labels: list[int] = []  # where each label stands in `code`
        self.outputs: list[tuple[int, int]] = []  # row and register
        self.symbols = 0
        self._known: dict[tuple[int, ...], int] = {}
        self._temporaries = 0

    def emit(self, op: Op, a: int = 0, b: int = 0, c: int = 0) -> int:
        if (op, a, b, c) not in self._known:
            self._known[op, a, b, c] = self._temporary()
            self.code.append(Instruction(op, self._known[op, a, b, c], a, b, c))
        return self._known[op, a, b, c]

    def fresh(self, register: int) -> int:
        self.symbols += 1
        return self.emit(Op.FRESH, register, c=self.symbols - 1)

    def output(self, register: int, row: int = NO_ROW) -> None:
        # A row is copied first, because an earlier store may overwrite it.
        self.outputs.append((row, register if register < 0 else self.emit(Op.MOVE, register)))

    def label(self) -> Label:
        self.labels.append(-1)
        return len(self.labels) - 1

    def skip_unless_at_most(self, a: int, b: int, label: Label) -> None:
        self.code.append(Instruction(Op.BRANCH, label, a, b, self.emit(Op.MARGIN, a, b)))

    def skip_if(self, test: Test, label: Label) -> None:
        test(failed := self.label())
        self.code.append(Instruction(Op.JUMP, label))
        self.labels[failed] = len(self.code)

    def sometimes(self, test: Test, label: Label) -> None:
        """A test that some paths skip, so that what it computes is not known afterwards."""
        known = dict(self._known)
        test(label)
        self._known = known

    def branch(
        self,
        test: Test,
        then: Callable[[], Mapping[str, int]],
        otherwise: Callable[[], Mapping[str, int]],
        names: Sequence[str],
    ) -> dict[str, int]:
        """Each arm gives a register for each of the names; so does the result, after either."""
        merged = {name: self._temporary() for name in names}
        failed, done = self.label(), self.label()
        test(failed)
        known, symbols, most_symbols = self._known, self.symbols, self.symbols
        for arm, after in (then, failed), (otherwise, done):
            self._known, self.symbols = dict(known), symbols
            values = arm()
            self.code += [Instruction(Op.MOVE, merged[n], values[n]) for n in names if n in values]
            if after == failed:
                self.code.append(Instruction(Op.JUMP, done))
            self.labels[after] = len(self.code)
            most_symbols = max(most_symbols, self.symbols)
        self._known, self.symbols = known, most_symbols
        return merged

    def needed(self) -> list[tuple[int, Instruction]]:
        """The instructions that an output or a branch depends on, each with its place in `code`."""
        live = {register for _, register in self.outputs}
        kept = []
        for place, instruction in reversed(list(enumerate(self.code))):
            if instruction.skips or instruction.op in _PARTIAL or instruction.result in live:
                live.update(instruction.sources)
                kept.append((place, instruction))
        return kept[::-1]

    def rows_read(self) -> set[int]:
        return {source for _, kept in self.needed() for source in kept.sources if source >= 0}

    def _temporary(self) -> int:
        self._temporaries += 1
        return -self._temporaries


def assemble(recorders: Sequence[Recorder], rows: int) -> tuple[Integers, list[Tape]]:
    """All the tapes in one array of instructions, with real register numbers."""
    code: list[tuple[int, ...]] = []
    tapes = [_assemble_one(recorder, rows, code) for recorder in recorders]
    return np.array(code, dtype=np.int64).reshape(-1, 5), tapes


def _assemble_one(recorder: Recorder, rows: int, code: list[tuple[int, ...]]) -> Tape:
    """Jumps only go forward, so a register is free once the last instruction to name it is past."""
    needed, start = recorder.needed(), len(code)
    targets = start + np.searchsorted([place for place, _ in needed], recorder.labels)
    last_use = {source: place for place, kept in needed for source in kept.sources}
    last_use |= {register: len(recorder.code) for _, register in recorder.outputs}
    given: dict[int, int] = {}
    free: list[int] = []
    registers = rows
    for place, kept in needed:
        if not kept.skips and kept.result not in given:
            given[kept.result] = free.pop() if free else registers
            registers = max(registers, given[kept.result] + 1)
        sources = [given[source] if source < 0 else source for source in kept.sources]
        result = int(targets[kept.result]) if kept.skips else given[kept.result]
        code.append((kept.op, result, *sources, *kept[2 + len(sources) :]))
        free += [given[s] for s in dict.fromkeys(kept.sources) if s < 0 and last_use[s] == place]
    stop = len(code)
    code += [(Op.MOVE, row, given[register], 0, 0) for row, register in recorder.outputs]
    return Tape(
        start, stop, len(recorder.outputs), recorder.symbols, registers, _longest(code, start, stop)
    )


def _longest(code: Sequence[tuple[int, ...]], start: int, stop: int) -> int:
    to_go = {stop: 0}
    for at in reversed(range(start, stop)):
        op, target = code[at][:2]
        following = [at + 1] * (op != Op.JUMP) + [target] * (op in (Op.JUMP, Op.BRANCH))
        to_go[at] = 1 + max(to_go[place] for place in following)
    return to_go[start]
