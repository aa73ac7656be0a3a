"""A Kernel's handling of bad readings written into its body, so that a tape performs it too."""

from collections.abc import Sequence
from dataclasses import replace

from marvel_gen.problem.expressions import Operator
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Comparison,
    Condition,
    Constant,
    Kernel,
    Logic,
    Memory,
    Opcode,
    Operation,
    Reading,
    Value,
    Variable,
)

BAD_READING = "bad reading"  # memory that is 1 after a step with that status, else 0


def _all(conditions: Sequence[Condition]) -> Condition:
    if len(conditions) == 1:
        return conditions[0]
    half = len(conditions) // 2
    return Logic(Operator.AND, (_all(conditions[:half]), _all(conditions[half:])))


def _is_finite(value: Value, kernel: Kernel) -> Condition:
    """MIN turns a NaN into the largest number, since a tape cannot branch on a NaN."""
    largest, size = Constant(kernel.format.rounding.largest), Operation(Opcode.ABS, (value,))
    return Comparison(Operator.LESS, Operation(Opcode.MIN, (largest, size)), largest)


def _readings_are_good(kernel: Kernel) -> Condition:
    tests = [_is_finite(Reading(given.name), kernel) for given in kernel.inputs]
    for given in kernel.inputs:
        if given.valid:
            low, high = map(Constant, given.valid)
            tests.append(Comparison(Operator.LESS_EQUAL, low, Reading(given.name)))
            tests.append(Comparison(Operator.LESS_EQUAL, Reading(given.name), high))
    return _all(tests)


def with_fallbacks(kernel: Kernel) -> Kernel:
    # A command may be memory too, so memory is kept apart from the variable that a fallback sets.
    kept = {f"kept {memory.name}": memory for memory in kernel.memory}
    held = {f"last {command.name}": command for command in kernel.commands if command.holds}
    restore = [Assign(memory.name, Variable(name)) for name, memory in kept.items()]
    keep = [Assign(name, Variable(memory.name)) for name, memory in kept.items()]
    keep += [Assign(name, Variable(command.name)) for name, command in held.items()]
    fall_back = (
        *restore,
        *(
            Assign(c.name, Variable(f"last {c.name}") if c.holds else Constant(c.fallback))
            for c in kernel.commands
        ),
        Assign(BAD_READING, Constant(1.0)),
    )
    results = [c.name for c in kernel.commands] + [m.name for m in kernel.memory]
    defined = _all([_is_finite(Variable(name), kernel) for name in results])
    step = Branch(defined, (*keep, Assign(BAD_READING, Constant(0.0))), fall_back)
    return replace(
        kernel,
        body=(Branch(_readings_are_good(kernel), (*restore, *kernel.body, step), fall_back),),
        memory=(
            *kernel.memory,
            *(Memory(name, memory.initial) for name, memory in kept.items()),
            *(Memory(name, command.fallback) for name, command in held.items()),
            Memory(BAD_READING, 0.0),
        ),
    )
