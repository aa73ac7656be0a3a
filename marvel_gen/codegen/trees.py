"""Decision trees found in a Kernel, so that `--optimize size` can print them as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from marvel_gen.program.kernel import Assign, Branch, Constant, Format, Statement
from marvel_gen.program.thresholds import Threshold, threshold_of

_FEWEST_SPLITS = 24  # below this, branches take less flash than the loop and its tables
Leaf = tuple[tuple[str, float], ...]  # each variable and its value


@dataclass
class Tree:
    """Nodes are numbered: the splits from 0, and then the distinct leaves."""

    splits: list[Threshold] = field(default_factory=list)
    children: list[list[int | Leaf]] = field(default_factory=list)  # below, then above
    leaves: dict[Leaf, int] = field(default_factory=dict)
    depth: int = 0

    @property
    def readings(self) -> list[str]:
        return list(dict.fromkeys(split.reading for split in self.splits))

    @property
    def variables(self) -> list[str]:
        return [name for name, _ in next(iter(self.leaves))]

    def following(self, side: int) -> list[int]:
        """For each split, the node that comes next below (0) or above (1) its limit."""
        nodes = (pair[side] for pair in self.children)
        return [n if isinstance(n, int) else len(self.splits) + self.leaves[n] for n in nodes]

    def add(self, arm: Sequence[Statement], numbers: Format, depth: int) -> int | Leaf:
        """Take in an arm. Gives the number of its first split, or else the leaf that it is."""
        match arm:
            case [Branch(condition, then, otherwise)]:
                split = threshold_of(condition, numbers)
                if split is None or abs(split.limit) >= numbers.rounding.largest:
                    raise _NoTree
                self.splits.append(split)
                self.children.append(pair := [])
                index, self.depth = len(self.splits) - 1, max(self.depth, depth + 1)
                arms = (then, otherwise) if split.holds_below else (otherwise, then)
                pair += [self.add(inner, numbers, depth + 1) for inner in arms]
                return index
        values = {}
        for statement in arm:
            if not isinstance(statement, Assign) or not isinstance(statement.value, Constant):
                raise _NoTree
            values[statement.name] = statement.value.value
        leaf = tuple(sorted(values.items()))
        self.leaves.setdefault(leaf, len(self.leaves))
        if sorted(values) != self.variables:
            raise _NoTree
        return leaf


class _NoTree(Exception):
    """These statements cannot be printed as a table."""


def trees_in(body: Sequence[Statement], numbers: Format) -> Iterator[tuple[Branch, Tree]]:
    """The largest branches that only test thresholds and set the same variables to constants."""
    for branch in body:
        if not isinstance(branch, Branch):
            continue
        tree = Tree()
        try:
            tree.add([branch], numbers, 0)
        except _NoTree:
            yield from trees_in([*branch.then, *branch.otherwise], numbers)
        else:
            if len(tree.splits) >= _FEWEST_SPLITS:
                yield branch, tree
