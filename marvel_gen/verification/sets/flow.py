"""The closed loop on sets, period after period, in the order that `dynamics.loop` lays down."""

from enum import IntEnum
from typing import NamedTuple

from marvel_gen.dynamics.jit import compiled, entry_point
from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets import merging, pieces, sheared
from marvel_gen.verification.sets.forms import FIRST_TERM, HIGH, LOW, Space
from marvel_gen.verification.sets.integrator import integrate
from marvel_gen.verification.sets.intervals import INFINITY
from marvel_gen.verification.sets.layout import (
    Aim,
    Effort,
    Pool,
    Rows,
    StepSpace,
    System,
    Tally,
)
from marvel_gen.verification.sets.machine import Machine, Outcome, output
from marvel_gen.verification.sets.record import Columns, include, include_margins, least_margin
from marvel_gen.verification.sets.sheared import ShearedBox

START = -1  # as the first period: only map the seeded box onto the initial states
_FINE = Outcome.FINE.value
_UNBOUNDED_FROM = 1e100


class Collecting(IntEnum):
    """Whether runs that jump are collected in a box, and if so whether its shear is yet to fit."""

    NO = 0
    GROW = 1
    FIT = 2


class Orders(NamedTuple):
    aim: int
    periods: int
    ends: bool  # runs end with the last period; or, if collecting, with any
    steps: int  # the spec's
    stop_early: bool  # at the first period that is not proved
    pause_at: int  # return once the tally of work passes this
    collecting: int
    collected: ShearedBox


@compiled
def _observe(pool: Pool, first_row: int, count: int, entry: Floats, column: int) -> None:
    for piece in range(pool.tallies[Tally.PIECES.value]):
        for i in range(count):
            include(entry, column + i, form.bounds(pool.pieces[piece], first_row + i))


@compiled
def _add_jumps(system: System, effort: Effort, pool: Pool, machine: Machine) -> None:
    """Add pieces for the runs in which a parameter jumps in this period.

    There the parameter is anything in its range at every instant, and its timer starts between
    -period and 0. Until it jumps, such a run is also in the piece that it came from.
    """
    jumps, rows, tallies = system.jumps, system.rows, pool.tallies
    for jump in range(len(jumps.rows)):
        parameter, timer = jumps.rows[jump, 0], jumps.rows[jump, 1]
        if 2 * tallies[Tally.PIECES.value] > len(pool.pieces):
            merging.merge(pool, rows, 0, effort.pieces, 0.0, machine)
        old = tallies[Tally.PIECES.value]
        for piece in range(old):
            if pool.pieces[piece, timer, HIGH] >= jumps.earliest[jump]:
                new, width = tallies[Tally.PIECES.value], pool.widths[piece]
                tallies[Tally.PIECES.value] += 1
                pieces.move_piece(pool, new, piece)
                form.set_interval(pool.pieces[new], timer, (-jumps.period, 0.0), width)
                form.set_interval(pool.pieces[new], parameter, (0.0, 0.0), width)
        if tallies[Tally.PIECES.value] > old + 1:
            merging.merge(pool, rows, old, effort.pieces, 1.0, machine)
    # Only an error may vary within a period. Merging would give it a symbol, so this comes last.
    for jump in range(len(jumps.rows)):
        parameter, timer = jumps.rows[jump, 0], jumps.rows[jump, 1]
        for piece in range(tallies[Tally.PIECES.value]):
            if pool.pieces[piece, timer, LOW] <= -jumps.period:
                anything = form.bounds(rows.defaults, parameter)
                form.set_interval(pool.pieces[piece], parameter, anything, pool.widths[piece])


