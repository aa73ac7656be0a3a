"""The steps that a board's self-test takes, and what each must give."""

import math
import random
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, islice

from marvel_gen.codegen.micropython.enclosure import Enclosure, Ends, PortsMayDiffer
from marvel_gen.codegen.micropython.numbers import as_word
from marvel_gen.program.counts import FIXED
from marvel_gen.program.interpreter import Interpreter
from marvel_gen.program.kernel import Input, Kernel, Status, limited

_STEPS = 8  # few enough for a micro:bit's heap
_TRIES = 40


def table(kernel: Kernel) -> list[str]:
    """One run: a bad reading, and then readings from all over the proved ranges."""
    fallbacks = [(command.fallback, command.fallback) for command in kernel.commands]
    is_fixed = kernel.format is FIXED
    too_large = [
        given.valid[1] + 1 if is_fixed and given.valid else math.inf for given in kernel.inputs
    ]
    rows = _counted_rows(kernel) if is_fixed else _enclosed_rows(kernel)
    return [_row(too_large, Status.BAD_READING, fallbacks), *islice(rows, _STEPS)]


def _row(readings: Iterable[float], status: Status, commands: Iterable[Ends]) -> str:
    return " ".join([*map(as_word, readings), str(status.value), *map(as_word, chain(*commands))])


def _counted_rows(kernel: Kernel) -> Iterator[str]:
    interpreter = Interpreter(kernel)
    for readings in _readings(kernel):
        status, commands = interpreter.step(list(readings.values()))
        yield _row(readings.values(), status, ((count, count) for count in commands))


def _enclosed_rows(kernel: Kernel) -> Iterator[str]:
    """Readings on which ports may take different branches are left out."""
    numbers, interpreter = kernel.format, Interpreter(kernel)
    memory = {kept.name: (kept.initial, kept.initial) for kept in kernel.memory}
    for readings in _readings(kernel):
        try:
            ends = Enclosure(numbers, readings, memory).run(kernel.body)
        except PortsMayDiffer:
            continue
        memory = {name: ends[name] for name in memory}
        commands = [
            numbers.outward(*(limited(end, command.limits) for end in ends[command.name]))
            for command in kernel.commands
        ]
        status, _ = interpreter.step(list(readings.values()))
        yield _row(readings.values(), status, commands)


def _readings(kernel: Kernel) -> Iterator[dict[str, float]]:
    draw = random.Random(0).random

    def reading(given: Input) -> float:
        low, high = (Fraction(limited(end, given.valid)) for end in given.proved or (-1, 1))
        return kernel.format.nearest(low + Fraction(draw()) * (high - low))

    for _ in range(_TRIES):
        yield {given.name: reading(given) for given in kernel.inputs}
