"""The Kernel on many lanes at once. Tests hold it to the defining interpreter, bit for bit."""

import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hil_sim.devices.base import Answer
from hil_sim.system import Flags, Floats, Indices
from marvel_gen.problem.constants import MEANINGS
from marvel_gen.problem.expressions import Operator
from marvel_gen.program import sigmoid
from marvel_gen.program.kernel import (
    Assign,
    Comparison,
    Condition,
    Constant,
    Kernel,
    Opcode,
    Reading,
    Statement,
    Status,
    Value,
    Variable,
)
from marvel_gen.simulation.arithmetic import Arithmetic, arithmetic_of
from marvel_gen.simulation.wire import real

_OPERATIONS: Mapping[Opcode, Callable[..., Any]] = {
    Opcode.ADD: operator.add,
    Opcode.SUBTRACT: operator.sub,
    Opcode.MULTIPLY: operator.mul,
    Opcode.DIVIDE: operator.truediv,
    Opcode.NEGATE: operator.neg,
    Opcode.ABS: lambda a: np.where(a < 0, -a, a),
    Opcode.MIN: lambda a, b: np.where(b < a, b, a),
    Opcode.MAX: lambda a, b: np.where(b > a, b, a),
    Opcode.SHIFT: lambda a, b: a / 2**b,  # like a quotient of counts, it is then rounded down
    Opcode.LOW_BITS: lambda a, b: a % (b + 1),
    Opcode.ENTRY: lambda a: np.take(sigmoid.TABLE, a.astype(np.intp), mode="clip"),
}
_LOGIC: Mapping[Operator, Callable[..., Any]] = {
    Operator.AND: np.logical_and,
    Operator.OR: np.logical_or,
    Operator.NOT: np.logical_not,
}
Arms = Counter[tuple[int, bool]]  # how often a guard, by its id, has gone each way


@dataclass
class _Frame:
    """A statement changes only the lanes that reach it."""

    kernel: Kernel
    rounded: Arithmetic
    readings: Mapping[str, Any]
    variables: dict[str, Any]
    arms: Arms

    def run(self, statements: Sequence[Statement], here: Flags, in_arm: bool = False) -> None:
        for statement in statements:
            if isinstance(statement, Assign):
                value = self.value(statement.value, here)
                before = self.variables.get(statement.name) if in_arm else None
                self.variables[statement.name] = (
                    value if before is None else np.where(here, value, before)
                )
                continue
            arms = self.split(statement, self.holds(statement.condition, here), here)
            for body, reached in zip((statement.then, statement.otherwise), arms, strict=True):
                if reached.any():
                    self.run(body, reached, in_arm=True)

    def split(self, guard: object, holds: Flags, here: Flags) -> tuple[Flags, Flags]:
        then, otherwise = here & holds, here & ~holds
        self.arms[id(guard), True] += int(np.count_nonzero(then))
        self.arms[id(guard), False] += int(np.count_nonzero(otherwise))
        return then, otherwise

    def holds(self, condition: Condition, here: Flags) -> Any:
        if isinstance(condition, Comparison):
            sides = self.value(condition.left, here), self.value(condition.right, here)
            return MEANINGS[condition.operator](*sides)
        return _LOGIC[condition.operator](*(self.holds(part, here) for part in condition.operands))

    def value(self, value: Value, here: Flags) -> Any:
        if isinstance(value, Constant):
            return self.rounded(value.value)
        if isinstance(value, Reading):
            return self.readings[value.name]
        if isinstance(value, Variable):
            return self.variables.get(value.name, np.float64(0))  # unset only if no lane is here
        operands = [self.value(operand, here) for operand in value.operands]
        if value.opcode is not Opcode.SIGMOID:
            return self.rounded(_OPERATIONS[value.opcode](*operands))
        self.split(value, operands[0] >= 0, here)
        routine = _Frame(self.kernel, self.rounded, {}, {sigmoid.ARGUMENT: operands[0]}, Counter())
        routine.run(sigmoid.sigmoid_routine(self.kernel.format), here)
        return routine.variables[sigmoid.RESULT]


def _bounds(ranges: Sequence[tuple[float, float] | None], otherwise: float) -> Floats:
    """[low or high, signal, 1]. A signal with no range lies within plus or minus `otherwise`."""
    pairs = np.array([ends or (-otherwise, otherwise) for ends in ranges]).reshape(-1, 2)
    return pairs.T[..., None]


class BatchKernel:
    """A `hil_sim` Reference. `arms` counts the arms of branches that its lanes have taken."""

    capacity = 1024

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.rounded = kernel, arithmetic_of(kernel)
        self.arms: Arms = Counter()
        self._valid = _bounds([given.valid for given in kernel.inputs], float(np.finfo(float).max))
        self._proved = _bounds([given.proved for given in kernel.inputs], np.inf)
        self._limits = _bounds([command.limits for command in kernel.commands], np.inf)
        self._holds = np.array([command.holds for command in kernel.commands], bool)[:, None]
        self.reset(0)

    @property
    def memory(self) -> dict[str, Floats]:
        rows = zip(self.kernel.memory, self._memory, strict=True)
        return {memory.name: real(row, memory.scaling) for memory, row in rows}

    def reset(self, count: int) -> None:
        self._memory = np.outer([m.initial for m in self.kernel.memory], np.ones(count))
        self._fallbacks = np.outer([c.fallback for c in self.kernel.commands], np.ones(count))
        self._steps = np.zeros(count, int)

    def step(self, lanes: Indices, readings: Floats) -> Answer:
        with np.errstate(all="ignore"):
            readings = self.rounded(readings)
            good = ((self._valid[0] <= readings) & (readings <= self._valid[1])).all(axis=0)
            results = self._results(lanes, readings, good)
        good &= np.isfinite(results).all(axis=0)
        commands, memory = results[: len(self._holds)], results[len(self._holds) :]
        commands = _OPERATIONS[Opcode.MAX](commands, self._limits[0])
        commands = _OPERATIONS[Opcode.MIN](commands, self._limits[1])
        fallbacks = self._fallbacks[:, lanes]
        commands = np.where(good, commands, fallbacks)
        self._fallbacks[:, lanes] = np.where(self._holds, commands, fallbacks)
        self._memory[:, lanes[good]] = memory[:, good]
        self._steps[lanes] += good
        statuses = np.zeros(len(lanes), np.intp)
        if self.kernel.proved_steps is not None:
            statuses[self._steps[lanes] > self.kernel.proved_steps] = Status.PROOF_EXPIRED
        outside = (readings < self._proved[0]) | (readings > self._proved[1])
        statuses[outside.any(axis=0)] = Status.OUTSIDE_PROOF
        statuses[~good] = Status.BAD_READING
        return Answer(statuses, commands)

    def _results(self, lanes: Indices, readings: Floats, good: Flags) -> Floats:
        """The commands before their limits, then the memory."""
        kernel = self.kernel
        given = {i.name: row for i, row in zip(kernel.inputs, readings, strict=True)}
        memory = self.rounded(self._memory[:, lanes])
        stored = {m.name: row for m, row in zip(kernel.memory, memory, strict=True)}
        frame = _Frame(kernel, self.rounded, given, stored, self.arms)
        frame.run(kernel.body, good)
        names = [c.name for c in kernel.commands] + [m.name for m in kernel.memory]
        results = np.empty((len(names), len(lanes)))
        for row, name in enumerate(names):
            results[row] = frame.value(Variable(name), good)
        return results