@compiled
def _collect_jumps(machine: Machine, system: System, pool: Pool, orders: Orders) -> None:
    """Move the pieces that have just jumped into the box. `jumps.py` gives the argument."""
    jumps, count, found = system.jumps, pool.tallies[Tally.PIECES.value], False
    for piece in range(count):
        timer = pool.pieces[piece, jumps.rows[0, 1]]
        pool.clusters[piece] = timer[LOW] < 0.5 * jumps.period
        found = found or timer[LOW] < 0.5 * jumps.period
        if timer[LOW] >= jumps.settled[0]:
            form.set_interval(
                pool.pieces[piece], jumps.rows[0, 1], (timer[LOW], INFINITY), pool.widths[piece]
            )
    if found:
        fit = orders.collecting == Collecting.FIT.value and pool.tallies[Tally.COLLECTED.value] == 0
        merging.enclose(pool, system.rows, orders.collected, 0, 1, fit, machine)
        pool.tallies[Tally.COLLECTED.value] += 1
    for piece in range(count - 1, -1, -1):
        if pool.clusters[piece]:
            pieces.drop_piece(pool, piece)


@compiled
def _check_safe(
    machine: Machine, system: System, pool: Pool, piece: int, entry: Floats, column: int
) -> None:
    least_margin(
        machine, system.safe, pool.registers, pool.pieces.shape[1], pieces.load(pool, piece)
    )
    include_margins(machine, system.safe, pool.registers, entry, column)


@compiled
def _close_period(system: System, pool: Pool, space: Space) -> None:
    for piece in range(pool.tallies[Tally.PIECES.value]):
        pieces.make_room(pool, piece, space)
        forms, width = pool.pieces[piece], pool.widths[piece]
        form.set_interval(forms, system.rows.elapsed, (0.0, 0.0), width)
        form.set_interval(forms, system.rows.pending, (0.0, 0.0), width)
        for jump in range(len(system.jumps.rows)):
            width = form.name_error(forms, system.jumps.rows[jump, 0], width)
        pool.widths[piece] = width


@compiled
def _at_sample(
    machine: Machine,
    system: System,
    pool: Pool,
    orders: Orders,
    last: bool,
    entry: Floats,
    columns: Columns,
) -> int:
    """Check the goal, check `safe` for runs that may end here, and drop those that surely do."""
    rows = system.rows
    for piece in range(pool.tallies[Tally.PIECES.value] - 1, -1, -1):
        forms, width = pool.pieces[piece], pool.widths[piece]
        margin = (-INFINITY, -INFINITY)
        if orders.aim > Aim.FINAL.value or (orders.aim == Aim.FINAL.value and last):
            least_margin(machine, system.goal, pool.registers, len(forms), pieces.load(pool, piece))
            margin = form.bounds(pool.registers, output(machine, system.goal, 0))
            if margin[0] == -INFINITY and margin[1] == INFINITY:
                return Outcome.UNDEFINED.value
            if margin[0] > margin[1]:
                pieces.drop_piece(pool, piece)
                continue
            if forms[rows.arrived, LOW] == 1.0:
                margin = max(margin[0], 0.0), max(margin[1], 0.0)
            include(entry, columns.goal, margin)
        waited = 0.0 if margin[0] >= 0.0 else forms[rows.waited, HIGH] + 1.0
        form.set_interval(forms, rows.waited, (0.0, waited), width)
        include(entry, columns.waited, (0.0, waited))
        may_end = orders.aim == Aim.ARRIVE.value and margin[1] >= 0.0
        if last or may_end:
            _check_safe(machine, system, pool, piece, entry, columns.safe)
        for index in range(len(rows.forgotten)):
            form.set_interval(forms, rows.forgotten[index], (0.0, 0.0), width)
        if may_end and margin[0] >= 0.0:
            pieces.drop_piece(pool, piece)
    return _FINE


@compiled
def _weigh_variables(piece: Floats, states: int, period: int, influence: Floats) -> None:
    """Sum each monomial's share of the states' widths, the latest most, to guide splitting."""
    for row in range(1, 1 + states):
        whole = piece[row, form.RADIUS] + piece[row, form.ERROR] + form.UNDERFLOW
        for column in range(FIRST_TERM, len(influence)):
            influence[column] += (1.0 + period) ** 3 * abs(piece[row, column]) / whole


