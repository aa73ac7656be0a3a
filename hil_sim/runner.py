"""The closed loop, for one batch of runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hil_sim.devices.base import Device, Reference
from hil_sim.faults import Injector
from hil_sim.hardware import Actuators, Sensors
from hil_sim.integrator import Integrator, Rates
from hil_sim.monitor import Monitor
from hil_sim.scenario import Change, Scenario
from hil_sim.system import Claim, Floats, Indices, Scope, System, stacked
from hil_sim.traces import Trace

_AT_SAMPLE = np.zeros((1, 1))


@dataclass(frozen=True)
class Bench:
    """With no `device`, the reference drives the plant itself."""

    system: System
    reference: Reference
    device: Device | None = None
    claim: Claim | None = None


class Batch:
    """Runs with injected faults are outside the claim. The first `traced` lanes are traced."""

    def __init__(
        self, bench: Bench, scenario: Scenario, traced: int = 0, faults: Injector | None = None
    ) -> None:
        self.bench, self.scenario, self.faults = bench, scenario, faults
        system, lanes, start = bench.system, len(scenario.runs), scenario.start()
        plant = self.plant = system.plant
        self.step, self.time = 0, 0.0
        states = np.array([start[name] for name in plant.dynamics])
        self.motion = Integrator(states, float(plant.period), plant.switches)
        self.monitor = Monitor(system, None if faults else bench.claim, scenario.runs, self.motion)
        self.sensors = Sensors(system.sensors, lanes)
        self.actuators = Actuators(system.actuators, lanes)
        self.commands = np.zeros((len(system.actuators), lanes))
        self.held = {name: start[name].copy() for name in (*plant.parameters, *plant.disturbances)}
        self.held |= {name: np.full(lanes, a.initial) for name, a in system.actuators.items()}
        self.jumped = {n: np.zeros(lanes) for n, p in plant.parameters.items() if p.timer}
        self.trace = Trace(system, scenario.runs[:traced])

    def run(self, steps: int, on_step: Callable[[int], None]) -> None:
        """After a `DeviceError`, the monitor and the trace hold all that came before it."""
        for device in filter(None, (self.bench.reference, self.bench.device)):
            device.reset(len(self.scenario.runs))
        with np.errstate(all="ignore"):
            lanes = np.flatnonzero(self.monitor.alive)
            self.monitor.check_sample(0, lanes, self._sample_scope(lanes))
            while (lanes := np.flatnonzero(self.monitor.alive)).size:
                self._period(lanes)
                self.step += 1
                self.time = float(self.step * self.plant.period)
                self._arrive(lanes, last=self.step == steps)
                on_step(self.step)

    def _period(self, lanes: Indices) -> None:
        period = self.scenario.period(self.step, self.motion.states)
        self._apply(period.changes, lanes, 0.0)
        scope = self._scope(slice(None), 0.0, self.motion.states)
        readings = self.sensors.read(self.step, scope, period.noise)
        self._control(lanes, readings)
        inputs = self.actuators.write(self.commands)
        arrivals = [Change(name, period.latency, value) for name, value in inputs.items()]
        self._apply(arrivals, lanes, 0.0)
        if self.plant.continuous:
            self._flow(lanes, [*period.changes, *arrivals], period.looks)
        else:
            self._update(lanes, period.changes)

    def _control(self, lanes: Indices, readings: Floats) -> None:
        called = lanes
        if self.faults:
            readings, calls = self.faults.corrupt(self.step, readings)
            called = lanes[calls[lanes]]
        self.trace.add_sample(self.step, lanes, self.motion.states, self.held, readings)
        expected = self.bench.reference.step(called, readings[:, called])
        answer = self.bench.device.step(called, readings[:, called]) if self.bench.device else None
        self.monitor.check_answer(self.step, called, expected, answer)
        self.trace.add_answer(called, answer or expected)
        self.commands[:, called] = (answer or expected).commands

    def _flow(self, lanes: Indices, changes: Sequence[Change], looks: Sequence[Floats]) -> None:
        """Integrate from one change to the next, until each lane is at the next sample."""
        period, now = self.motion.period, np.zeros(len(lanes))
        cuts = np.array([*(change.at for change in changes), *looks])
        while lanes.size:
            ahead = cuts[:, lanes]
            end = np.where(ahead > now, ahead, np.inf).min(axis=0, initial=period)
            for moved, times, states in self.motion.advance(self._rates, lanes, now, end):
                scope = self._spec_scope(moved, times, states)
                self.monitor.check_path(self.step, moved, scope, states)
            going = (end < period) & np.isfinite(self.motion.states[0, lanes])
            lanes, now = lanes[going], end[going]
            self._apply(changes, lanes, now)

    def _update(self, lanes: Indices, changes: Sequence[Change]) -> None:
        scope = self._sample_scope(lanes)
        self.monitor.check_path(self.step, lanes, scope, self.motion.states[:, None, lanes])
        scope = self._scope(lanes, 0.0, self.motion.states[:, lanes])
        self.motion.move_to(lanes, stacked(self.plant.dynamics, scope, lanes.shape))
        for change in changes:
            late = lanes[(change.at[lanes] > 0) & np.isfinite(change.at[lanes])]
            self._apply([change], late, change.at[late])

    def _arrive(self, lanes: Indices, last: bool) -> None:
        monitor, scope = self.monitor, self._sample_scope(lanes)
        monitor.check_sample(self.step, lanes, scope)
        ending = lanes[monitor.check_arrival(self.step, lanes, scope, last)]
        if ending.size:
            monitor.check_safe(self.step, ending, self._sample_scope(ending))
            monitor.alive[ending] = False
        if (ended := lanes[~monitor.alive[lanes]]).size:
            self.trace.add_sample(self.step, ended, self.motion.states, self.held)

    def _apply(self, changes: Sequence[Change], lanes: Indices, now: Floats | float) -> None:
        for name, at, value in changes if lanes.size else ():
            due = lanes[at[lanes] == now]
            self.held[name][due] = value[due]
            if name in self.jumped:
                self.jumped[name][due] = self.time + at[due]

    def _scope(self, lanes: Indices | slice, elapsed: Floats | float, states: Floats) -> Scope:
        held = {name: values[lanes] for name, values in self.held.items()}
        return self._moved(held, elapsed, states)

    def _moved(self, held: Scope, elapsed: Floats | float, states: Floats) -> Scope:
        clocks = {"t": np.add(self.time, elapsed), "step": np.float64(self.step)}
        return held | dict(zip(self.plant.dynamics, states, strict=True)) | clocks

    def _spec_scope(self, lanes: Indices, elapsed: Floats, states: Floats) -> Scope:
        scope = self._scope(lanes, elapsed, states)
        for name, jumped in self.jumped.items():
            scope[self.plant.parameters[name].timer] = scope["t"] - jumped[lanes]
        return {name: row[lanes] for name, row in self.bench.reference.memory.items()} | scope

    def _sample_scope(self, lanes: Indices) -> Scope:
        return self._spec_scope(lanes, _AT_SAMPLE, self.motion.states[:, None, lanes])

    def _rates(self, lanes: Indices) -> Rates:
        return partial(self._slopes, {name: row[lanes] for name, row in self.held.items()})

    def _slopes(self, held: Scope, times: Floats, states: Floats) -> Floats:
        return stacked(self.plant.dynamics, self._moved(held, times, states), states.shape[1:])
