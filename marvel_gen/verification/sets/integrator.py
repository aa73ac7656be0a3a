"""Carries a piece through one period of an ODE, choosing steps and watching `safe`."""

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats, Tape
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets import intervals, stepping
from marvel_gen.verification.sets.intervals import INFINITY, Interval
from marvel_gen.verification.sets.layout import Effort, Pool, StepSpace, System, Tally
from marvel_gen.verification.sets.machine import INTERVALS_ONLY, Machine, Outcome
from marvel_gen.verification.sets.pieces import copy_rows, make_room, work_of
from marvel_gen.verification.sets.record import Columns, include, include_margins, least_margin
from marvel_gen.verification.sets.stepping import Note

FINEST = 18  # a phase has at most 2^FINEST steps
_WHOLE = 1 << FINEST
_GUESSES = 3  # at one step length
_HALVINGS_FOR_ACCURACY = 3  # in one step: from rest, no step is accurate relative to its own box
_COARSEN_BELOW = 1.0 / 48.0  # of the tolerance: doubling a step multiplies its error by 32


@compiled
def _time(phases: Floats, phase: int, position: int) -> Interval:
    start, length = stepping.note(phases, phase, 0), stepping.note(phases, phase, 2)
    return intervals.add(start, intervals.scale(length, position / _WHOLE))


@compiled
def _tube_is_safe(
    machine: Machine,
    safe: Tape,
    relates: bool,
    pool: Pool,
    space: StepSpace,
    piece: Floats,
    width: int,
    elapsed: int,
) -> bool:
    """Leaves the margins in the registers. Only a spec that relates rows needs more than a box."""
    registers, span = pool.registers, form.bounds(space.boxes, elapsed)
    if relates:
        copy_rows(registers, piece, len(piece), width)
        width = form.new_column(registers, len(piece), width)
        stepping.sweep(machine, space, piece, registers, width)
        form.set_interval(registers, elapsed, span, width)
    else:
        width = INTERVALS_ONLY
        stepping.load_bounds(registers, piece, elapsed, span)
        for state in range(len(space.notes)):
            form.set_bounds(
                registers, 1 + state, stepping.note(space.notes, state, Note.TUBE.value)
            )
    pool.tallies[Tally.WORK.value] += work_of(safe, width)
    return least_margin(machine, safe, registers, len(piece), width) >= 0.0


@compiled
def _move_on(space: StepSpace, piece: Floats, width: int, entry: Floats, column: int) -> int:
    """Log the tube and take the states to the step's end. Returns the width, or 0 if empty."""
    notes = space.notes
    for state in range(len(notes)):
        low, high = stepping.note(notes, state, Note.TUBE.value)
        include(entry, column + state, (low, high))
        notes[state, Note.WIDEST.value] = max(notes[state, Note.WIDEST.value], high - low)
        form.copy(piece, 1 + state, space.after, state, width)
        if piece[1 + state, form.LOW] > piece[1 + state, form.HIGH]:
            return 0
    for state in range(len(notes)):
        width = form.name_error(piece, 1 + state, width)
    return width


@compiled
def integrate(
    machine: Machine,
    system: System,
    effort: Effort,
    pool: Pool,
    space: StepSpace,
    piece: int,
    entry: Floats,
    columns: Columns,
) -> int:
    """Log the tubes and their margins in `entry`. Steps are a phase's length over powers of 2."""
    ode, rows, tallies = system.ode, system.rows, pool.tallies
    forms, notes = pool.pieces[piece], space.notes
    for phase in range(len(ode.phases)):
        position, level = 0, max(tallies[Tally.LEVELS.value + phase], effort.coarsest)
        first_level, guesses, refinements, expanded = level, 0, 0, False
        while position < _WHOLE:
            if tallies[Tally.FIRST_LEVEL.value] >= 0:
                finest = min(FINEST, tallies[Tally.FIRST_LEVEL.value] + effort.headroom)
            else:
                finest = FINEST
            if not expanded:
                make_room(pool, piece, machine.space)
            width, now = pool.widths[piece], _time(ode.phases, phase, position)
            span = now[0], _time(ode.phases, phase, position + (_WHOLE >> level))[1]
            h = ode.phases[phase, 3] / (1 << level)
            form.set_interval(forms, rows.pending, stepping.note(ode.phases, phase, 4), width)
            form.set_interval(forms, rows.elapsed, now, width)
            stepping.load_bounds(space.boxes, forms, rows.elapsed, span)

            outcome, error = Outcome.FINE.value, INFINITY
            if not expanded or ode.kinks.outputs > 0:
                outcome = stepping.expand(machine, ode, space, forms, width, h)
                tallies[Tally.WORK.value] += work_of(ode.coefficients, 2 * space.local.shape[1])
                expanded = True
            if outcome == Outcome.FINE.value:
                error = stepping.validate(machine, ode, space, forms, h, effort.tolerance)
                tallies[Tally.WORK.value] += work_of(ode.remainder, 0) + width * len(notes) ** 2
            elif outcome == Outcome.EMPTY.value or ode.kinks.outputs == 0:
                return outcome
            guesses += 1
            if not error < INFINITY and guesses < _GUESSES:
                continue
            accepted = error < INFINITY
            if error > 1.0 and level < min(finest, first_level + _HALVINGS_FOR_ACCURACY):
                accepted = False
            if accepted:
                width = stepping.advance(machine, ode, space, forms, width, h)
                safe = _tube_is_safe(
                    machine,
                    system.safe,
                    system.safe_relates,
                    pool,
                    space,
                    forms,
                    width,
                    rows.elapsed,
                )
                first_refinable = max(tallies[Tally.FIRST_LEVEL.value], effort.coarsest)
                if not safe and level < min(finest, first_refinable + effort.refinements):
                    accepted, refinements = False, refinements + 1
            if not accepted:
                if level >= finest:
                    return outcome if outcome != Outcome.FINE.value else Outcome.STEP_FAILED.value
                level, guesses = level + 1, 0
                for state in range(len(notes)):
                    form.clear(notes, state, Note.REACH.value, Note.SWING.value)
                continue

            include_margins(machine, system.safe, pool.registers, entry, columns.safe)
            pool.widths[piece] = _move_on(space, forms, width, entry, columns.tube)
            if pool.widths[piece] == 0:
                return Outcome.EMPTY.value
            if tallies[Tally.FIRST_LEVEL.value] < 0:
                tallies[Tally.FIRST_LEVEL.value] = level - refinements
            position += _WHOLE >> level
            aligned = position % (2 * _WHOLE >> level) == 0
            if error < _COARSEN_BELOW and aligned and level > effort.coarsest and refinements == 0:
                level -= 1
            first_level, guesses, refinements, expanded = level, 0, 0, False
        tallies[Tally.LEVELS.value + phase] = level
    return Outcome.FINE.value
