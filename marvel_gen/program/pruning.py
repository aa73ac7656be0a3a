"""Statements that a Kernel can do without."""

from collections.abc import Sequence

from marvel_gen.program.kernel import Branch, Node, Statement, Variable, walk


def variables_read(*nodes: Node) -> set[str]:
    return {part.name for part in walk(nodes) if isinstance(part, Variable)}


def pruned(statements: Sequence[Statement], needed: set[str]) -> tuple[list[Statement], set[str]]:
    """The statements that bear on the needed variables, and the variables that those need."""
    kept: list[Statement] = []
    for statement in reversed(statements):
        if isinstance(statement, Branch):
            then, then_needs = pruned(statement.then, needed)
            otherwise, otherwise_needs = pruned(statement.otherwise, needed)
            if then or otherwise:
                kept.append(Branch(statement.condition, tuple(then), tuple(otherwise)))
                needed = then_needs | otherwise_needs | variables_read(statement.condition)
        elif statement.name in needed and statement.value != Variable(statement.name):
            kept.append(statement)
            needed = needed - {statement.name} | variables_read(statement.value)
    return kept[::-1], needed
