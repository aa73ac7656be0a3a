"""The closed loop and its spec as a transition system: first values, one period, and its faults."""

from fractions import Fraction
from typing import NamedTuple

from marvel_gen.dynamics.loop import Kind, Loop
from marvel_gen.verification.smt.graph import (
    FALSE,
    TRUE,
    Affine,
    Carried,
    Condition,
    Graph,
    Rounded,
    UnsuitableError,
    constant,
)
from marvel_gen.verification.smt.grids import exact_up_to, lasting_grids
from marvel_gen.verification.smt.tapes import Margin, TapeRunner

_MAX_VARIABLES = 48


class Gauge(NamedTuple):
    """A quantity of which the proof reports an upper bound, over the periods `when` it counts."""

    value: Affine
    when: Condition = TRUE


class Variable(NamedTuple):
    """A row that one period hands to the next. `node` is its value as the period begins."""

    name: str
    node: int
    first: Affine
    following: Affine


class System:
    """A run starts at each variable's `first`, and has another period after one that `goes_on`.

    It meets the spec, with status 0 throughout, if no period has one of the `faults`.
    """

    def __init__(self, loop: Loop, size: float | None = None) -> None:
        if loop.problem.plant.continuous or loop.timers:
            raise UnsuitableError
        self.loop, self.spec, self.graph = loop, loop.problem.spec, Graph()
        self.faults: dict[str, Condition] = {}
        self.readings: list[Gauge] = []  # each reading's negation, then the reading
        self.shortfalls: dict[str, Gauge] = {}  # the negation of each clause's margin
        self.goes_on = TRUE
        first = self._first_values(loop)
        self._wait = len(loop.rows)  # a row of this engine's own
        first[self._wait] = constant(0)
        before = {row: self.graph.unknown(Carried(row)) for row in first}
        runner = TapeRunner(loop, self.graph, dict(before), size)
        self._run_period(runner)
        self.grids = lasting_grids(self.graph, first, runner.rows)
        self.faults["an overflow"] = self._overflow(runner.roundings)
        names = [row.name for row in loop.rows] + ["samples since the goal"]
        every = {
            row: Variable(names[row], before[row].terms[0][0], first[row], runner.rows[row])
            for row in first
        }
        self.variables, self.period_nodes = self._in_use(list(every.values()))
        self.start_nodes = self.graph.needed([], [variable.first for variable in self.variables])
        self.step, self.wait = (
            self.variables.index(every[row]) if every[row] in self.variables else None
            for row in (loop.step, self._wait)
        )

    @property
    def gauges(self) -> list[Gauge]:
        return [*self.readings, *self.shortfalls.values()]

    def _first_values(self, loop: Loop) -> dict[int, Affine]:
        rows = {
            index: self.graph.between(row.low, row.high)
            for index, row in enumerate(loop.rows)
            if row.kind not in (Kind.SOURCE, Kind.PASSING)
        }
        TapeRunner(loop, self.graph, rows).update(loop.start)
        return rows

    def _run_period(self, runner: TapeRunner) -> None:
        loop = runner.loop
        runner.update(loop.sense)
        self._watch_readings(runner)
        runner.update(loop.control)
        safe = runner.margins(loop.safe)
        runner.update(loop.plant)
        runner.update(loop.tick)
        target = runner.margins(loop.goal)
        if not self.spec.forever:
            self._watch_horizon(runner.rows[loop.step], target)
            safe = list(map(self._also_at_the_end, safe, runner.margins(loop.safe)))
        elif target:
            waited = runner.rows[self._wait] + constant(1)
            runner.rows[self._wait] = self.graph.choose(target[0].holds, constant(0), waited)
            self.faults["a missed goal"] = self.graph.all(self._is_due(waited), ~target[0].holds)
        for clause, margin in zip(self.spec.safe, safe, strict=True):
            self.faults[f"a breach of `{clause}`"] = ~margin.holds
            self.shortfalls[clause] = Gauge(-margin.size)

    def _watch_readings(self, runner: TapeRunner) -> None:
        for given in runner.loop.kernel.inputs:
            reading = runner.rows[runner.loop.readings[given.name]]
            self.readings += Gauge(-reading), Gauge(reading)
            if given.valid:
                self.faults[f"an invalid `{given.name}`"] = ~self._within(reading, *given.valid)

    def _watch_horizon(self, step: Affine, target: list[Margin]) -> None:
        last = self._is_due(step)
        self.goes_on = self.graph.all(~last, ~target[0].holds if self.spec.goal else TRUE)
        if target:
            fault = "a missed goal" if self.spec.goal else "a missed `final`"
            self.faults[fault] = self.graph.all(last, ~target[0].holds)
        if self.spec.final:
            self.shortfalls["final"] = Gauge(-target[0].size, last)

    def _also_at_the_end(self, now: Margin, after: Margin) -> Margin:
        graph = self.graph
        size = graph.choose(self.goes_on, now.size, graph.minimum(now.size, after.size))
        return Margin(graph.all(now.holds, graph.any(self.goes_on, after.holds)), size)

    def _is_due(self, count: Affine) -> Condition:
        return self.graph.at_most(constant(self.spec.steps), count)

    def _within(self, value: Affine, low: Fraction | float, high: Fraction | float) -> Condition:
        at_most = self.graph.at_most
        return self.graph.all(at_most(constant(low), value), at_most(value, constant(high)))

    def _overflow(self, roundings: dict[int, Condition]) -> Condition:
        """Some rounding is reached with a value for which its model does not hold."""
        self.first_limit_node = len(self.graph.nodes)
        overflows = [FALSE]
        for index, reached in roundings.items():
            node = self.graph.nodes[index]
            assert isinstance(node, Rounded) and node.rounding
            limit = exact_up_to(self.grids[index], node.rounding) or node.rounding.largest
            overflows.append(self.graph.all(reached, ~self._within(node.exact, -limit, limit)))
        return self.graph.any(*overflows)

    def _in_use(self, every: list[Variable]) -> tuple[list[Variable], list[int]]:
        """The variables that can matter, and the nodes that a period needs."""
        conditions = [self.goes_on, *self.faults.values(), *(g.when for g in self.gauges)]
        used: list[Variable] = []
        while len(used) <= _MAX_VARIABLES:
            forms = [gauge.value for gauge in self.gauges] + [v.following for v in used]
            nodes = self.graph.needed(conditions, forms)
            known, used = used, [variable for variable in every if variable.node in nodes]
            if len(used) == len(known):
                return used, nodes
        raise UnsuitableError
