"""Which arms of a Kernel's branches have run. A smooth arm counts where it weighs at least half."""

from dataclasses import dataclass

from marvel_gen.problem.expressions import Operator
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Comparison,
    Condition,
    Constant,
    Kernel,
    Logic,
    Opcode,
    Operation,
    Value,
    Variable,
    walk,
)
from marvel_gen.simulation.reference import Arms

_BINDING = {"or": 0, "and": 1, "+": 2, "-": 2, "*": 3, "/": 3}


@dataclass(frozen=True)
class Coverage:
    arms: int
    missed: tuple[str, ...]

    @property
    def taken(self) -> int:
        return self.arms - len(self.missed)


def _runs_once(branch: Branch) -> bool:
    """Lowering adds such a branch for first values; the user never wrote it."""
    match branch:
        case Branch(Comparison(Operator.EQUAL, Variable(flag), Constant(0)), (*_, last), ()):
            return isinstance(last, Assign) and last.name == flag
    return False


def guards_of(kernel: Kernel) -> dict[int, str]:
    """How each guard is written, by the key that `Arms` uses."""
    guards: dict[int, str] = {}
    for node in walk(kernel.body):
        if isinstance(node, Branch) and not _runs_once(node):
            guards[id(node)] = _spelt(node.condition)
        elif isinstance(node, Operation) and node.opcode is Opcode.SIGMOID:
            guards[id(node)] = f"{_spelt(node.operands[0])} >= 0"
    return guards


def coverage(kernel: Kernel, counts: Arms) -> Coverage:
    guards = guards_of(kernel)
    missed = [
        f"`{guard}` was never {str(holds).lower()}"
        for key, guard in guards.items()
        for holds in (True, False)
        if not counts[key, holds]
    ]
    return Coverage(2 * len(guards), tuple(missed))


def _spelt(node: Condition | Value, within: int = 0) -> str:
    match node:
        case Constant(value):
            return f"{value:.7g}"
        case Comparison(operator, left, right):
            return f"{_spelt(left)} {operator.value} {_spelt(right)}"
        case Logic(applied, operands) | Operation(applied, operands):
            if applied.value not in _BINDING:
                return f"{applied.value}({', '.join(map(_spelt, operands))})"
            level = _BINDING[applied.value]
            sides = _spelt(operands[0], level), _spelt(operands[1], level + 1)
            text = f" {applied.value} ".join(sides)
            return f"({text})" if level < within else text
    return node.name
