"""Details that help a reader to understand a counterexample. No verdict rests on them."""

from dataclasses import replace
from fractions import Fraction

from marvel_gen.dynamics.scenarios import Scenarios
from marvel_gen.dynamics.simulator import Simulator
from marvel_gen.dynamics.stepping import Accuracy
from marvel_gen.problem.expressions import Apply, Expression, Number, Operator, names_in, since
from marvel_gen.problem.model import Problem

_LOGIC = Operator.AND, Operator.OR, Operator.NOT
_FAR = Fraction(2**100)  # the size of a margin that only says yes or no


def bad_reading(simulator: Simulator, scenario: Scenarios, step: int) -> str:
    """What was wrong at this step, in which the controller gave its fallbacks."""
    rows = simulator.start(scenario).advance(step + 1, keep_rows=True).rows[0, step]
    for given in simulator.kernel.inputs:
        reading = rows[simulator.loop.readings[given.name]]
        if given.valid and not given.valid[0] <= reading <= given.valid[1]:
            count = " counts" if given.scaling else ""
            return f"`{given.name}` = {reading:.6g}{count} is outside `valid`"
    return "a reading or a result is not finite"


def depth(
    simulator: Simulator, scenario: Scenarios, clause: str, step: int, looks: int
) -> float | None:
    """By how much signals break a clause in this period, if it compares clocks too.

    The margin of `t < 4 or x < 1` may be the seconds since t = 4, where the reader wants x - 1.
    """
    problem = simulator.problem
    written = problem.spec.safe[clause]
    if (flagged := _with_clocks_as_flags(written, problem)) == written:
        return None
    spec = replace(problem.spec, safe={clause: flagged})
    runs = Simulator(replace(problem, spec=spec), simulator.kernel).start(
        scenario, accuracy=Accuracy(1e-9, looks, effort=20_000.0)
    )
    log = runs.advance(step + 1)
    least = log.during[0, step, 0] if log.during[0, step, 0] < 0 else log.after[0, step, 0]
    return -float(least) if 0 < -least < _FAR else None


def _with_clocks_as_flags(condition: Expression, problem: Problem) -> Expression:
    """The same condition, in which a comparison of clocks alone holds or fails by far."""
    assert isinstance(condition, Apply)
    operator, parts = condition.operator, condition.operands
    if operator in _LOGIC:
        return Apply(operator, tuple(_with_clocks_as_flags(part, problem) for part in parts))
    if names_in(condition) <= {"t", "step", *map(since, problem.plant.parameters)}:
        signed = Apply(Operator.CHOOSE, (condition, Number(_FAR), Number(-_FAR)))
        return Apply(Operator.GREATER, (signed, Number(Fraction(0))))
    return condition
