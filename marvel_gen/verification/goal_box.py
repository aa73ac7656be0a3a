"""A box around the goal, for the argument that every run in the goal comes back to it."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from marvel_gen.dynamics.tape import Floats, round_down, round_up
from marvel_gen.problem.expressions import Apply, Expression, Name, Number, Operator, conjuncts
from marvel_gen.verification.boxes import open_clocks
from marvel_gen.verification.model import Model
from marvel_gen.verification.sets.forms import HIGH, LOW


def _literal(expression: Expression) -> Fraction | None:
    match expression:
        case Number(value=value):
            return value
        case Apply(Operator.NEGATE, (Number(value=value),)):
            return -value
    return None


def _inequalities(formula: Expression) -> Iterator[tuple[Expression, Expression]]:
    """Pairs with smaller <= larger that follow from the formula."""
    for part in conjuncts(formula):
        match part:
            case Apply(Operator.LESS | Operator.LESS_EQUAL, (smaller, larger)):
                yield smaller, larger
            case Apply(Operator.GREATER | Operator.GREATER_EQUAL, (larger, smaller)):
                yield smaller, larger


def goal_box(model: Model) -> Floats | None:
    """Bounds on the merged rows at any sample in the goal, if the goal alone gives finite ones."""
    loop, rows, goal = model.loop, model.system.rows, model.problem.spec.goal
    if goal is None or model.carried or loop.phases:
        return None
    bounds, states = rows.defaults.copy(), list(loop.states.values())
    bounds[states] = -np.inf, np.inf

    def limit(state: str, low: Fraction | None, high: Fraction | None) -> None:
        if (row := loop.states.get(state)) is None:
            return
        if low is not None:
            bounds[row, LOW] = max(bounds[row, LOW], round_down(low))
        if high is not None:
            bounds[row, HIGH] = min(bounds[row, HIGH], round_up(high))

    for smaller, larger in _inequalities(goal):
        match smaller, larger, _literal(larger):
            case Name(state), _, high:
                limit(state, None, high)
            case Apply(Operator.ABS, (Name(state),)), _, Fraction() as high:
                limit(state, -high, high)
            case _, Name(state), _:
                limit(state, _literal(smaller), None)
    if not np.isfinite(bounds[states]).all() or (bounds[:, LOW] > bounds[:, HIGH]).any():
        return None
    ranges: Floats = bounds[rows.merged]
    open_clocks(model, ranges)
    return ranges
