"""A program, or the whole derivation tree of programs, as one differentiable Gaussian policy.

The grammar is `E ::= leaf | if guard >= 0: leaf else: E`. In the tree, each E above the depth
limit is a softmax over those two productions, which is the sigmoid of one structure weight.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.program.names import NamePool
from marvel_gen.synthesis.learning.frames import Frame
from marvel_gen.synthesis.learning.leaves import Code, Leaves, Observer
from marvel_gen.synthesis.learning.numerals import Numeral, spelt, weighted_sum
from marvel_gen.synthesis.learning.worlds import Command

_HARD = 1e12  # a sigmoid this steep is a step
_FIRST_NOISE = 0.3  # in standard commands


@dataclass(frozen=True)
class Grammar:
    """All that programs for one world have in common. Guards are affine in the readings."""

    sensors: Sequence[str]
    commands: Mapping[str, Command]
    readings: Frame
    leaves: Leaves

    def observer(self) -> Observer:
        """Gives a policy's inputs: those of the guards, then those of the leaves."""
        for_leaves, count = self.leaves.observer(), len(self.sensors)
        return lambda readings: np.hstack(
            [self.readings.with_one(readings[:, :count]), for_leaves(readings)]
        )

    def actual(self, standard: Floats) -> Floats:
        """The commands that are given for these standard ones, within their limits or values."""
        pairs = zip(self.commands.values(), self.leaves.commands.actual(standard).T, strict=True)
        return np.column_stack([command.allowed(wishes) for command, wishes in pairs])

    @property
    def discrete(self) -> bool:
        """If so, a program's text has hard branches: a smooth one would mix the `values`."""
        return any(command.values for command in self.commands.values())

    def random_policy(
        self, depth: int, random: np.random.Generator, tree: bool = False
    ) -> "Policy":
        """Random guards and small leaves. In a tree, every depth is equally likely."""
        guards = random.standard_normal(depth * (len(self.sensors) + 1))
        stops = depth if tree else 0
        leaves = 0.1 * random.standard_normal((depth + 1 + stops) * self.leaves.size)
        structure = -np.log(np.arange(stops, 0, -1))
        noise = np.full(len(self.commands), _FIRST_NOISE)
        return Policy(self, depth, tree, np.concatenate([guards, leaves, structure]), noise)


class Parts(NamedTuple):
    """Views of a policy's parameters, in their order. Only a tree has the last two."""

    guards: Floats
    arms: Floats  # the leaf of each guard, then that of the last `else`
    stops: Floats  # the leaf that stands in place of each guard and all below it
    structure: Floats  # the log odds of each stop


def _sigmoid(x: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(x / 2))


