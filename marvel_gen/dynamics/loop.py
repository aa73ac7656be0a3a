"""The sampled closed loop as rows and tapes: its one definition, for sets and for points alike.

Before the first period, `start` runs. Then each period is:

1. `sense` takes the readings, and `control` runs the Kernel and passes its commands on.
2. The plant moves, while `safe` is watched. For an ODE, `plant` gives the derivatives, and whoever
   integrates keeps the `elapsed` and `pending` rows current. Else `plant` stores the next state.
3. `tick` advances the clocks, and `goal` says whether the goal (or `final`) holds.

No tape writes a SOURCE row: on sets it keeps its whole range, and on points it is chosen anew.
A jumping parameter's timer is the time from its last jump to this period's sample, so it is
negative in a period in which it jumps. In fixed point, the rows of readings and memory hold counts.
"""

from collections.abc import Mapping
from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple

from marvel_gen.dynamics.controller import KernelRecorder, as_read, as_real
from marvel_gen.dynamics.formulas import Formulas
from marvel_gen.dynamics.tape import NO_ROW, ONE, Constants, Op, Recorder
from marvel_gen.dynamics.terms import Term
from marvel_gen.problem.expressions import Expression, since
from marvel_gen.problem.model import Actuator, Problem, Sensor
from marvel_gen.program.kernel import Command, Input, Kernel

_ZERO = Fraction(0)


class Kind(IntEnum):
    STATE = 0
    PARAMETER = 1
    STORED = 2  # memory, held inputs, and readings or commands on their way
    CLOCK = 3  # the sample index, timers, and the phase of a slow sensor
    SOURCE = 4  # noise, disturbances, `pending`, `elapsed` and the constant 1
    PASSING = 5  # readings and commands, which matter within one sample only


class Row(NamedTuple):
    """`low` and `high` bound its first value."""

    name: str
    kind: Kind
    low: Fraction
    high: Fraction


