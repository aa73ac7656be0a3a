"""Which of a Kernel's variables take only a few values, whatever the readings."""

import math
from collections.abc import Mapping, Sequence
from itertools import count, product

from marvel_gen.errors import InputError
from marvel_gen.problem.model import Actuator
from marvel_gen.program.interpreter import operate
from marvel_gen.program.kernel import (
    Assign,
    Constant,
    Kernel,
    Reading,
    Statement,
    Value,
    Variable,
    limited,
)

Choices = frozenset[float] | None  # None: too many to list
_MAX_CHOICES = 1024


def _either(first: Choices, second: Choices) -> Choices:
    if first is None or second is None or len(first | second) > _MAX_CHOICES:
        return None
    return first | second


def _choices(value: Value, known: Mapping[str, Choices], kernel: Kernel) -> Choices:
    if isinstance(value, Constant):
        return frozenset([value.value])
    if isinstance(value, Reading):
        return None
    if isinstance(value, Variable):
        return known[value.name]
    operands = [_choices(operand, known, kernel) for operand in value.operands]
    listed = [choices for choices in operands if choices is not None]
    if len(listed) < len(operands) or math.prod(map(len, listed)) > _MAX_CHOICES:
        return None
    results = frozenset(operate(value.opcode, given, kernel.format) for given in product(*listed))
    return results if all(map(math.isfinite, results)) else None


def _run(statements: Sequence[Statement], known: dict[str, Choices], kernel: Kernel) -> None:
    for statement in statements:
        if isinstance(statement, Assign):
            known[statement.name] = _choices(statement.value, known, kernel)
            continue
        otherwise = dict(known)
        _run(statement.then, known, kernel)
        _run(statement.otherwise, otherwise, kernel)
        known.update({name: _either(known.get(name), c) for name, c in otherwise.items()})


def possible_values(kernel: Kernel) -> dict[str, Choices]:
    """What each variable can hold at the end of any step."""
    memory: dict[str, Choices] = {m.name: frozenset([m.initial]) for m in kernel.memory}
    for passes in count():
        _run(kernel.body, known := dict(memory), kernel)
        grown = {n: _either(old, known[n]) for n, old in memory.items()}
        if grown == memory:
            break
        # What still grows after so many passes is a counter, not a mode.
        memory = {n: c if passes < 32 or c == memory[n] else None for n, c in grown.items()}
    return known


def require_listed_values(kernel: Kernel, actuators: Mapping[str, Actuator]) -> None:
    listed = {name: actuator.values for name, actuator in actuators.items() if actuator.values}
    possible = possible_values(kernel) if listed else {}
    for command in kernel.commands:
        if command.name not in listed:
            continue
        values = [command.scaling.count(v) if command.scaling else v for v in listed[command.name]]
        allowed = {limited(kernel.format.nearest(value), command.limits) for value in values}
        choices = possible[command.name]
        if choices is None or not {limited(c, command.limits) for c in choices} <= allowed:
            cause = f"the command `{command.name}` can lie outside its `values`"
            raise InputError(cause, "Assign only those numbers to it, under hard branches.")
