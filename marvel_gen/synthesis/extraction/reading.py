"""The tree that a problem's program is."""

from collections.abc import Sequence

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import InputError, located
from marvel_gen.problem.expressions import Operator
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Build,
    Comparison,
    Constant,
    Opcode,
    Operation,
    Reading,
    Statement,
    Value,
    Variable,
)
from marvel_gen.program.lowering import controller_of, lower
from marvel_gen.synthesis.extraction.trees import Leaf, Node, Tree, split
from marvel_gen.synthesis.learning.worlds import commands_of

_MOST_LEAVES = 50_000
_FIX = "A tree has hard branches, no memory, and only affine commands and guards with <, <=, >, >=."
Known = dict[str, Floats]  # each variable as factors of the sensors, then a constant


def tree_of(problem: Problem) -> Tree:
    """Its numbers are the written ones, as doubles."""
    kernel = lower(problem, Build("c", "float64", controller_of(problem).branches))
    with located(file=problem.source, key="controller.program"):
        if kernel.memory:
            raise InputError("is not a decision tree", _FIX)
        root = _Reader(problem).node(kernel.body, {})
    limits = {name: (command.low, command.high) for name, command in commands_of(problem).items()}
    return Tree(tuple(problem.sensors), limits, root)


class _Reader:
    def __init__(self, problem: Problem) -> None:
        *axes, self.one = np.eye(len(problem.sensors) + 1)
        self.readings = dict(zip(problem.sensors, axes, strict=True))
        self.commands, self.leaves = list(problem.actuators), 0

    def node(self, statements: Sequence[Statement], known: Known) -> Node:
        for place, statement in enumerate(statements):
            if isinstance(statement, Branch):
                return self.branch(statement, statements[place + 1 :], known)
            assert isinstance(statement, Assign)
            known = known | {statement.name: self.affine(statement.value, known)}
        self.leaves += 1
        if self.leaves > _MOST_LEAVES:
            raise InputError(f"has more than {_MOST_LEAVES} paths")
        return Leaf(tuple(tuple(known[name].tolist()) for name in self.commands))

    def branch(self, branch: Branch, rest: Sequence[Statement], known: Known) -> Node:
        guard = branch.condition
        if not isinstance(guard, Comparison) or guard.operator.value in ("==", "!="):
            raise InputError("is not a decision tree", _FIX)
        *direction, offset = (
            self.affine(guard.left, known) - self.affine(guard.right, known)
        ).tolist()
        sides = [self.node((*arm, *rest), known) for arm in (branch.then, branch.otherwise)]
        if guard.operator in (Operator.GREATER, Operator.GREATER_EQUAL):
            sides.reverse()
        # Among doubles, x < t is x <= the one before t.
        excludes = guard.operator in (Operator.LESS, Operator.GREATER_EQUAL)
        threshold = float(np.nextafter(-offset, -np.inf)) if excludes else -offset
        return split(direction, threshold, *sides)

    def affine(self, value: Value, known: Known) -> Floats:
        if isinstance(value, Constant):
            return np.asarray(value.value * self.one)
        if isinstance(value, Reading | Variable):
            return (self.readings if isinstance(value, Reading) else known)[value.name]
        assert isinstance(value, Operation)
        match value.opcode, [self.affine(operand, known) for operand in value.operands]:
            case Opcode.NEGATE, [a]:
                return -a
            case Opcode.ADD, [a, b]:
                return a + b
            case Opcode.SUBTRACT, [a, b]:
                return a - b
            case Opcode.MULTIPLY, [a, b] if not (a[:-1].any() and b[:-1].any()):
                return np.asarray(a * b[-1] if a[:-1].any() else b * a[-1])
            case Opcode.DIVIDE, [a, b] if b[-1] and not b[:-1].any():
                return np.asarray(a / b[-1])
        raise InputError("is not a decision tree", _FIX)
