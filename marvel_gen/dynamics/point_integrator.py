"""Adaptive integration of one run's ODE: explicit, until the plant shows itself to be stiff.

The explicit pair is Dormand and Prince's 5(4). The stiff method is the linearly implicit Euler
rule, extrapolated (Hairer and Wanner, Solving Ordinary Differential Equations II, IV.2 and IV.9).
"""

import math
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.points import execute
from marvel_gen.dynamics.tape import Floats, Integers, Tape

ESCAPE = 1e30  # a state beyond this has left for infinity
FIRST_STATE = 1  # the states are the rows that follow the constant 1
_STAGES = 7
_NODES = np.array([0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1])
_WEIGHTS = np.array(
    [
        [0, 0, 0, 0, 0, 0],
        [1 / 5, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    ]
)
_ERROR_WEIGHTS = np.array(
    [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40]
)
_ORDER = 5  # of the extrapolation too
# Rows of the scratch array, after one for each stage.
_ORIGIN, _ERROR, _PEAK, _MATRIX = range(_STAGES, _STAGES + 4)
_SMALLEST_PEAK = 1e-6
# Fields of a run's pace.
STEP, ATTEMPTS, _SPANS, _STIFF_SIGNS, PACE_FIELDS = range(5)
_STIFF_AFTER = 8


class Field(NamedTuple):
    """The plant's tape, with one run's constants and registers."""

    code: Integers
    tape: Tape
    elapsed: int
    constants: Floats
    registers: Floats


def new_scratch(runs: int, states: int) -> Floats:
    """Also holds each state's largest size so far, to which errors are relative."""
    scratch = np.zeros((runs, _MATRIX + 2 * states, states))
    scratch[:, _PEAK] = _SMALLEST_PEAK
    return scratch


@compiled
def _slope(field: Field, time: float, scratch: Floats, row: int) -> None:
    field.registers[field.elapsed] = time
    execute(field.code, field.tape, field.constants, field.registers)
    for i in range(field.tape.outputs):
        scratch[row, i] = field.registers[field.code[field.tape.stop + i, 2]]


@compiled
def _explicit_step(field: Field, time: float, step: float, scratch: Floats) -> bool:
    """The slope at the origin is in row 0. True if stability, not accuracy, limits the step."""
    states, apart, slopes_apart = field.tape.outputs, 0.0, 0.0
    for stage in range(1, _STAGES):
        apart = 0.0
        for i in range(states):
            rise = 0.0
            for earlier in range(stage):
                rise += _WEIGHTS[stage, earlier] * scratch[earlier, i]
            value = scratch[_ORIGIN, i] + step * rise
            apart += abs(value - field.registers[FIRST_STATE + i]) / scratch[_PEAK, i]
            field.registers[FIRST_STATE + i] = value
        _slope(field, time + _NODES[stage] * step, scratch, stage)
    for i in range(states):
        error = 0.0
        for stage in range(_STAGES):
            error += _ERROR_WEIGHTS[stage] * scratch[stage, i]
        scratch[_ERROR, i] = step * error
        slopes_apart += abs(scratch[_STAGES - 1, i] - scratch[_STAGES - 2, i]) / scratch[_PEAK, i]
    return step * slopes_apart > 2 * apart


@compiled
def _invert(matrix: Floats, first: int) -> None:
    """Gauss-Jordan in place. A bad pivot only spoils the error estimate, so the step shrinks."""
    size = matrix.shape[1]
    for k in range(size):
        pivot, matrix[first + k, k] = matrix[first + k, k], 1.0
        for j in range(size):
            matrix[first + k, j] /= pivot
        for i in range(size):
            if i != k:
                factor, matrix[first + i, k] = matrix[first + i, k], 0.0
                for j in range(size):
                    matrix[first + i, j] -= factor * matrix[first + k, j]


@compiled
def _implicit_step(field: Field, time: float, step: float, scratch: Floats) -> None:
    """Row n gets the result of n Euler steps; Neville's scheme then removes their errors."""
    states, registers, spare = field.tape.outputs, field.registers, _STAGES - 1
    inverse = _MATRIX + states
    for j in range(states):
        nudge = 1e-8 * scratch[_PEAK, j]
        registers[FIRST_STATE + j] += nudge
        _slope(field, time, scratch, spare)
        registers[FIRST_STATE + j] = scratch[_ORIGIN, j]
        for i in range(states):
            scratch[_MATRIX + i, j] = (scratch[spare, i] - scratch[0, i]) / nudge
    for count in range(1, _ORDER + 1):
        part = step / count
        for i in range(states):
            registers[FIRST_STATE + i] = scratch[_ORIGIN, i]
            for j in range(states):
                scratch[inverse + i, j] = (i == j) - part * scratch[_MATRIX + i, j]
        _invert(scratch, inverse)
        for done in range(count):
            _slope(field, time + (done + 1) * part, scratch, spare)
            for i in range(states):
                for j in range(states):
                    registers[FIRST_STATE + i] += part * scratch[inverse + i, j] * scratch[spare, j]
        for i in range(states):
            scratch[count, i] = registers[FIRST_STATE + i]
            for row in range(count - 1, 0, -1):
                gap = scratch[row + 1, i] - scratch[row, i]
                scratch[row, i] = scratch[row + 1, i] + gap * row / (count - row)
            registers[FIRST_STATE + i] = scratch[1, i]
            scratch[_ERROR, i] = scratch[1, i] - scratch[2, i]


@compiled
def _set_out(registers: Floats, scratch: Floats) -> bool:
    """Keep the states as the step's origin. False if one has escaped, or has no slope."""
    for i in range(scratch.shape[1]):
        scratch[_ORIGIN, i] = registers[FIRST_STATE + i]
        if scratch[0, i] != scratch[0, i]:
            registers[FIRST_STATE + i] = math.nan
        size = abs(registers[FIRST_STATE + i])
        if not size <= ESCAPE:
            return False
        if size > scratch[_PEAK, i]:
            scratch[_PEAK, i] = size
    return True


@compiled
def _relative_error(scratch: Floats, tolerance: float) -> float:
    """At most 1 for a step that may be taken."""
    error = 1e-10
    for i in range(scratch.shape[1]):
        error += abs(scratch[_ERROR, i]) / (tolerance * scratch[_PEAK, i])
    return error


@compiled
def _growth(error: float) -> float:
    """By how much to lengthen a step that had this error. A NaN shortens it most."""
    if error < 2e-4:
        return 5.0
    return float(0.9 * error ** (-1 / _ORDER)) if error < 2e3 else 0.2


@compiled
def integrate(
    field: Field, end: float, tolerance: float, most_attempts: float, pace: Floats, scratch: Floats
) -> bool:
    """Move the states and `elapsed` on to `end`. False if they escape, or the attempts run out."""
    registers, has_slope = field.registers, False
    time = registers[field.elapsed]
    span = end - time
    pace[_SPANS] += 1
    most_attempts += 4 * pace[_SPANS]  # the step that any span takes is not the plant's fault
    while time < end:
        if not has_slope:
            _slope(field, time, scratch, 0)
        if not _set_out(registers, scratch) or pace[ATTEMPTS] > most_attempts:
            return False
        last = pace[STEP] >= end - time
        step = end - time if last else pace[STEP]
        stiff = pace[_STIFF_SIGNS] >= _STIFF_AFTER
        if stiff:
            _implicit_step(field, time, step, scratch)
        elif _explicit_step(field, time, step, scratch) and step < span / 16:
            pace[_STIFF_SIGNS] += 1
        else:
            pace[_STIFF_SIGNS] *= 0.95
        pace[ATTEMPTS] += 4 if stiff else 1
        error = _relative_error(scratch, tolerance)
        if not (last and error <= 0.5):  # a step that was cut short says little about the pace
            pace[STEP] = step * _growth(error)
        if error <= 1:
            time, has_slope = end if last else time + step, not stiff
            for i in range(scratch.shape[1]):
                scratch[0, i] = scratch[_STAGES - 1, i]
        else:
            has_slope = True
            for i in range(scratch.shape[1]):
                registers[FIRST_STATE + i] = scratch[_ORIGIN, i]
    registers[field.elapsed] = end
    return True
