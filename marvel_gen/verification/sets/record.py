"""The log of a flow: for each period, bounds on what was seen in it."""

from typing import NamedTuple

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats, Tape
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets import intervals
from marvel_gen.verification.sets.intervals import INFINITY, Interval
from marvel_gen.verification.sets.machine import Machine, Outcome, output, run


class Columns(NamedTuple):
    """Where each block of a period's entry starts. The states at its closing sample come first."""

    tube: int
    readings: int
    goal: int  # the margin, at the closing sample
    waited: int
    safe: int  # a margin for each clause


@compiled
def include(entry: Floats, column: int, value: Interval) -> None:
    form.set_bounds(entry, column, intervals.hull(form.bounds(entry, column), value))


@compiled
def least_margin(machine: Machine, tape: Tape, registers: Floats, rows: int, width: int) -> float:
    """Run a tape of margins. If it fails they are EVERYTHING, and if no run is left, empty."""
    outcome, least = run(machine, tape, registers, rows, width, False)[0], INFINITY
    failed = (INFINITY, -INFINITY) if outcome == Outcome.EMPTY.value else form.EVERYTHING
    for index in range(tape.outputs):
        if outcome != Outcome.FINE.value:
            form.set_bounds(registers, output(machine, tape, index), failed)
        least = min(least, registers[output(machine, tape, index), form.LOW])
    return least


@compiled
def include_margins(
    machine: Machine, tape: Tape, registers: Floats, entry: Floats, first: int
) -> None:
    for index in range(tape.outputs):
        include(entry, first + index, form.bounds(registers, output(machine, tape, index)))
