"""The spec as things to draw: regions of a plane, and each clause's margin along a run."""

from collections.abc import Callable, Mapping
from fractions import Fraction

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.problem.expressions import Apply, Expression, Number, Operator, since
from marvel_gen.problem.model import Problem
from marvel_gen.simulation.formulas import Compiler

_CERTAIN = 1e300  # the margin of a comparison that is taken as true
_LOGIC = Operator.AND, Operator.OR, Operator.NOT


def values_of(problem: Problem, formula: Expression, known: Mapping[str, Floats]) -> Floats | None:
    """A number's values, or a condition's margins. None if it reads something that is not known."""
    plant = problem.plant
    lets = {name: let for name, let in plant.lets.items() if name not in known}
    exact = {n: p.range.low for n, p in plant.parameters.items() if p.range.low == p.range.high}
    scope = {**{name: np.asarray(float(value)) for name, value in exact.items()}, **known}
    compiler = Compiler(lets)
    if not compiler.names_behind(formula) <= {"pi", *lets, *scope}:
        return None
    shape = np.broadcast_shapes(*(values.shape for values in known.values()))
    with np.errstate(all="ignore"):
        return np.broadcast_to(compiler.formula(formula)(scope), shape)


def best_margin(problem: Problem, formula: Expression, known: Mapping[str, Floats]) -> Floats:
    """Negative only where the condition fails whatever the other signals are."""

    def hopeful(comparison: Expression, wanted: bool) -> Expression:
        unknown = values_of(problem, comparison, known) is None
        return _certain(wanted) if unknown else comparison

    margin = values_of(problem, _with_comparisons(formula, hopeful), known)
    assert margin is not None
    return np.where(margin < _CERTAIN, margin, np.inf)


def margin_in_force(
    problem: Problem, clause: Expression, run: Mapping[str, Floats]
) -> Floats | None:
    """In the units of the signals, never of a clock: `t < 2 or x <= 1` has NaN before 2 s."""
    clocks = {"t", "step", *map(since, problem.plant.parameters)}
    compiler = Compiler(problem.plant.lets)

    def decided(comparison: Expression, _: bool) -> Expression:
        if compiler.names_behind(comparison) & run.keys() <= clocks:
            return Apply(Operator.CHOOSE, (comparison, _certain(True), _certain(False)))
        return comparison

    margin = values_of(problem, _with_comparisons(clause, decided), run)
    return None if margin is None else np.where(abs(margin) < _CERTAIN, margin, np.nan)


def _certain(truth: bool) -> Expression:
    return Number(Fraction(_CERTAIN if truth else -_CERTAIN))


def _with_comparisons(
    formula: Expression, replace: Callable[[Expression, bool], Expression], wanted: bool = True
) -> Expression:
    """`replace` gets each comparison, and the truth that would help the formula to hold."""
    if isinstance(formula, Apply) and formula.operator in _LOGIC:
        wanted ^= formula.operator is Operator.NOT
        parts = (_with_comparisons(part, replace, wanted) for part in formula.operands)
        return Apply(formula.operator, tuple(parts))
    return replace(formula, wanted)
