"""Carries a piece through one period of an ODE, choosing steps and watching `safe`."""

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats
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
    forms, notes, registers = pool.pieces[piece], space.notes, pool.registers
    for phase in range(len(ode.phases)):
        position, level = 0, max(tallies[Tally.LEVELS.value + phase], effort.coarsest)
        first_level, guesses, refinements, expanded = level, 0, 0, False
        while position < _WHOLE:
            if tallies[Tally.FIRST_LEVEL.value] >= 0:
                finest = min(FINEST, tallies[Tally.FIRST_LEVEL.value] + effort.headroom)
            else:
                finest = FINEST
            if not expanded:
                make_room(pool, piece, rows.tracked, machine.space)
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
            checked = space.boxes
            if accepted:
                width = stepping.advance(machine, ode, space, forms, width, h)
                for state in range(len(notes)):
                    form.set_bounds(
                        checked, 1 + state, stepping.note(notes, state, Note.TUBE.value)
                    )
                if least_margin(machine, system.safe, checked, len(forms), INTERVALS_ONLY) < 0.0:
                    checked = registers
                    copy_rows(registers, forms, len(forms), width)
                    swept = form.new_column(registers, len(forms), width)
                    stepping.sweep(machine, space, forms, registers, swept)
                    form.set_interval(registers, rows.elapsed, span, swept)
                    tallies[Tally.WORK.value] += work_of(system.safe, swept)
                    unsafe = least_margin(machine, system.safe, registers, len(forms), swept) < 0.0
                    first_refinable = max(tallies[Tally.FIRST_LEVEL.value], effort.coarsest)
                    if unsafe and level < min(finest, first_refinable + effort.refinements):
                        accepted, refinements = False, refinements + 1
            if not accepted:
                if level >= finest:
                    return outcome if outcome != Outcome.FINE.value else Outcome.STEP_FAILED.value
                level, guesses = level + 1, 0
                for state in range(len(notes)):
                    form.clear(notes, state, Note.REACH.value, Note.SWING.value)
                continue

            include_margins(machine, system.safe, checked, entry, columns.safe)
            for state in range(len(notes)):
                tube = stepping.note(notes, state, Note.TUBE.value)
                include(entry, columns.tube + state, tube)
                notes[state, Note.WIDEST.value] = max(
                    notes[state, Note.WIDEST.value], tube[1] - tube[0]
                )
                form.copy(forms, 1 + state, space.after, state, width)
                if forms[1 + state, form.LOW] > forms[1 + state, form.HIGH]:
                    return Outcome.EMPTY.value
            for state in range(len(notes)):
                width = form.name_error(forms, 1 + state, width)
            pool.widths[piece] = width
            if tallies[Tally.FIRST_LEVEL.value] < 0:
                tallies[Tally.FIRST_LEVEL.value] = level - refinements
            position += _WHOLE >> level
            aligned = position % (2 * _WHOLE >> level) == 0
            if error < _COARSEN_BELOW and aligned and level > effort.coarsest and refinements == 0:
                level -= 1
            first_level, guesses, refinements, expanded = level, 0, 0, False
        tallies[Tally.LEVELS.value + phase] = level
    return Outcome.FINE.value
