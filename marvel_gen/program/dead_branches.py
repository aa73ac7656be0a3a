"""Dropping the branches that no valid readings reach, as a learned tree often has."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from marvel_gen.problem.constants import MEANINGS
from marvel_gen.problem.expressions import Operator
from marvel_gen.program.kernel import (
    Branch,
    Comparison,
    Condition,
    Constant,
    Kernel,
    Logic,
    Statement,
)
from marvel_gen.program.thresholds import neighbour, threshold_of

Box = Mapping[str, tuple[float, float]]  # where each reading can be, at one point of the law


class _Decided(NamedTuple):
    """What is left of a condition, and the boxes in which it may hold and may fail."""

    rest: Condition | bool
    holds: Box
    fails: Box


def without_dead_branches(kernel: Kernel) -> Kernel:
    box = {given.name: given.valid or (-math.inf, math.inf) for given in kernel.inputs}
    return replace(kernel, body=_block(kernel.body, box, kernel))


def _block(statements: Sequence[Statement], box: Box, kernel: Kernel) -> tuple[Statement, ...]:
    kept: list[Statement] = []
    for statement in statements:
        if not isinstance(statement, Branch):
            kept.append(statement)
            continue
        condition, where_true, where_false = _decided(statement.condition, box, kernel)
        if isinstance(condition, bool):
            kept += _block(statement.then if condition else statement.otherwise, box, kernel)
        else:
            then = _block(statement.then, where_true, kernel)
            kept.append(Branch(condition, then, _block(statement.otherwise, where_false, kernel)))
    return tuple(kept)


def _decided(condition: Condition, box: Box, kernel: Kernel) -> _Decided:
    match condition:
        case Comparison(operator, Constant(left), Constant(right)):
            return _Decided(bool(MEANINGS[operator](left, right)), box, box)
        case Logic(Operator.NOT, (operand,)):
            inner, holds, fails = _decided(operand, box, kernel)
            opposite = not inner if isinstance(inner, bool) else Logic(Operator.NOT, (inner,))
            return _Decided(opposite, fails, holds)
        case Logic(operator, (left, right)):
            return _decided_pair(operator, left, right, box, kernel)
    if (threshold := threshold_of(condition, kernel.format)) is None:
        return _Decided(condition, box, box)
    name, limit, holds_below = threshold
    low, high = box[name]
    if not low <= limit < high:
        return _Decided((high <= limit) == holds_below, box, box)
    below = {**box, name: (low, limit)}
    above = {**box, name: (neighbour(limit, 1, kernel.format), high)}
    return _Decided(condition, below, above) if holds_below else _Decided(condition, above, below)


def _decided_pair(
    operator: Operator, left: Condition, right: Condition, box: Box, kernel: Kernel
) -> _Decided:
    """Of `and` or `or`. The right side counts only where the left one does not settle it."""
    is_and = operator is Operator.AND
    neutral, settling = is_and, not is_and
    first = _decided(left, box, kernel)
    second = _decided(right, first.holds if is_and else first.fails, kernel)
    if first.rest is neutral:
        return second
    if second.rest is settling:
        return _Decided(settling, box, box)
    if isinstance(first.rest, bool) or isinstance(second.rest, bool):
        return first
    both = Logic(operator, (first.rest, second.rest))
    return _Decided(both, second.holds, box) if is_and else _Decided(both, box, second.fails)
