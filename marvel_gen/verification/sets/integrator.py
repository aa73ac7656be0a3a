"""Carries a piece through one period of an ODE, choosing steps and watching `safe`."""

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets import intervals, stepping
from marvel_gen.verification.sets.intervals import INFINITY, Interval
from marvel_gen.verification.sets.layout import Effort, Ode, Pool, StepSpace, System, Tally
from marvel_gen.verification.sets.machine import INTERVALS_ONLY, Machine, Outcome
from marvel_gen.verification.sets.notes import Note, note
from marvel_gen.verification.sets.pieces import copy_rows, make_room, work_of
from marvel_gen.verification.sets.record import Columns, include, include_margins, least_margin

FINEST = 18  # a phase has at most 2^FINEST steps
_WHOLE = 1 << FINEST
_FINE = Outcome.FINE.value
_GUESSES = 3  # at one step length
_HALVINGS_FOR_ACCURACY = 3  # in one step: from rest, no step is accurate relative to its own box
_COARSEN_BELOW = 1.0 / 48.0  # of the tolerance: doubling a step multiplies its error by 32


@compiled
def _time(phases: Floats, phase: int, position: int) -> Interval:
    start, length = note(phases, phase, 0), note(phases, phase, 2)
    return intervals.add(start, intervals.scale(length, position / _WHOLE))


@compiled
def _tube_is_safe(
    machine: Machine, system: System, pool: Pool, space: StepSpace, piece: Floats, width: int
) -> bool:
    """Leaves the margins in the registers. Only a spec that relates rows needs more than a box."""
    safe, elapsed, registers = system.safe, system.rows.elapsed, pool.registers
    span = form.bounds(space.boxes, elapsed)
    if system.safe_relates:
        copy_rows(registers, piece, len(piece), width)
        width = form.new_column(registers, len(piece), width)
        stepping.sweep(machine, space, piece, registers, width)
        form.set_interval(registers, elapsed, span, width)
    else:
        width = INTERVALS_ONLY
        stepping.load_bounds(registers, piece, elapsed, span)
        for state in range(len(space.notes)):
            form.set_bounds(registers, 1 + state, note(space.notes, state, Note.TUBE.value))
    pool.tallies[Tally.WORK.value] += work_of(safe, width)
    return least_margin(machine, safe, registers, len(piece), width) >= 0.0


@compiled
def _move_on(space: StepSpace, piece: Floats, width: int, entry: Floats, column: int) -> int:
    """Log the tube and take the states to the step's end. Returns the width, or 0 if empty."""
    notes = space.notes
    for state in range(len(notes)):
        low, high = note(notes, state, Note.TUBE.value)
        include(entry, column + state, (low, high))
        notes[state, Note.WIDEST.value] = max(notes[state, Note.WIDEST.value], high - low)
        form.copy(piece, 1 + state, space.after, state, width)
        if piece[1 + state, form.LOW] > piece[1 + state, form.HIGH]:
            return 0
    for state in range(len(notes)):
        width = form.name_error(piece, 1 + state, width)
    return width


@compiled
def _enclose(
    machine: Machine,
    system: System,
    effort: Effort,
    pool: Pool,
    space: StepSpace,
    piece: int,
    span: Interval,
    h: float,
    expanded: bool,
) -> tuple[int, float]:
    """Guess tubes for a step until one holds. Returns the outcome, and `validate`'s error."""
    ode, forms, width = system.ode, pool.pieces[piece], pool.widths[piece]
    outcome, error = _FINE, INFINITY
    for guess in range(_GUESSES):
        stepping.load_bounds(space.boxes, forms, system.rows.elapsed, span)
        if ode.kinks.outputs > 0 or not (expanded or guess > 0):
            outcome = stepping.expand(machine, ode, space, forms, width, h)
            pool.tallies[Tally.WORK.value] += work_of(ode.coefficients, 2 * space.local.shape[1])
        if outcome == _FINE:
            error = stepping.validate(machine, ode, space, forms, h, effort.tolerance)
            pool.tallies[Tally.WORK.value] += (
                work_of(ode.remainder, 0) + width * len(space.notes) ** 2
            )
        if error < INFINITY or _is_final(outcome, ode):
            break
    return outcome, error


@compiled
def _is_final(outcome: int, ode: Ode) -> bool:
    """Only with kinks may a failure come from the guess, and go away with a shorter step."""
    return outcome == Outcome.EMPTY.value or (outcome != _FINE and ode.kinks.outputs == 0)


@compiled
def _try_lengths(
    machine: Machine,
    system: System,
    effort: Effort,
    pool: Pool,
    space: StepSpace,
    piece: int,
    phase: int,
    position: int,
    longest: int,
) -> tuple[int, int, int, bool]:
    """Halve a step from level `longest` until it is valid and, within limits, accurate and safe.

    Returns the outcome, the level, the width of `space.after`, and whether twice as long may do.
    """
    ode, forms, first = system.ode, pool.pieces[piece], pool.tallies[Tally.FIRST_LEVEL.value]
    finest = min(FINEST, first + effort.headroom) if first >= 0 else FINEST
    for_accuracy = min(finest, longest + _HALVINGS_FOR_ACCURACY)
    for_safety = min(finest, max(first, effort.coarsest) + effort.refinements)
    outcome, refinements, start = _FINE, 0, _time(ode.phases, phase, position)[0]
    for level in range(longest, max(finest, longest) + 1):
        span = start, _time(ode.phases, phase, position + (_WHOLE >> level))[1]
        h = ode.phases[phase, 3] / (1 << level)
        outcome, error = _enclose(
            machine, system, effort, pool, space, piece, span, h, level > longest
        )
        if _is_final(outcome, ode):
            break
        if error < INFINITY and (error <= 1.0 or level >= for_accuracy):
            width = stepping.advance(machine, ode, space, forms, pool.widths[piece], h)
            if _tube_is_safe(machine, system, pool, space, forms, width) or level >= for_safety:
                pool.tallies[Tally.FIRST_LEVEL.value] = first if first >= 0 else level - refinements
                return _FINE, level, width, error < _COARSEN_BELOW and refinements == 0
            refinements += 1
        for state in range(len(space.notes)):
            form.clear(space.notes, state, Note.REACH.value, Note.SWING.value)
    return (Outcome.STEP_FAILED.value if outcome == _FINE else outcome), longest, 0, False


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
    """Log the tubes and their margins in `entry`. A step is its phase's length over 2^level."""
    phases, rows, forms = system.ode.phases, system.rows, pool.pieces[piece]
    for phase in range(len(phases)):
        position, level = 0, max(pool.tallies[Tally.LEVELS.value + phase], effort.coarsest)
        while position < _WHOLE:
            make_room(pool, piece, machine.space)
            width = pool.widths[piece]
            form.set_interval(forms, rows.pending, note(phases, phase, 4), width)
            form.set_interval(forms, rows.elapsed, _time(phases, phase, position), width)
            outcome, level, width, was_easy = _try_lengths(
                machine, system, effort, pool, space, piece, phase, position, level
            )
            if outcome != _FINE:
                return outcome
            include_margins(machine, system.safe, pool.registers, entry, columns.safe)
            pool.widths[piece] = _move_on(space, forms, width, entry, columns.tube)
            if pool.widths[piece] == 0:
                return Outcome.EMPTY.value
            position += _WHOLE >> level
            if was_easy and level > effort.coarsest and position % (2 * _WHOLE >> level) == 0:
                level -= 1
        pool.tallies[Tally.LEVELS.value + phase] = level
    return _FINE
