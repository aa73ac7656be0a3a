"""What a printer may leave out. None of it is trusted: gate 2 checks the text that results."""

from collections.abc import Mapping, Sequence

from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Constant,
    Kernel,
    Statement,
    Variable,
)
from marvel_gen.program.pruning import pruned

__all__ = ["extents", "pruned"]

Extent = tuple[float, float] | None  # None: any value, an infinity or a NaN too


def extents(kernel: Kernel) -> dict[str, Extent]:
    """The least and greatest final value of each variable that only ever gets constants."""
    return _extents(kernel.body, dict.fromkeys(memory.name for memory in kernel.memory))


def _extents(statements: Sequence[Statement], before: Mapping[str, Extent]) -> dict[str, Extent]:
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