@entry_point
def flow(
    machine: Machine,
    system: System,
    effort: Effort,
    pool: Pool,
    space: StepSpace,
    orders: Orders,
    log: Floats,
    first: int,
    columns: Columns,
    influence: Floats,
) -> tuple[int, int]:
    """Fill the log from period `first`. Returns the outcome, and how many entries are complete."""
    rows, tallies, continuous = system.rows, pool.tallies, len(system.ode.phases) > 0
    if first == START:
        return pieces.run_stage(machine, system.start, pool, False), 0
    for period in range(first, len(log)):
        if tallies[Tally.PIECES.value] == 0 or tallies[Tally.WORK.value] > orders.pause_at:
            return _FINE, period
        entry = log[period]
        for column in range(len(entry)):
            form.set_bounds(entry, column, (INFINITY, -INFINITY))
        _observe(pool, 1, rows.states, entry, columns.tube)

        outcome = pieces.run_stage(machine, system.sense, pool, effort.cuts)
        _observe(pool, rows.first_reading, rows.readings, entry, columns.readings)
        if outcome == _FINE:
            outcome = pieces.run_stage(machine, system.control, pool, effort.cuts)
        if outcome == _FINE and not continuous:
            for piece in range(tallies[Tally.PIECES.value]):
                _check_safe(machine, system, pool, piece, entry, columns.safe)
            outcome = pieces.run_stage(machine, system.update, pool, effort.cuts)
        if outcome != _FINE:
            return outcome, period
        pieces.tighten_states(machine, pool, rows.states)
        _add_jumps(system, effort, pool, machine)
        for piece in range(tallies[Tally.PIECES.value] - 1 if continuous else -1, -1, -1):
            outcome = integrate(machine, system, effort, pool, space, piece, entry, columns)
            if outcome == Outcome.EMPTY.value:
                pieces.drop_piece(pool, piece)
            elif outcome != _FINE:
                return outcome, period
        _close_period(system, pool, machine.space)
        outcome = pieces.run_stage(machine, system.tick, pool, False)
        if outcome == _FINE and effort.cuts and orders.aim > Aim.FINAL.value:
            outcome = pieces.run_stage(machine, system.cut_at_goal, pool, True)
        if outcome != _FINE:
            return outcome, period

        pieces.tighten_states(machine, pool, rows.states)
        _observe(pool, 1, rows.states, entry, 0)
        _observe(pool, 1, rows.states, entry, columns.tube)
        for state in range(rows.states):
            # No piece at all fails here too: runs do not vanish.
            if not -_UNBOUNDED_FROM < entry[state, LOW] <= entry[state, HIGH] < _UNBOUNDED_FROM:
                return Outcome.UNBOUNDED.value, period
        _weigh_variables(pool.pieces[0], rows.states, period, influence)
        last = orders.ends and (period == orders.periods - 1 or orders.collecting > 0)
        outcome = _at_sample(machine, system, pool, orders, last, entry, columns)
        if outcome != _FINE:
            return outcome, period
        if orders.collecting:
            _collect_jumps(machine, system, pool, orders)
        if tallies[Tally.PIECES.value] > effort.pieces:
            merging.merge(pool, rows, 0, (effort.pieces + 1) // 2, 0.0, machine)
        unproved = orders.aim == Aim.RECUR.value and entry[columns.waited, HIGH] >= orders.steps
        for column in range(columns.safe, len(entry)):
            unproved = unproved or not entry[column, LOW] >= 0.0
        if unproved and orders.stop_early:
            return Outcome.SPEC_UNPROVED.value, period + 1
    return _FINE, len(log)


@entry_point
def seed(pool: Pool, rows: Rows, box: ShearedBox, machine: Machine) -> None:
    """Add a piece that holds the box."""
    piece = pool.tallies[Tally.PIECES.value]
    pool.widths[piece] = sheared.rebuild(
        box, rows.sheared, pool.pieces[piece], rows.defaults, machine
    )
    pool.tallies[Tally.PIECES.value] += 1


@entry_point
def enclose(
    pool: Pool, rows: Rows, box: ShearedBox, cluster: int, refit: bool, machine: Machine
) -> None:
    merging.enclose(pool, rows, box, 0, cluster, refit, machine)