@dataclass(frozen=True)
class Policy:
    grammar: Grammar
    depth: int  # how many guards
    tree: bool  # the whole derivation tree to that depth, and not one program
    parameters: Floats
    noise: Floats  # the standard deviation of each standard command

    def moved_to(self, parameters: Floats) -> "Policy":
        return replace(self, parameters=parameters)

    @property
    def parts(self) -> Parts:
        width, size = len(self.grammar.sensors) + 1, self.grammar.leaves.size
        first, last = self.depth * width, len(self.parameters) - (self.depth if self.tree else 0)
        leaves = self.parameters[first:last].reshape(-1, size)
        guards = self.parameters[:first].reshape(-1, width)
        arms = self.depth + 1
        return Parts(guards, leaves[:arms], leaves[arms:], self.parameters[last:])

    def mean(self, inputs: Floats) -> Floats:
        """[sample, command]"""
        return self._evaluated(inputs)[-1][0]

    def as_written(self) -> "Policy":
        """With guards as steep as its text has them."""
        written = self.moved_to(self.parameters.copy())
        if self.grammar.discrete:
            written.parts.guards[:] *= _HARD
        return written

    def jacobian(self, inputs: Floats) -> Floats:
        """Of the mean, as [sample, command, parameter]."""
        parts, (seen, terms) = self.parts, self._split(inputs)
        holds, stopping, outputs, values = self._evaluated(inputs)
        guards, arms, stops, structure = [], [], [], []
        reach = np.ones((len(inputs), 1))  # the weight with which each sample gets to this level
        for level, (hold, stop) in enumerate(zip(holds, stopping, strict=True)):
            if self.tree:
                stops.append(reach * stop)
                structure.append(reach * stop * (outputs[self.depth + 1 + level] - values[level]))
            arms.append(reach * (1 - stop) * hold)
            reach = reach * (1 - stop) * (1 - hold)
            pull = reach * hold * (outputs[level] - values[level + 1])
            guards.append(pull[:, :, None] * seen[:, None])
        weighted = zip([*arms, reach, *stops], [*parts.arms, *parts.stops], strict=True)
        leaves = [w[:, :, None] * self.grammar.leaves.slopes(leaf, terms) for w, leaf in weighted]
        return np.concatenate([*guards, *leaves, *(s[:, :, None] for s in structure)], axis=2)

    def _split(self, inputs: Floats) -> tuple[Floats, Floats]:
        width = len(self.grammar.sensors) + 1
        return inputs[:, :width], inputs[:, width:]

    def _evaluated(self, inputs: Floats) -> tuple[Floats, Floats, Floats, list[Floats]]:
        """Each guard's weight, each stop's weight, each leaf's output, and each E's value."""
        parts, (seen, terms) = self.parts, self._split(inputs)
        holds = _sigmoid(parts.guards @ seen.T)[:, :, None]
        stopping = _sigmoid(parts.structure) if self.tree else np.zeros(self.depth)
        outputs = self.grammar.leaves.outputs(np.concatenate([parts.arms, parts.stops]), terms)
        values = [outputs[self.depth]]
        for level in reversed(range(self.depth)):
            value = values[0] + holds[level] * (outputs[level] - values[0])
            if self.tree:
                value += stopping[level] * (outputs[self.depth + 1 + level] - value)
            values.insert(0, value)
        return holds, stopping, outputs, values

    @property
    def likeliest_depth(self) -> int:
        """From the top, the first level at which a leaf is more likely than a guard."""
        return int(np.argmax([*(self.parts.structure > 0), True]))

    def program(self, depth: int) -> "Policy":
        """The tree's program with so many guards."""
        guards, arms, stops, _ = self.parts
        chosen = [*guards[:depth], *arms[:depth], [*stops, arms[-1]][depth]]
        return Policy(self.grammar, depth, False, np.concatenate(chosen), self.noise)

    def without_guard(self, level: int) -> "Policy":
        """The program without this guard and its leaf."""
        kept = [np.delete(part, level, axis=0).ravel() for part in self.parts[:2]]
        return replace(self, depth=self.depth - 1, parameters=np.concatenate(kept))

    def fitted(self, inputs: Floats, means: Floats, rounds: int = 1) -> "Policy":
        """Nearer to these means, by Gauss-Newton steps. One is enough for a single linear leaf."""
        policy, damping = self, 1e-7 if rounds == 1 else 1e-3
        for _ in range(rounds):
            slopes = policy.jacobian(inputs).reshape(means.size, -1)
            curvature = slopes.T @ slopes + damping * means.size * np.eye(slopes.shape[1])
            step = np.linalg.solve(curvature, slopes.T @ (means - policy.mean(inputs)).ravel())
            tries = [policy.moved_to(policy.parameters + share * step) for share in (1, 0.3, 0)]
            policy = min(tries, key=lambda p: float(np.sum((p.mean(inputs) - means) ** 2)))
        return policy

    def literals(self) -> Floats:
        """The numbers of a program's text: those of its guards, then those of its leaves."""
        guards, arms, *_ = self.parts
        weights = self.grammar.readings.actual_weights(guards).ravel()
        return np.concatenate([weights, *map(self.grammar.leaves.literals, arms)])

    def write(self, literals: Iterable[Numeral]) -> Code:
        """The lines and the memory of a program of this shape, with these numbers."""
        grammar, numbers = self.grammar, iter(literals)
        guards = [weighted_sum(numbers, grammar.sensors) for _ in range(self.depth)]
        pool = NamePool({*grammar.sensors, *grammar.commands})
        wishes = [pool.fresh(f"{n}_wish") if c.values else n for n, c in grammar.commands.items()]

        def leaf(indent: str) -> list[str]:
            laws = zip(wishes, grammar.leaves.write(numbers), strict=True)
            return [f"{indent}{wish} = {law}" for wish, law in laws]

        lines: list[str] = []
        for guard in guards:
            lines += [f"{'elif' if lines else 'if'} {guard} >= 0:", *leaf("    ")]
        lines += ["else:", *leaf("    ")] if guards else leaf("")
        for wish, (name, command) in zip(wishes, grammar.commands.items(), strict=True):
            if command.values:
                lines.append(f"{name} = {_nearest_value(wish, command)}")
        before = grammar.leaves.preamble("\n".join(lines))
        return Code(before.lines + lines, before.memory)


def _nearest_value(wish: str, command: Command) -> str:
    pairs = zip(command.values, command.thresholds, strict=False)
    lower = [f"{spelt(value)} if {wish} < {spelt(threshold)} else " for value, threshold in pairs]
    return "".join(lower) + spelt(command.high)
