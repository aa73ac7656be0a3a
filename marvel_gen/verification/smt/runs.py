"""Random runs of a system in doubles, without rounding. They suggest bounds, and prove nothing."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.smt.graph import (
    Affine,
    All,
    AtMostZero,
    Choice,
    Condition,
    Free,
    Node,
    Rounded,
)
from marvel_gen.verification.smt.system import System

Values = dict[int, Any]  # by node: an array over the runs, or one value for them all
Rule = Callable[[Values], Any]
TOLERANCE = 1e-10  # lets a double stand for the decimal next to it


class Runs(NamedTuple):
    states: Floats  # [period, variable, run]
    reached: NDArray[np.bool_]  # [period, run]
    gauges: Floats  # the largest value of each
    fault: str | None

    @property
    def points(self) -> Floats:
        """Every state that was reached, as [variable, point]."""
        return self.states.transpose(1, 0, 2)[:, self.reached]


class Simulator:
    def __init__(self, system: System) -> None:
        self.system, self.random = system, np.random.default_rng(0)
        self.restlessness: Floats = np.ones(1)  # each run's chance that a source moves in a period
        self.start, self.period = (
            [(i, rule) for i in nodes if (rule := self._rule(i, system.graph.nodes[i]))]
            for nodes in (system.start_nodes, system.period_nodes)
        )
        self.following = [_sum(variable.following) for variable in system.variables]
        self.gauges = [(_test(gauge.when), _sum(gauge.value)) for gauge in system.gauges]
        self.faults = {name: _test(fault) for name, fault in system.faults.items()}

    def first_states(self, count: int) -> Floats:
        self.restlessness = np.ones(count)
        values = _evaluate(self.start, {})
        return self._stacked([_sum(variable.first) for variable in self.system.variables], values)

    @np.errstate(all="ignore")
    def run(self, state: Floats, periods: int) -> Runs:
        """From these states, until one run has a fault."""
        self.restlessness = self.random.choice([0, 0.03, 0.2, 1], state.shape[1])
        states, reached = [state], [np.ones(state.shape[1], bool)]
        values: Values = {}
        history, fault = [], None
        while len(states) <= periods and not fault and reached[-1].any():
            carried = zip(self.system.variables, states[-1], strict=True)
            values = _evaluate(self.period, values | {v.node: row for v, row in carried})
            history.append((values, reached[-1]))
            met = (name for name, test in self.faults.items() if (test(values) & reached[-1]).any())
            fault = next(met, None)
            states.append(self._stacked(self.following, values))
            reached.append(reached[-1] & _test(self.system.goes_on)(values))
        sampled = history[:: 1 + len(history) // 25] + history[-1:]
        gauges = [
            np.max([np.where(alive & when(v), value(v), -np.inf) for v, alive in sampled])
            for when, value in self.gauges
        ]
        return Runs(np.array(states), np.array(reached), np.array(gauges), fault)

    def _stacked(self, rules: list[Rule], values: Values) -> Floats:
        stacked = np.empty((len(rules), len(self.restlessness)))
        for row, rule in zip(stacked, rules, strict=True):
            row[:] = rule(values)
        return stacked

    def _rule(self, index: int, node: Node) -> Rule | None:
        match node:
            case Free(low, high):
                return lambda values: self._draw(float(low), float(high), values.get(index))
            case Choice(condition, then, otherwise):
                test, first, second = _test(condition), _sum(then), _sum(otherwise)
                return lambda values: np.where(test(values), first(values), second(values))
            case Rounded(exact, rounding):
                total = _sum(exact)
                return total if rounding else lambda values: np.rint(total(values))
            case AtMostZero(form):
                total = _sum(form)
                return lambda values: total(values) <= TOLERANCE
            case All(conditions):
                tests = list(map(_test, conditions))
                return lambda values: reduce(np.logical_and, [t(values) for t in tests], np.True_)
        return None

    def _draw(self, low: float, high: float, held: Floats | None) -> Floats:
        """Mostly an end of the range, since that is where bounds are reached."""
        place, chance = self.random.random((2, len(self.restlessness)))
        drawn: Floats = low + (high - low) * (3 * place - 1).clip(0, 1)
        return drawn if held is None else np.where(chance < self.restlessness, drawn, held)


def _evaluate(rules: list[tuple[int, Rule]], values: Values) -> Values:
    for index, rule in rules:
        values[index] = rule(values)
    return values


def _test(condition: Condition) -> Rule:
    return lambda values: values[condition] if condition >= 0 else ~values[~condition]


def _sum(form: Affine) -> Rule:
    offset, terms = np.float64(form.offset), [(node, float(w)) for node, w in form.terms]

    def total(values: Values) -> Any:
        result = offset
        for node, weight in terms:
            result = result + (values[node] if weight == 1 else weight * values[node])
        return result

    return total
