"""A decision tree over readings, and its text in the controller language."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marvel_gen.dynamics.tape import Floats

Affine = tuple[float, ...]  # a factor for each sensor, then a constant


class Leaf(NamedTuple):
    laws: tuple[Affine, ...]  # one for each command


class Split(NamedTuple):
    """`below` is taken if direction . readings <= threshold."""

    direction: tuple[float, ...]
    threshold: float
    below: "Node"
    above: "Node"


Node = Leaf | Split


def constant_leaf(commands: Sequence[float], sensors: int) -> Leaf:
    return Leaf(tuple((0.0,) * sensors + (float(command),) for command in commands))


def split(direction: Sequence[float], threshold: float, below: Node, above: Node) -> Node:
    """No split is made between two equal sides."""
    return below if below == above else Split(tuple(direction), threshold, below, above)


def _nodes(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Split):
        yield from _nodes(node.below)
        yield from _nodes(node.above)


class _Table(NamedTuple):
    """By node, parents first. A leaf is its own child."""

    directions: Floats
    thresholds: Floats
    children: NDArray[np.intp]
    laws: Floats


@dataclass(frozen=True)
class Tree:
    sensors: tuple[str, ...]
    limits: Mapping[str, tuple[float, float]]  # by command, in order
    root: Node

    @cached_property
    def size(self) -> int:
        """Splits and leaves together."""
        return sum(1 for _ in _nodes(self.root))

    def __call__(self, readings: Floats) -> Floats:
        """The commands [run, command] for readings [run, sensor], in double precision."""
        directions, thresholds, children, laws = self._table
        at = np.zeros(len(readings), np.intp)
        while (children[at, 0] != at).any():
            above = np.vecdot(directions[at], readings) > thresholds[at]
            at = children[at, above.astype(np.intp)]
        commands = np.vecdot(laws[at, :, :-1], readings[:, None]) + laws[at, :, -1]
        low, high = zip(*self.limits.values(), strict=True)
        return np.asarray(np.minimum(np.maximum(commands, low), high))

    @cached_property
    def _table(self) -> _Table:
        size, width = self.size, len(self.sensors)
        children = np.repeat(np.arange(size)[:, None], 2, axis=1)
        laws = np.zeros((size, len(self.limits), width + 1))
        table = _Table(np.zeros((size, width)), np.zeros(size), children, laws)

        def fill(node: Node, at: int) -> int:
            """Returns the next free place."""
            if isinstance(node, Leaf):
                laws[at] = node.laws
                return at + 1
            table.directions[at], table.thresholds[at] = node.direction, node.threshold
            children[at] = at + 1, (second := fill(node.below, at + 1))
            return fill(node.above, second)

        fill(self.root, 0)
        return table

    def program(self) -> str:
        """Without the limits, which a problem's actuators apply."""
        return "".join(f"{line}\n" for line in self._lines(self.root))

    def _lines(self, node: Node, keyword: str = "if") -> Iterator[str]:
        if isinstance(node, Leaf):
            for name, law in zip(self.limits, node.laws, strict=True):
                yield f"{name} = {self._sum(law)}"
            return
        yield f"{keyword} {self._sum((*node.direction, 0.0))} <= {literal(node.threshold)}:"
        yield from (f"    {line}" for line in self._lines(node.below))
        if isinstance(node.above, Split):
            yield from self._lines(node.above, "elif")
        else:
            yield "else:"
            yield from (f"    {line}" for line in self._lines(node.above))

    def _sum(self, affine: Affine) -> str:
        terms = zip(affine, (*self.sensors, ""), strict=True)
        text = " ".join(_signed_term(factor, name) for factor, name in terms if factor) or "0"
        return "-" + text[2:] if text.startswith("- ") else text.removeprefix("+ ")


def _signed_term(factor: float, name: str) -> str:
    """Such as `+ x`, `- 2*x`, or with no name `+ 2`."""
    sign, size = "-" if factor < 0 else "+", literal(abs(factor))
    if not name:
        return f"{sign} {size}"
    return f"{sign} {name}" if abs(factor) == 1 else f"{sign} {size}*{name}"


def literal(value: float) -> str:
    """Text that gives this double, and that rounds to a float32 as the double does."""
    with np.errstate(over="ignore"):
        down, up = np.nextafter(value, [-np.inf, np.inf]).astype(np.float32)
    # Halfway between two float32s, the shortest text may lie on either side.
    return repr(value + 0.0).removesuffix(".0") if down == up else f"{value:.90g}"
