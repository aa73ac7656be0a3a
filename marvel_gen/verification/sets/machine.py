"""Runs a tape on sets: on forms, or on bare intervals, along one path through its branches."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics import tape as tapes
from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import ONE, Floats, Integers, Op, Tape
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets import intervals
from marvel_gen.verification.sets.fences import Fences, add_fence, tighten
from marvel_gen.verification.sets.forms import HIGH, LOW, Space
from marvel_gen.verification.sets.functions import grid_below, image
from marvel_gen.verification.sets.intervals import INFINITY, TINY, Interval
from marvel_gen.verification.sets.nonlinear import (
    apply_function,
    kink_offset,
    kink_slope,
    switch_slope,
)

INTERVALS_ONLY = 0  # as a width


class Outcome(IntEnum):
    FINE = 0
    EMPTY = 1  # no run takes this path
    UNDEFINED = 2  # a division by zero or a domain error is not ruled out
    OVERFLOW = 3  # in the controller's number format
    TOO_MANY_PATHS = 4
    STEP_FAILED = 5  # no integration step could be validated
    UNBOUNDED = 6
    SPEC_UNPROVED = 7


class Machine(NamedTuple):
    code: Integers
    constants: Floats
    space: Space
    fences: Fences
    # The way taken at each fork, 1 where the condition holds. Entry 0 is how many are set.
    path: Integers


@compiled
def next_path(path: Integers) -> bool:
    """Move on to the next path, depth first. After the last, return False with none set."""
    while path[0] > 0 and path[path[0]] == 0:
        path[0] -= 1
    path[path[0]] = 0
    return bool(path[0] > 0)


@compiled
def output(machine: Machine, tape: Tape, index: int) -> int:
    """The register that holds this output."""
    return int(machine.code[tape.stop + index, 2])


@compiled
def _rounded(x: Interval, constants: Floats, slot: int) -> tuple[Interval, float]:
    """Bounds on a rounded value and on its error, from what a `Rounding` promises."""
    relative, absolute = constants[slot, tapes.HIGH], constants[slot + 1, tapes.HIGH]
    bits = int(constants[slot + 3, tapes.LOW])
    error = (relative * intervals.magnitude(x) + absolute) * form.GROWTH
    value = intervals.widen(x, error)
    if bits > 0:
        on_grid = grid_below(x[0], bits, absolute), -grid_below(-x[1], bits, absolute)
        value = intervals.meet(value, on_grid)
    return value, error


@compiled
def _on_intervals(registers: Floats, op: int, a: int, b: int, c: int, table: Floats) -> Interval:
    x = form.bounds(registers, a)
    if op == Op.ADD_SCALED:
        factor = table[c, tapes.LOW], table[c, tapes.HIGH]
        return intervals.add(x, intervals.multiply(form.bounds(registers, b), factor))
    if op == Op.MULTIPLY:
        return intervals.multiply(x, form.bounds(registers, b))
    if op == Op.SCALE:
        return intervals.multiply(x, (table[c, tapes.LOW], table[c, tapes.HIGH]))
    if op == Op.SQUARE:
        return intervals.square(x)
    if op == Op.MOVE or op == Op.FRESH:
        return x
    if Op.RECIPROCAL <= op <= Op.TANH:
        return image(op, x)
    if op == Op.ROUND:
        return _rounded(x, table, c)[0]
    if op == Op.NEAREST:
        low, high = intervals.widen(x, 0.5)
        return np.ceil(low), np.floor(high)
    if op == Op.CHORD_SLOPE:
        return kink_slope(x), kink_slope(x)
    if op == Op.SWITCH_SLOPE:
        return switch_slope(x), switch_slope(x)
    y = form.bounds(registers, b)
    if op == Op.MARGIN:
        return intervals.subtract(y, x)
    if op == Op.MAX or op == Op.EITHER:
        return max(x[0], y[0]), max(x[1], y[1])
    if op == Op.BOTH:
        return min(x[0], y[0]), min(x[1], y[1])
    if op == Op.CHORD_OFFSET:
        return kink_offset(x, y[0])
    if op == Op.PICK:
        low, high = form.bounds(registers, c)
        return x if low >= 0.0 else (y if high < 0.0 else intervals.hull(x, y))
    return np.nan, np.nan


@compiled
def _on_forms(registers: Floats, at: int, value: Interval, width: int, machine: Machine) -> float:
    """Write the result's coefficients and return its error: infinite if only `value` is known."""
    code, table = machine.code, machine.constants
    op, to, a, b, c = code[at, 0], code[at, 1], code[at, 2], code[at, 3], code[at, 4]
    if value[0] == value[1]:
        return INFINITY
    if op == Op.MULTIPLY or op == Op.SQUARE:
        return form.product(registers, to, a, a if op == Op.SQUARE else b, width, machine.space)
    if Op.RECIPROCAL <= op <= Op.TANH:
        return apply_function(registers, to, op, a, value, width, machine.space)
    # The rest are ka*a + kb*b, give or take `extra`.
    ka, kb, extra = 1.0, 0.0, 0.0
    if op == Op.ADD_SCALED or op == Op.SCALE:
        if op == Op.SCALE:
            ka, a, b = 0.0, ONE, a
        kb = table[c, tapes.NEAREST]
        doubt = max(table[c, tapes.HIGH] - kb, kb - table[c, tapes.LOW])
        extra = doubt * intervals.magnitude(form.bounds(registers, b))
    elif op == Op.ROUND:
        extra = _rounded(form.bounds(registers, a), table, c)[1]
    elif op == Op.NEAREST:
        extra = 0.5
    elif op == Op.MARGIN:
        ka, kb = -1.0, 1.0
    elif op == Op.MAX:
        gap = form.bounds(registers, c)
        kb = kink_slope(gap)
        error = form.combine(registers, to, 1.0 - kb, a, kb, b, width)
        return error + form.shift(registers, to, kink_offset(gap, kb))
    elif op == Op.PICK and (registers[c, LOW] >= 0.0 or registers[c, HIGH] < 0.0):
        a, b = (a if registers[c, LOW] >= 0.0 else b), ONE
    elif op != Op.MOVE and op != Op.FRESH:
        return INFINITY
    return form.combine(registers, to, ka, a, kb, b, width) + extra


