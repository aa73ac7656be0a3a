"""A closed loop made ready for reachability: its tapes assembled, its rows sorted by role."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

import numpy as np

from marvel_gen.dynamics.loop import Kind, Loop
from marvel_gen.dynamics.series import TaylorTapes
from marvel_gen.dynamics.tape import (
    ONE,
    Floats,
    Integers,
    Op,
    Recorder,
    Tape,
    assemble,
    round_down,
    round_up,
)
from marvel_gen.dynamics.terms import Term
from marvel_gen.errors import InputError
from marvel_gen.problem.expressions import Apply, Name, Number, since, walk
from marvel_gen.problem.model import Problem
from marvel_gen.program.discrete import possible_values
from marvel_gen.program.kernel import Kernel
from marvel_gen.verification import spaces
from marvel_gen.verification.sets.facets import MAX_FACETS
from marvel_gen.verification.sets.forms import MAX_COLUMNS
from marvel_gen.verification.sets.layout import Jumps, Ode, Rows, Stage, System
from marvel_gen.verification.sets.record import Columns

STEP, WAITED = -2, -1  # the last two of the merged rows
_WITH_FORMS = Kind.STATE, Kind.PARAMETER, Kind.STORED, Kind.PASSING
_CURVED = {op for op in Op if Op.MULTIPLY <= op <= Op.TANH}
_LONGEST_HOLD = 10_000  # periods
_MAX_FENCES = 12
_MAX_MODES = 16  # a variable with more values than this is treated as continuous
_OTHER_MODE, _OTHER_TIMER = 1000.0, 2.0  # as distances between pieces


def _integers(values: Iterable[object]) -> Integers:
    return np.array(list(values), dtype=np.int64)


def _outward(low: Fraction, high: Fraction) -> tuple[float, float]:
    return round_down(low), round_up(high)


def _relates(spec: Recorder) -> bool:
    """Whether it does more than compare rows with constants."""
    steps = [step for _, step in spec.needed()]
    constants = {ONE} | {step.result for step in steps if step.op is Op.SCALE and step.a == ONE}
    return not all(
        step.op in (Op.SCALE, Op.BOTH, Op.EITHER)
        or (step.op is Op.MARGIN and not constants.isdisjoint(step.sources))
        for step in steps
    )


class Model:
    def __init__(self, problem: Problem, kernel: Kernel) -> None:
        self.problem, self.kernel = problem, kernel
        self.loop = loop = Loop(problem, kernel, for_points=False)
        self.taylor = TaylorTapes(loop) if problem.plant.continuous else None
        self.arrived = loop.add_row("arrived", Kind.PASSING)
        self.waited = loop.add_row("waited", Kind.CLOCK)
        idle = Recorder(loop.constants)
        update = idle if self.taylor else loop.plant
        staged = [loop.start, loop.sense, loop.control, update, loop.tick, self._record_cut()]
        self.fences = self._add_fences(staged)
        taylor = self.taylor
        series = (
            [loop.plant, taylor.kinks, taylor.coefficients, taylor.remainder]
            if taylor
            else [idle] * 4
        )
        self.code, self.tapes = assemble([*staged, loop.safe, loop.goal, *series], len(loop.rows))
        self.constants = loop.constants.table()
        self.stages = list(map(self._stage, staged, self.tapes))
        safe, goal, *series_tapes = self.tapes[len(staged) :]
        rows = self._rows()
        ode, jumps = self._ode(*series_tapes), self._jumps()
        self.system = System._make(
            (rows, *self.stages, safe, goal, ode, jumps, _relates(loop.safe))
        )
        goal_column = 2 * rows.states + rows.readings
        self.columns = Columns(
            rows.states, 2 * rows.states, goal_column, goal_column + 1, goal_column + 2
        )
        self.log_width = self.columns.safe + safe.outputs
        jumping = [loop.parameters[name] for name in loop.timers]
        self.tracked = _integers(row for row in self.rows_of(*_WITH_FORMS) if row not in jumping)
        # Columns that one stage or step may add: its tape's, two for each form, and its inputs'.
        fresh = max(tape.symbols for tape in self.tapes)
        self.room = fresh + 2 * len(self.tracked) + ode.varying + len(loop.timers) + 2
        if self.room + len(self.tracked) > MAX_COLUMNS // 2:
            cause = "the loop has too many delayed samples, memories and kinks to be analysed"
            raise InputError(cause, "Use fewer than about 1,300 in all.", file=problem.source)
        self.checks_readings = any(given.valid for given in kernel.inputs)
        self.valid = np.array([given.valid or (-math.inf, math.inf) for given in kernel.inputs])
        self.curved = bool(_CURVED.intersection(self.code[:, 0].tolist()))

    def degree(self, variables: int) -> int:
        return spaces.degree_for(variables) if self.curved else 1

    def rows_of(self, *kinds: Kind) -> list[int]:
        return [index for index, row in enumerate(self.loop.rows) if row.kind in kinds]

    def _add_fences(self, staged: Sequence[Recorder]) -> range:
        """Rows for the guards that cut a piece, and for the bounds of a merged one."""
        loop = self.loop
        guards = sum(
            step.op in (Op.BRANCH, Op.MAX) for recorder in staged for step in recorder.code
        )
        count = min(len(loop.states) + 2 + guards, _MAX_FENCES) if guards or loop.timers else 0
        count += MAX_FACETS if count else 0
        for _ in range(count):
            loop.add_row("fence", Kind.SOURCE)
        return range(len(loop.rows) - count, len(loop.rows))

    def _record_cut(self) -> Recorder:
        """A tape that forks at the goal, and sets `arrived` to 1 in the part inside it."""
        if (goal := self.problem.spec.goal) is None:
            return Recorder(self.loop.constants)
        formulas = self.loop.formulas(goal, branching=True)
        tape, zero = formulas.tape, Term(formulas.tape, ONE, Fraction(0)).stored()
        inside = tape.branch(formulas.test(goal), lambda: {"": ONE}, lambda: {"": zero}, [""])
        tape.output(inside[""], self.arrived)
        return tape

    def _stage(self, recorder: Recorder, tape: Tape) -> Stage:
        read = sorted(recorder.rows_read().intersection(self.rows_of(*_WITH_FORMS)))
        outputs = dict.fromkeys(self.code[tape.stop : tape.stop + tape.outputs, 2].tolist())
        return Stage(tape, _integers([*read, *outputs]), len(read))

    def _rows(self) -> Rows:
        loop = self.loop
        # What `control` stores before anything reads it does not outlive a period.
        read_first = loop.sense.rows_read() | loop.control.rows_read()
        held = [*loop.inputs.values(), *loop.changes.values(), *loop.memory.values()]
        forgotten = [row for row in held if row not in read_first] + self.rows_of(Kind.PASSING)
        self.carried = [row for row in self.rows_of(Kind.STORED) if row not in forgotten]
        self.modes = [row for row in self._modes() if row not in forgotten]
        stored = sorted(set(self.rows_of(Kind.STORED)) - set(self.modes), key=forgotten.count)
        continuous = [*loop.parameters.values(), *loop.states.values(), *stored]
        merged = [*continuous, *self.modes, *loop.timers.values(), loop.step, self.waited]
        likeness = dict.fromkeys(merged, (0.0, math.inf))
        likeness |= dict.fromkeys(self.modes, (_OTHER_MODE, math.inf))
        likeness |= {row: (_OTHER_TIMER, self.settling(name)) for name, row in loop.timers.items()}
        likeness |= {loop.step: (0.0, 0.0), self.waited: (0.0, self.problem.spec.steps)}
        return Rows(
            states=len(loop.states),
            first_reading=min(loop.readings.values()),
            readings=len(loop.readings),
            elapsed=loop.elapsed,
            pending=loop.pending,
            arrived=self.arrived,
            waited=self.waited,
            parameters=len(loop.parameters),
            sheared=len(continuous),
            merged=_integers(merged),
            forgotten=_integers(forgotten),
            defaults=np.array([_outward(row.low, row.high) for row in loop.rows]),
            likeness=np.array(list(likeness.values()), dtype=np.float64),
        )

    def _modes(self) -> list[int]:
        """Rows that take a few separate values, which merging should not blur."""
        loop = self.loop
        choices = possible_values(self.kernel)
        few = {name for name, values in choices.items() if values and len(values) <= _MAX_MODES}
        memory = [row for name, row in loop.memory.items() if name in few]
        queued = [row for name, rows in loop.queues.items() if name in few for row in rows]
        return [*memory, *queued, *loop.phases.values()]

    def settling(self, parameter: str) -> float:
        """The time since a jump after which neither the plant nor the spec tells times apart."""
        return float(
            max(self._hold(parameter), self._last_threshold(parameter))
            + self.problem.plant.period / 2
        )

    def _hold(self, parameter: str) -> Fraction:
        """A shorter hold only adds runs, so one that is far too long to follow is cut."""
        plant = self.problem.plant
        periods = max(self.problem.spec.steps + 2, _LONGEST_HOLD)
        longest = max(periods * plant.period, 2 * self._last_threshold(parameter))
        return min(plant.parameters[parameter].hold or Fraction(0), longest)

    def _last_threshold(self, parameter: str) -> Fraction:
        spec, times = self.problem.spec, [Fraction(0)]
        for formula in filter(None, (*spec.safe.values(), spec.goal, spec.final)):
            for node in walk(formula):
                if isinstance(node, Apply) and Name(since(parameter)) in node.operands:
                    times += [other.value for other in node.operands if isinstance(other, Number)]
        return max(times)

    def _ode(self, field: Tape, kinks: Tape, coefficients: Tape, remainder: Tape) -> Ode:
        if self.taylor is None:
            return Ode(field, kinks, coefficients, remainder, _integers([]), 0, np.empty((0, 6)))
        varying, read = self.taylor.varying, self.taylor.coefficients.rows_read()
        held = [
            r for r in self.rows_of(Kind.PARAMETER, Kind.STORED) if r in read and r not in varying
        ]
        inputs = _integers([*self.loop.states.values(), *held, *varying])
        return Ode(field, kinks, coefficients, remainder, inputs, len(varying), self._phases())

    def _phases(self) -> Floats:
        """The old input is in force, then either may be, then the new one is."""
        plant = self.problem.plant
        times: Sequence[Fraction] = (Fraction(0), *plant.latency, plant.period)
        parts = zip(times, times[1:], [(1, 1), (0, 1), (0, 0)], strict=False)
        return np.array(
            [
                (*_outward(start, start), *_outward(end - start, end - start), *pending)
                for start, end, pending in parts
                if end > start
            ]
        )

    def _jumps(self) -> Jumps:
        loop, plant = self.loop, self.problem.plant
        rows = _integers((loop.parameters[name], timer) for name, timer in loop.timers.items())
        holds = map(self._hold, loop.timers)
        earliest = np.array([round_down(hold - plant.period) for hold in holds], dtype=np.float64)
        settled = np.array([self.settling(name) for name in loop.timers], dtype=np.float64)
        return Jumps(rows.reshape(-1, 2), earliest, round_up(plant.period), settled)
