"""The steps that a board's self-test takes, and what each must give."""

import math
import random
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, islice

from marvel_gen.codegen.micropython.enclosure import Enclosure, Ends, PortsMayDiffer
from marvel_gen.codegen.micropython.numbers import as_word
from marvel_gen.program.interpreter import Interpreter
from marvel_gen.program.kernel import Input, Kernel, Status, limited

_STEPS = 8  # few enough for a micro:bit's heap
_TRIES = 40


def table(kernel: Kernel) -> list[str]:
    """One run: a bad reading, and then readings from all over the proved ranges."""
    fallbacks = [(command.fallback, command.fallback) for command in kernel.commands]
    bad = _row([math.inf] * len(kernel.inputs), Status.BAD_READING, fallbacks)
    return [bad, *islice(_good_rows(kernel), _STEPS)]


def _row(readings: Iterable[float], status: Status, commands: Iterable[Ends]) -> str:
    return " ".join([*map(as_word, readings), str(status.value), *map(as_word, chain(*commands))])


def _good_rows(kernel: Kernel) -> Iterator[str]:
    numbers, draw, interpreter = kernel.format, random.Random(0).random, Interpreter(kernel)
    memory = {kept.name: (kept.initial, kept.initial) for kept in kernel.memory}
    for _ in range(_TRIES):
        readings = {i.name: numbers.nearest(_part_way(i, Fraction(draw()))) for i in kernel.inputs}
        try:
            ends = Enclosure(numbers, readings, memory).run(kernel.body)
        except PortsMayDiffer:
            continue
        memory = {name: ends[name] for name in memory}
        commands = [
            numbers.outward(*(limited(end, command.limits) for end in ends[command.name]))
            for command in kernel.commands
        ]
        yield _row(row := list(readings.values()), interpreter.step(row)[0], commands)


def _part_way(given: Input, share: Fraction) -> Fraction:
    low, high = (Fraction(limited(end, given.valid)) for end in given.proved or (-1, 1))
    return low + share * (high - low)
