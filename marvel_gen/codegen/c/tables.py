"""Constant tables in C, and the loop that walks a tree's."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from marvel_gen.codegen.c.literals import integer_type, literal
from marvel_gen.codegen.trees import Tree
from marvel_gen.program.counts import FIXED
from marvel_gen.program.kernel import Format


def _table(kind: str, name: str, entries: Sequence[str]) -> str:
    rows = textwrap.fill(", ".join(entries), 100, initial_indent="    ", subsequent_indent="    ")
    return f"static const {kind} {name}[{len(entries)}u] = {{\n{rows}\n}};"


def unsigned_table(name: str, entries: Sequence[int]) -> str:
    return _table(integer_type(max(entries)), name, [f"{entry}u" for entry in entries])


class TreePrinter:
    def __init__(self, tree: Tree, index: int, numbers: Format, real: str) -> None:
        self.tree, self.numbers, self.real = tree, numbers, real
        self.stem = f"tree{index + 1 if index else ''}"

    def tables(self) -> Iterator[str]:
        tree, stem, readings = self.tree, self.stem, self.tree.readings
        yield unsigned_table(f"{stem}_tested", [readings.index(s.reading) for s in tree.splits])
        yield self._numbers(f"{stem}_limit", [split.limit for split in tree.splits])
        yield unsigned_table(f"{stem}_below", tree.following(0))
        yield unsigned_table(f"{stem}_above", tree.following(1))
        for index in range(len(tree.variables)):
            yield self._numbers(f"{stem}_leaf{index + 1}", [leaf[index][1] for leaf in tree.leaves])

    def _numbers(self, name: str, values: Sequence[float]) -> str:
        kind = self.real
        if self.numbers is FIXED:
            kind = integer_type(int(2 * max(map(abs, values)))).removeprefix("u")
        return _table(kind, name, [literal(value, self.numbers) for value in values])

    def walk(self, variables: Mapping[str, str], readings: Mapping[str, str]) -> Iterator[str]:
        tree, stem, node = self.tree, self.stem, f"{self.stem}_node"
        splits, is_fixed = len(tree.splits), self.numbers is FIXED
        cast = f"({self.real})" if is_fixed else ""
        tested = ", ".join(readings[name] for name in tree.readings)
        reading, limit = f"{stem}_readings[{stem}_tested[{node}]]", f"{cast}{stem}_limit[{node}]"
        test = f"{reading} <= {limit}" if is_fixed else f"at_most({reading}, {limit})"
        yield f"const {self.real} {stem}_readings[{len(tree.readings)}u] = {{{tested}}};"
        yield f"{integer_type(splits + len(tree.leaves) - 1)} {node} = 0u;"
        yield f"while ({node} < {splits}u) {{ /* at most {tree.depth} times */"
        yield f"    if ({test}) {{"
        yield f"        {node} = {stem}_below[{node}];"
        yield "    } else {"
        yield f"        {node} = {stem}_above[{node}];"
        yield "    }"
        yield "}"
        for index, name in enumerate(tree.variables):
            yield f"{variables[name]} = {cast}{stem}_leaf{index + 1}[{node} - {splits}u];"