@compiled
def _fork(registers: Floats, row: int, turn: int, width: int, machine: Machine) -> bool:
    """Keep the runs in which the row is >= 0, or those in which it is not, as the path says."""
    path = machine.path
    if turn > path[0]:
        path[0], path[turn] = turn, 1
    kept = (0.0, registers[row, HIGH]) if path[turn] else (registers[row, LOW], 0.0)
    add_fence(registers, machine.fences, row, kept, width)
    form.set_bounds(registers, row, kept)
    return bool(path[turn])


@compiled
def _order(registers: Floats, smaller: int, larger: int) -> None:
    registers[smaller, HIGH] = min(registers[smaller, HIGH], registers[larger, HIGH])
    registers[larger, LOW] = max(registers[larger, LOW], registers[smaller, LOW])


@compiled
def run(
    machine: Machine, tape: Tape, registers: Floats, rows: int, width: int, cut_kinks: bool
) -> tuple[int, int]:
    """Run the tape along `machine.path`, extending it. Returns the outcome and the new width.

    The registers need room for the tape's FRESH symbols. With INTERVALS_ONLY it must not branch.
    With `cut_kinks`, an undecided MAX is a fork too.
    """
    code, first_fresh, squares = machine.code, width, machine.space.squares
    if width != INTERVALS_ONLY:
        width += tape.symbols
        for row in range(rows if tape.symbols else 0):
            form.clear(registers, row, first_fresh, width)
    forks, at = 0, tape.start
    while at < tape.stop:
        op, to, a, b, c = code[at, 0], code[at, 1], code[at, 2], code[at, 3], code[at, 4]
        if op == Op.BRANCH or (op == Op.MAX and cut_kinks):
            if op == Op.MAX and registers[c, LOW] < 0.0 < registers[c, HIGH]:
                tighten(registers, c, machine.fences, width, squares)
            high = registers[c, HIGH]
            if registers[c, LOW] < 0.0 and (high > 0.0 or (high == 0.0 and op == Op.BRANCH)):
                forks += 1
                if forks >= len(machine.path):
                    return Outcome.TOO_MANY_PATHS.value, width
                if _fork(registers, c, forks, width, machine):
                    _order(registers, a, b)
                else:
                    _order(registers, b, a)
                    if op == Op.BRANCH:  # only its sign is used from here on
                        form.set_interval(registers, c, (-INFINITY, -TINY), width)
        if op == Op.JUMP or op == Op.BRANCH:
            at = at + 1 if op == Op.BRANCH and registers[c, LOW] >= 0.0 else to
            continue
        value = _on_intervals(registers, op, a, b, c, machine.constants)
        if value[0] != value[0] or value[1] != value[1]:
            return Outcome.UNDEFINED.value, width
        if op == Op.ROUND:
            largest = machine.constants[c + 2, tapes.LOW]
            if not intervals.magnitude(form.bounds(registers, a)) <= largest:
                return Outcome.OVERFLOW.value, width
        if width == INTERVALS_ONLY:
            form.set_bounds(registers, to, value)
        else:
            error = _on_forms(registers, at, value, width, machine)
            form.settle(registers, to, error, value, width, squares)
            if op == Op.MARGIN and registers[to, LOW] < 0.0 <= registers[to, HIGH]:
                tighten(registers, to, machine.fences, width, squares)
            if op == Op.FRESH:
                form.move_error(registers, to, first_fresh + c)
        if registers[to, LOW] > registers[to, HIGH]:
            return Outcome.EMPTY.value, width
        if op == Op.MARGIN and c == 1:  # a strict comparison, which a margin of 0 fails
            for end in (LOW, HIGH):
                registers[to, end] = registers[to, end] if registers[to, end] != 0.0 else -TINY
        at += 1
    return Outcome.FINE.value, width