class Loop:
    """The attributes that name a row, or map names to rows, are indices into `rows`."""

    def __init__(self, problem: Problem, kernel: Kernel, for_points: bool) -> None:
        self.problem, self.kernel, self.for_points = problem, kernel, for_points
        self.constants = Constants()
        self.rows: list[Row] = []
        self._lay_out_rows()
        self.start = self._record_start()
        self.sense = self._record_sense()
        self.control = self._record_control()
        self.plant = self._record_plant()
        self.tick = self._record_tick()
        self.safe = self._record_margins(*problem.spec.safe.values())
        self.goal = self._record_margins(*filter(None, (problem.spec.goal, problem.spec.final)))

    def add_row(
        self, name: str, kind: Kind, low: Fraction = _ZERO, high: Fraction | None = None
    ) -> int:
        self.rows.append(Row(name, kind, low, low if high is None else high))
        return len(self.rows) - 1

    def formulas(self, *prepared: Expression, branching: bool) -> Formulas:
        """A new tape, on which the names in these formulas are ready."""
        tape = Recorder(self.constants)
        lets = self.problem.plant.lets
        formulas = Formulas(
            tape, lets, lambda name: self._look_up(tape, name, branching), branching
        )
        formulas.prepare(*prepared)
        return formulas

    def _lay_out_rows(self) -> None:
        problem, plant, add = self.problem, self.problem.plant, self.add_row
        add("1", Kind.SOURCE, Fraction(1))
        self.states = {name: add(name, Kind.STATE) for name in problem.states}
        self.parameters = {
            name: add(name, Kind.PARAMETER, *p.range)
            for name, p in plant.parameters.items()
            # On sets a known one is a plain number, which keeps a linear plant linear.
            if self.for_points or p.range.low < p.range.high or p.hold is not None
        }
        self.memory = {
            m.name: add(m.name, Kind.STORED, Fraction(m.initial)) for m in self.kernel.memory
        }
        self.inputs = {n: add(n, Kind.STORED, a.initial) for n, a in problem.actuators.items()}
        self.queues = {
            name: [add(f"{name}, {age + 1} late", Kind.STORED, a.initial) for age in range(a.delay)]
            for name, a in problem.actuators.items()
        }
        # With latency, the plant sees input + pending*change: `pending` is 1 until the switch.
        late = problem.actuators if plant.latency.high else {}
        self.changes = {name: add(f"change of {name}", Kind.STORED) for name in late}
        self.pending = add("pending", Kind.SOURCE)
        self.elapsed = add("elapsed", Kind.SOURCE)  # seconds since this period's sample
        self.step = add("step", Kind.CLOCK)
        jumping = [
            name for name, parameter in plant.parameters.items() if parameter.hold is not None
        ]
        self.timers = {name: add(since(name), Kind.CLOCK) for name in jumping}
        slow = sorted({sensor.every for sensor in problem.sensors.values()} - {1})
        self.phases = {every: add(f"step mod {every}", Kind.CLOCK) for every in slow}
        self.disturbances = {n: add(n, Kind.SOURCE, *d) for n, d in plant.disturbances.items()}
        noisy = {name: sensor.noise for name, sensor in problem.sensors.items() if sensor.noise}
        self.noises = {n: add(f"noise of {n}", Kind.SOURCE, -e, e) for n, e in noisy.items()}
        self.readings = {name: add(f"reading {name}", Kind.PASSING) for name in problem.sensors}
        self.commands = {name: add(f"command {name}", Kind.PASSING) for name in problem.actuators}

    def _look_up(self, tape: Recorder, name: str, name_sources: bool) -> Term:
        def row(index: int) -> Term:
            return Term(tape, index)

        if name in self.disturbances:
            disturbance = row(self.disturbances[name])
            return disturbance.fresh() if name_sources else disturbance
        if name in self.changes:
            return row(self.inputs[name]) + row(self.pending) * row(self.changes[name])
        if name == "t":
            return row(self.step).scaled(self.problem.plant.period) + row(self.elapsed)
        for parameter, timer in self.timers.items():
            if name == since(parameter):
                return (row(timer) + row(self.elapsed)).maximum(row(ONE).scaled(0))
        plain = self.inputs | self.parameters | self.states | {"step": self.step}
        if name in plain:
            return row(plain[name])
        if known := self.problem.plant.parameters.get(name):
            return row(ONE).scaled(known.range.low)
        scalings = {memory.name: memory.scaling for memory in self.kernel.memory}
        return as_real(row(self.memory[name]), scalings[name])

    def _record_start(self) -> Recorder:
        """A state's row gets its range, or if that is not rational, [0, 1] for the tape to map."""
        initial = self.problem.spec.initial
        formulas = self.formulas(
            *(end for ends in initial.values() for end in ends), branching=False
        )
        for name, row in self.states.items():
            low, high = map(formulas.value, initial[name])
            if low.is_constant and high.is_constant:
                self.rows[row] = Row(name, Kind.STATE, low.factor, high.factor)
            else:
                self.rows[row] = Row(name, Kind.STATE, _ZERO, Fraction(low != high))
                formulas.tape.output((low + Term(formulas.tape, row) * (high - low)).stored(), row)
        for name in () if self.for_points else self.timers:
            if (parameter := self.problem.plant.parameters[name]).hold == 0:  # it may jump at t = 0
                anything = formulas.tape.emit(Op.SCALE, ONE, c=self.constants.add(*parameter.range))
                formulas.tape.output(anything, self.parameters[name])
        return formulas.tape

    def _record_sense(self) -> Recorder:
        sensors = self.problem.sensors
        formulas = self.formulas(*(sensor.value for sensor in sensors.values()), branching=True)
        tape = formulas.tape
        for given, (name, sensor) in zip(self.kernel.inputs, sensors.items(), strict=True):
            reading = self._measure(formulas, given, sensor)
            if sensor.every > 1:
                held = self.add_row(f"held {name}", Kind.STORED)
                reading = _if_zero(tape, self.phases[sensor.every], reading, held)
                tape.output(reading, held)
            first = reading
            for age in range(1, sensor.delay + 1):
                row = self.add_row(f"{name}, {age} late", Kind.STORED)
                tape.output(reading, row)
                reading = _if_zero(tape, self.step, first, row)
            tape.output(reading, self.readings[name])
        return tape

    def _measure(self, formulas: Formulas, given: Input, sensor: Sensor) -> int:
        value = formulas.value(sensor.value)
        if given.name in self.noises:
            value += Term(formulas.tape, self.noises[given.name])
        quantised = _quantised(value, sensor.resolution)
        reading = as_read(self.kernel, given, quantised, sensor.resolution)
        is_coarse = sensor.noise or sensor.resolution or given.scaling
        return formulas.tape.fresh(reading) if is_coarse else reading

    def _record_control(self) -> Recorder:
        tape = Recorder(self.constants)
        recorder = KernelRecorder(tape, self.kernel, self.readings, self.for_points)
        variables = recorder.run(self.kernel.body, self.memory)
        self.kernel_slots = recorder.slots
        for name, row in self.memory.items():
            tape.output(variables[name], row)
        for command in self.kernel.commands:
            value = Term(tape, variables[command.name])
            if command.limits:
                low, high = (value.constant(Fraction(limit)) for limit in command.limits)
                value = value.maximum(low).minimum(high)
            value = as_real(value, command.scaling)
            tape.output(value.stored(), self.commands[command.name])
            self._actuate(value, command, self.problem.actuators[command.name])
        return tape

    def _actuate(self, value: Term, command: Command, actuator: Actuator) -> None:
        tape, name, spacing = value.tape, command.name, actuator.resolution
        is_on_grid = spacing and command.scaling and command.scaling.is_on_grid(spacing)
        arriving = value if is_on_grid else _quantised(value, spacing)
        for row in self.queues[name]:
            tape.output(arriving.stored(), row)
            arriving = Term(tape, row)
        if name in self.changes:
            arriving = arriving.fresh()
            tape.output((Term(tape, self.inputs[name]) - arriving).stored(), self.changes[name])
        tape.output(arriving.stored(), self.inputs[name])

    def _record_plant(self) -> Recorder:
        plant = self.problem.plant
        formulas = self.formulas(*plant.dynamics.values(), branching=not plant.continuous)
        rows: Mapping[str, int] = {} if plant.continuous else self.states
        for name, formula in plant.dynamics.items():
            formulas.tape.output(formulas.value(formula).stored(), rows.get(name, NO_ROW))
        return formulas.tape

    def _record_tick(self) -> Recorder:
        tape = Recorder(self.constants)
        one = Term(tape, ONE)
        tape.output((Term(tape, self.step) + one).stored(), self.step)
        for timer in self.timers.values():
            tape.output((Term(tape, timer) + one.scaled(self.problem.plant.period)).stored(), timer)
        for every, row in self.phases.items():
            advanced = Term(tape, row) + one
            left = (one.scaled(every) - advanced).stored()
            tape.output(_if_zero(tape, left, one.scaled(0).stored(), advanced.stored()), row)
        return tape

    def _record_margins(self, *clauses: Expression) -> Recorder:
        formulas = self.formulas(*clauses, branching=False)
        for clause in clauses:
            formulas.tape.output(formulas.margin(clause))
        return formulas.tape


def _quantised(value: Term, resolution: Fraction | None) -> Term:
    if resolution is None:
        return value
    return value.scaled(1 / resolution).apply(Op.NEAREST).scaled(resolution)


def _if_zero(tape: Recorder, count: int, then: int, otherwise: int) -> int:
    """Choose by a whole number that is never negative."""
    half = Term(tape, ONE, Fraction(1, 2)).stored()
    return tape.emit(Op.PICK, then, otherwise, tape.emit(Op.MARGIN, count, half))
