"""The languages of a program's leaves. A leaf gives standard commands, from its own inputs."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.program.names import NamePool
from marvel_gen.synthesis.learning.frames import Frame
from marvel_gen.synthesis.learning.numerals import Numeral, listed, weighted_sum

Observer = Callable[[Floats], Floats]  # from each step's readings in turn; it may remember them
_WINDOW = 5  # how many errors `pid` sums by default


class Code(NamedTuple):
    """Lines of a program, and the memory that they use."""

    lines: list[str]
    memory: list[str]  # all of it starts at 0


class Leaves(Protocol):
    commands: Frame

    @property
    def size(self) -> int:
        """How many parameters a leaf has."""

    def observer(self) -> Observer:
        """Gives the inputs, for one batch of runs."""

    def outputs(self, leaves: Floats, inputs: Floats) -> Floats:
        """[leaf, sample, command]"""

    def slopes(self, leaf: Floats, inputs: Floats) -> Floats:
        """[sample, command, parameter]"""

    def literals(self, leaf: Floats) -> Floats:
        """The numbers that `write` takes: one for each parameter, and affine in them."""

    def write(self, numbers: Iterator[Numeral]) -> list[str]:
        """A formula for each command."""

    def preamble(self, body: str) -> Code:
        """What must run before a program with this body."""


class Affine:
    """A matrix over the readings. Subclasses have other `terms`, but stay linear in them."""

    def __init__(self, sensors: Sequence[str], readings: Frame, commands: Frame) -> None:
        self.names, self.frame, self.commands = list(sensors), readings, commands

    @property
    def size(self) -> int:
        return len(self.commands.centre) * (len(self.frame.centre) + 1)

    def observer(self) -> Observer:
        terms = self.terms()
        return lambda readings: self.frame.with_one(terms(readings))

    def terms(self) -> Observer:
        return lambda readings: readings[:, : len(self.names)]

    def outputs(self, leaves: Floats, inputs: Floats) -> Floats:
        return inputs @ leaves.reshape(len(leaves), -1, inputs.shape[1]).mT

    def slopes(self, leaf: Floats, inputs: Floats) -> Floats:
        own = np.eye(len(self.commands.centre))
        return (own[:, :, None] * inputs[:, None, None]).reshape(len(inputs), len(own), -1)

    def literals(self, leaf: Floats) -> Floats:
        weights = leaf.reshape(len(self.commands.centre), -1) * self.commands.spread[:, None]
        weights[:, -1] += self.commands.centre
        return self.frame.actual_weights(weights).ravel()

    def write(self, numbers: Iterator[Numeral]) -> list[str]:
        return [weighted_sum(numbers, self.names) for _ in self.commands.centre]

    def preamble(self, body: str) -> Code:
        return Code([], [])


class Constant(Affine):
    def __init__(self, commands: Frame) -> None:
        super().__init__([], Frame(np.zeros(0), np.ones(0)), commands)


class Pid(Affine):
    """Equation 4 of the paper, as `pid` computes it, with the readings' centres as targets."""

    def __init__(self, sensors: Sequence[str], readings: Frame, commands: Frame) -> None:
        decimals = -np.floor(np.log10(readings.spread)).astype(int)
        self.targets = np.array(list(map(round, readings.centre, decimals.tolist())))
        spreads = np.outer([1, _WINDOW, 1 / _WINDOW], readings.spread).ravel()
        super().__init__(sensors, Frame(np.zeros(len(spreads)), spreads), commands)

    def terms(self) -> Observer:
        history: deque[Floats] = deque(maxlen=_WINDOW)

        def observe(readings: Floats) -> Floats:
            errors = self.targets - readings[:, : len(self.names)]
            total, change = sum(history, 0 * errors), errors - (history[-1] if history else errors)
            history.append(errors)
            return np.hstack([errors, total, change])

        return observe

    def write(self, numbers: Iterator[Numeral]) -> list[str]:
        def call() -> str:
            gains = [list(islice(numbers, len(self.names))) for _ in "PID"]
            channels = zip(self.names, self.targets, *gains, strict=True)
            used = [channel for channel in channels if any(channel[2:])]
            return f"pid({', '.join(map(listed, zip(*used, strict=True)))})" if used else ""

        return [weighted_sum(numbers, [], call()) for _ in self.commands.centre]


class Remembering(Affine):
    """Affine in the readings, in their changes, and in the running sums of some errors.

    Changes stand in for states that are not measured, and sums remove steady offsets.
    """

    def __init__(
        self, plain: Affine, changes: bool, errors: Floats, pace: float, pool: NamePool
    ) -> None:
        """`errors` has a row for each sum: a factor for every reading, and then a constant.

        `pace` is about how many samples a reading takes to move by its spread.
        """
        self.sensors, self.errors = plain.names, errors
        self.lasts = {name: pool.fresh(f"{name}_last") for name in plain.names if changes}
        self.changes = [pool.fresh(f"{name}_change") for name in self.lasts]
        self.sums = [pool.fresh("integral") for _ in errors]
        self.started = pool.fresh("started")
        spread = plain.frame.spread
        spreads = [spread, spread[: len(self.lasts)] / pace, pace * np.abs(errors[:, :-1]) @ spread]
        centre = np.pad(plain.frame.centre, (0, len(self.lasts) + len(errors)))
        frame = Frame(centre, np.concatenate(spreads))
        super().__init__(plain.names + self.changes + self.sums, frame, plain.commands)

    def terms(self) -> Observer:
        last, sums = None, np.zeros(len(self.sums))

        def observe(readings: Floats) -> Floats:
            nonlocal last, sums
            changes = readings - (readings if last is None else last)
            last, sums = readings, sums + readings @ self.errors[:, :-1].T + self.errors[:, -1]
            return np.hstack([readings, changes[:, : len(self.lasts)], sums])

        return observe

    def preamble(self, body: str) -> Code:
        used, lines, memory = set(re.findall(r"\w+", body)), [], []
        for (name, last), change in zip(self.lasts.items(), self.changes, strict=True):
            if change in used:
                lines += [f"{change} = {self.started}*({name} - {last})", f"{last} = {name}"]
                memory.append(last)
        if memory:
            lines.append(f"{self.started} = 1")
            memory.append(self.started)
        for name, error in zip(self.sums, self.errors, strict=True):
            if name in used:
                lines.append(f"{name} = {weighted_sum(error, self.sensors, name)}")
                memory.append(name)
        return Code(lines, memory)
