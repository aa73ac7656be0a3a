"""Piecewise-affine arithmetic as a list of nodes, each of which names only earlier ones.

A number is an `Affine` form over nodes. A condition is a node's index c, or ~c for its negation.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction

from marvel_gen.problem.constants import bits
from marvel_gen.problem.limits import MAX_EXACT_BITS
from marvel_gen.program.formats import Rounding

Condition = int
TRUE, FALSE = 0, ~0
_MAX_NODES = 20_000
_MAX_CHOICES_DEEP = 100


class UnsuitableError(Exception):
    """The loop is not piecewise affine, or is too large for this engine."""


@dataclass(frozen=True)
class Affine:
    """`offset` plus the sum of weight*node. Nodes are in order, and no weight is 0."""

    terms: tuple[tuple[int, Fraction], ...] = ()
    offset: Fraction = Fraction(0)

    @staticmethod
    def of(weights: Mapping[int, Fraction], offset: Fraction = Fraction(0)) -> "Affine":
        return Affine(tuple(sorted(term for term in weights.items() if term[1])), offset)

    def __add__(self, other: "Affine") -> "Affine":
        weights = dict(self.terms)
        for node, weight in other.terms:
            weights[node] = weights[node] + weight if node in weights else weight
        return Affine.of(weights, self.offset + other.offset)

    def __mul__(self, factor: Fraction | int) -> "Affine":
        return Affine.of({n: weight * factor for n, weight in self.terms}, self.offset * factor)

    def __neg__(self) -> "Affine":
        return self * -1

    def __sub__(self, other: "Affine") -> "Affine":
        return self + -other


def constant(value: Fraction | float) -> Affine:
    return Affine((), Fraction(value))


def symbol(node: int) -> Affine:
    return Affine(((node, Fraction(1)),))


@dataclass(frozen=True)
class Carried:
    """What a row of the loop holds when the period begins."""

    row: int


@dataclass(frozen=True)
class Free:
    low: Fraction
    high: Fraction


@dataclass(frozen=True)
class Choice:
    condition: Condition
    then: Affine
    otherwise: Affine


@dataclass(frozen=True)
class Rounded:
    """Any result that `rounding` allows; without one, an integer nearest to `exact`."""

    exact: Affine
    rounding: Rounding | None


@dataclass(frozen=True)
class AtMostZero:
    form: Affine


@dataclass(frozen=True)
class All:
    conditions: tuple[Condition, ...]


Node = Carried | Free | Choice | Rounded | AtMostZero | All


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Node] = [All(())]
        self._shared: dict[Node, int] = {All(()): TRUE}

    def unknown(self, node: Carried | Free | Rounded) -> Affine:
        """A value of its own: two roundings of one number need not agree."""
        return symbol(self._append(node))

    def between(self, low: Fraction, high: Fraction) -> Affine:
        return constant(low) if low == high else self.unknown(Free(low, high))

    def at_most(self, left: Affine, right: Affine) -> Condition:
        form = left - right
        if not form.terms:
            return TRUE if form.offset <= 0 else FALSE
        return self._share(AtMostZero(form * (1 / abs(form.terms[0][1]))))

    def all(self, *conditions: Condition) -> Condition:
        kept = tuple(dict.fromkeys(c for c in conditions if c != TRUE))
        if FALSE in kept:
            return FALSE
        return kept[0] if len(kept) == 1 else self._share(All(kept))

    def any(self, *conditions: Condition) -> Condition:
        return ~self.all(*(~condition for condition in conditions))

    def choose(self, condition: Condition, then: Affine, otherwise: Affine) -> Affine:
        if condition in (TRUE, FALSE) or then == otherwise:
            return then if condition == TRUE else otherwise
        return symbol(self._share(Choice(condition, then, otherwise)))

    def maximum(self, first: Affine, second: Affine) -> Affine:
        return self.choose(self.at_most(second, first), first, second)

    def minimum(self, first: Affine, second: Affine) -> Affine:
        return self.choose(self.at_most(first, second), first, second)

    def product(self, first: Affine, second: Affine) -> Affine:
        """One factor must be a constant, or a choice among constants."""
        if first.terms and (not second.terms or not self._is_stepwise(first)):
            first, second = second, first
        if not self._is_stepwise(first) or bits(first.offset) > MAX_EXACT_BITS:
            raise UnsuitableError
        total = second * first.offset
        for index, weight in first.terms:
            choice = self.nodes[index]
            assert isinstance(choice, Choice)
            arms = self.product(choice.then, second), self.product(choice.otherwise, second)
            total += self.choose(choice.condition, *arms) * weight
        return total

    def needed(self, conditions: Iterable[Condition], forms: Iterable[Affine]) -> list[int]:
        """The nodes that these depend on, in order."""
        live = {max(c, ~c) for c in conditions} | {n for form in forms for n, _ in form.terms}
        for index in reversed(range(len(self.nodes))):
            if index in live:
                live.update(_operands(self.nodes[index]))
        return sorted(live)

    def _is_stepwise(self, form: Affine) -> bool:
        pending = [form]
        for _ in range(_MAX_CHOICES_DEEP):
            for index, _weight in pending.pop().terms:
                if not isinstance(node := self.nodes[index], Choice):
                    return False
                pending += node.then, node.otherwise
            if not pending:
                return True
        return False

    def _share(self, node: Node) -> int:
        if (index := self._shared.get(node)) is None:
            index = self._shared[node] = self._append(node)
        return index

    def _append(self, node: Node) -> int:
        if len(self.nodes) == _MAX_NODES:
            raise UnsuitableError
        self.nodes.append(node)
        return len(self.nodes) - 1


def _operands(node: Node) -> list[int]:
    match node:
        case Choice(condition, then, otherwise):
            return [max(condition, ~condition), *(n for n, _ in then.terms + otherwise.terms)]
        case Rounded(exact=form) | AtMostZero(form):
            return [index for index, _ in form.terms]
        case All(conditions):
            return [max(condition, ~condition) for condition in conditions]
    return []
