"""Dropping the branches that no valid readings reach, as a learned tree often has."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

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


def _decided(condition: Condition, box: Box, kernel: Kernel) -> tuple[Condition | bool, Box, Box]:
    """What is left of the condition, and the boxes in which it may hold and may fail."""
    match condition:
        case Comparison(operator, Constant(left), Constant(right)):
            return bool(MEANINGS[operator](left, right)), box, box
        case Logic(Operator.NOT, (operand,)):
            inner, holds, fails = _decided(operand, box, kernel)
            opposite = not inner if isinstance(inner, bool) else Logic(Operator.NOT, (inner,))
            return opposite, fails, holds
        case Logic(operator, (left, right)):
            is_and = operator is Operator.AND
            first, *boxes = _decided(left, box, kernel)
            second, *later = _decided(right, boxes[not is_and], kernel)
            if first is is_and or second is (not is_and):
                return second, *((later[0], later[1]) if first is is_and else (box, box))
            if isinstance(first, bool) or isinstance(second, bool):
                return first, boxes[0], boxes[1]
            holds, fails = (later[0], box) if is_and else (box, later[1])
            return Logic(operator, (first, second)), holds, fails
    if (threshold := threshold_of(condition, kernel.format)) is None:
        return condition, box, box
    name, limit, holds_below = threshold
    low, high = box[name]
    if not low <= limit < high:
        return (high <= limit) == holds_below, box, box
    below = {**box, name: (low, limit)}
    above = {**box, name: (neighbour(limit, 1, kernel.format), high)}
    return (condition, below, above) if holds_below else (condition, above, below)
