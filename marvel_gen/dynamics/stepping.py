"""The compiled core of the simulator: a batch of runs, moved on by whole periods."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.jit import compiled, entry_point
from marvel_gen.dynamics.point_integrator import ESCAPE, FIRST_STATE, Field, integrate
from marvel_gen.dynamics.points import execute
from marvel_gen.dynamics.tape import Floats, Integers, Tape

_GRACE = 50  # periods' worth of attempts that a run may spend in advance


class Fate(IntEnum):
    RUNNING = 0
    ESCAPED = 1
    UNDEFINED = 2  # a division by zero, or a function outside its domain
    TOO_COSTLY = 3  # the integrator ran out of attempts


class Accuracy(NamedTuple):
    tolerance: float = 1e-6  # of one step, relative to each state's largest size so far
    looks: int = 2  # `safe` is checked so many times a period, and whenever a signal switches
    effort: float = 100.0  # the integrator's steps a period, on average, before a run is dropped
    shake: float = 0.0  # stands for rounding: inexact values are off by so much, each period


class Wiring(NamedTuple):
    """A `Loop` as compiled code sees it. The integers are rows, unless marked."""

    code: Integers
    start: Tape
    sense: Tape
    control: Tape
    plant: Tape
    tick: Tape
    safe: Tape
    goal: Tape
    signals: Integers  # for each: its row, and its timer's row or -1
    plant_rows: int  # how many states and parameters there are
    step: int
    elapsed: int
    pending: int
    latency: int
    bad_reading: int
    period: float
    continuous: bool


class Fleet(NamedTuple):
    """Everything about the runs that lasts from one period to the next, by run."""

    constants: Floats
    registers: Floats
    every: Floats
    levels: Floats
    pace: Floats
    scratch: Floats
    fates: Integers


class Log(NamedTuple):
    """By run and period, and NaN once a run was dropped. The margins have a column a clause.

    The next sample of a run that escaped is the point at which it did.
    """

    during: Floats  # the least margin of `safe` from the period's sample to the next
    after: Floats  # its margin at the next sample, if the run were to end there
    goal: Floats  # the margin of `goal` or `final` at the next sample
    worst_phase: Floats  # of an ODE: the share of the period after which `safe` was least
    bad_reading: Floats  # 1 if the step gave the fallbacks
    rows: Floats  # the first rows of the loop, just after the controller ran


@compiled
def _switch_signals(
    wiring: Wiring, registers: Floats, every: Floats, levels: Floats, phase: float
) -> float:
    """Set the signals for this phase of the period, and give the phase of the next switch."""
    step, following = registers[wiring.step], 1.0
    for signal in range(len(every)):
        row, timer = wiring.signals[signal, 0], wiring.signals[signal, 1]
        count = int((step + phase) / every[signal])
        level = levels[signal, count % levels.shape[1]]
        if timer >= 0 and level != registers[row]:
            registers[timer] = -registers[wiring.elapsed]
        registers[row] = level
        if (count + 1) * every[signal] - step < following:
            following = (count + 1) * every[signal] - step
    arrival = registers[wiring.latency] / wiring.period
    registers[wiring.pending] = phase < arrival
    return arrival if phase < arrival < following else following


@compiled
def _watch(field: Field, tape: Tape, margins: Floats, period: int) -> float:
    """Lower each margin to its present value, minus infinity if undefined. Gives the least."""
    execute(field.code, tape, field.constants, field.registers)
    least = math.inf
    for clause in range(tape.outputs):
        margin = field.registers[field.code[tape.stop + clause, 2]]
        if not margin >= margins[period, clause]:
            margins[period, clause] = margin if margin == margin else -math.inf
        if margin < least:
            least = margin
    return least


@compiled
def _flow(
    wiring: Wiring, field: Field, fleet: Fleet, run: int, accuracy: Accuracy, log: Log, period: int
) -> bool:
    """Through one period, stopping to look at `safe` and on both sides of every switch."""
    registers, pace, scratch = field.registers, fleet.pace[run], fleet.scratch[run]
    most_attempts = accuracy.effort * (registers[wiring.step] + _GRACE)
    phase, switch, looks, least = 0.0, 0.0, 1, math.inf
    while phase < 1:
        if phase == switch:
            switch = _switch_signals(wiring, registers, fleet.every[run], fleet.levels[run], phase)
        else:
            phase = looks / accuracy.looks
            if phase <= switch:
                looks += 1
            else:
                phase = switch
            end = phase * wiring.period
            if not integrate(field, end, accuracy.tolerance, most_attempts, pace, scratch):
                return False
        margin = _watch(field, wiring.safe, log.during[run], period)
        if margin < least:
            least, log.worst_phase[run, period] = margin, phase
    return True


@compiled
def _fate(registers: Floats, states: int, otherwise: int) -> int:
    for row in range(FIRST_STATE, FIRST_STATE + states):
        if not abs(registers[row]) <= ESCAPE:
            return Fate.ESCAPED.value if abs(registers[row]) > ESCAPE else Fate.UNDEFINED.value
    return otherwise


@compiled
def _shake(registers: Floats, rows: int, size: float, seed: float) -> None:
    """A value as short as a float32 is taken to be exact, as counters and flags are."""
    for row in range(FIRST_STATE, FIRST_STATE + rows):
        if registers[row] != np.float32(registers[row]):
            registers[row] *= 1 + size * math.sin(seed * (row + 0.5))


@compiled
def _period(
    wiring: Wiring, field: Field, fleet: Fleet, run: int, accuracy: Accuracy, log: Log, period: int
) -> int:
    """From one sample's readings to the next one's. Gives the run's fate."""
    code, constants, registers = wiring.code, field.constants, field.registers
    if accuracy.shake:
        seed = accuracy.shake * 1e17 + registers[wiring.step]
        _shake(registers, wiring.plant_rows, accuracy.shake, seed)
    if not execute(code, wiring.control, constants, registers):
        return Fate.UNDEFINED.value
    log.bad_reading[run, period] = registers[wiring.bad_reading]
    for row in range(log.rows.shape[2]):
        log.rows[run, period, row] = registers[row]
    if wiring.continuous:
        moved = _flow(wiring, field, fleet, run, accuracy, log, period)
        fate = Fate.RUNNING.value if moved else Fate.TOO_COSTLY.value
    else:
        _watch(field, wiring.safe, log.during[run], period)
        moved = execute(code, wiring.plant, constants, registers)
        fate = Fate.RUNNING.value if moved else Fate.UNDEFINED.value
    fate = _fate(registers, wiring.plant.outputs, fate)
    if fate > Fate.ESCAPED.value:
        return fate
    execute(code, wiring.tick, constants, registers)
    registers[wiring.elapsed] = 0.0
    _switch_signals(wiring, registers, fleet.every[run], fleet.levels[run], 0.0)
    registers[wiring.pending] = 0.0
    _watch(field, wiring.safe, log.after[run], period)
    _watch(field, wiring.goal, log.goal[run], period)
    defined = execute(code, wiring.sense, constants, registers)
    return fate if defined or fate == Fate.ESCAPED.value else Fate.UNDEFINED.value


@entry_point
def advance(wiring: Wiring, fleet: Fleet, accuracy: Accuracy, log: Log, starting: bool) -> None:
    """Fill the log. Runs begin and end just after their readings were taken."""
    for run in range(len(fleet.fates)):
        constants, registers = fleet.constants[run], fleet.registers[run]
        field = Field(wiring.code, wiring.plant, wiring.elapsed, constants, registers)
        if starting:
            execute(wiring.code, wiring.start, constants, registers)
            if not execute(wiring.code, wiring.sense, constants, registers):
                fleet.fates[run] = Fate.UNDEFINED.value
        for period in range(log.goal.shape[1]):
            if fleet.fates[run] != Fate.RUNNING.value:
                break
            fleet.fates[run] = _period(wiring, field, fleet, run, accuracy, log, period)
