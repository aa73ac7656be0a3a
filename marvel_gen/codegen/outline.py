"""What a printer's step must compute and test, in any language. Gate 2 checks the result."""

import math
from collections.abc import Iterator, Mapping, Sequence

from marvel_gen.codegen.interface import Role, Slot
from marvel_gen.program.counts import FIXED
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Command,
    Constant,
    Input,
    Kernel,
    Statement,
    Variable,
)
from marvel_gen.program.pruning import pruned

Extent = tuple[float, float] | None  # None: any value, an infinity or a NaN too


class Outline:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.is_fixed = kernel, kernel.format is FIXED
        names = [c.name for c in kernel.commands] + [m.name for m in kernel.memory]
        self.results = list(dict.fromkeys(names))  # a command may be memory too
        self.body, self.needed = pruned(kernel.body, set(self.results))
        self._extents = _extents(kernel.body, dict.fromkeys(m.name for m in kernel.memory))

    @staticmethod
    def proved_is_good(given: Input) -> bool:
        """Can the test for a bad reading be skipped inside the proved range?"""
        if given.proved and given.valid:
            return given.valid[0] <= given.proved[0] and given.proved[1] <= given.valid[1]
        return bool(given.proved)

    def unsure_results(self) -> list[str]:
        """Those that may not be finite."""
        return [name for name in self.results if not (self.is_fixed or self._extents[name])]

    def passable_limits(self, command: Command) -> Iterator[tuple[str, Slot]]:
        """Each limit that the law can pass, and the relation that says it has."""
        if command.limits:
            low, high = self._extents[command.name] or (-math.inf, math.inf)
            if low < command.limits[0]:
                yield "<", Slot(Role.MIN, command.name)
            if high > command.limits[1]:
                yield ">", Slot(Role.MAX, command.name)


def _extents(statements: Sequence[Statement], before: Mapping[str, Extent]) -> dict[str, Extent]:
    """The least and greatest final value of each variable that only ever gets constants."""
    known = dict(before)
    for statement in statements:
        match statement:
            case Assign(name, Constant(value)):
                known[name] = value, value
            case Assign(name, value):
                known[name] = known[value.name] if isinstance(value, Variable) else None
            case Branch(_, then, otherwise):
                first, second = _extents(then, known), _extents(otherwise, known)
                known = {name: _hull(first[name], second[name]) for name in first if name in second}
    return known


def _hull(first: Extent, second: Extent) -> Extent:
    return (min(*first, *second), max(*first, *second)) if first and second else None
