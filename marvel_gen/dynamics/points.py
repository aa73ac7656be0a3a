"""Tapes run on points, in doubles. A Kernel's tape gives the Kernel's very bits."""

import math
import sys

import numpy as np

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats, Integers, Op, Tape

_SMALLEST = sys.float_info.min
_LARGEST_SINGLE = float(np.finfo(np.float32).max)
_LARGEST = 2  # where `largest` stands among the fields of a `Rounding`


@compiled
def _elementary(op: int, a: float) -> float:
    """NaN outside the function's domain."""
    if op == Op.SIN:
        return math.sin(a)
    if op == Op.COS:
        return math.cos(a)
    if op == Op.RECIPROCAL:
        return 1 / a if a != 0 else math.nan
    if op == Op.SQRT:
        return math.sqrt(a)
    if op == Op.EXP:
        return math.exp(a)
    if op == Op.LOG:
        return math.log(a) if a > 0 else math.nan
    if op == Op.TAN:
        return math.tan(a)
    if op == Op.ATAN:
        return math.atan(a)
    if op == Op.TANH:
        return math.tanh(a)
    return float(np.rint(a)) if op == Op.NEAREST else math.nan


@compiled
def execute(code: Integers, tape: Tape, constants: Floats, registers: Floats) -> bool:
    """Run a tape and store its outputs. False if a branch met a NaN."""
    # Unsigned indices spare the test for a negative one, which would double the time.
    place, stop = np.uint64(tape.start), np.uint64(tape.stop)
    while place < stop:
        op, result = code[place, 0], np.uint64(code[place, 1])
        a, b = registers[np.uint64(code[place, 2])], registers[np.uint64(code[place, 3])]
        c = np.uint64(code[place, 4])
        place += np.uint64(1)
        if op == Op.ADD_SCALED:
            a += constants[c] * b
        elif op == Op.SCALE:
            a *= constants[c]
        elif op == Op.MULTIPLY:
            a *= b
        elif op == Op.SQUARE:
            a *= a
        elif op == Op.ROUND:
            if constants[c + np.uint64(_LARGEST)] <= _LARGEST_SINGLE:
                a = np.float64(np.float32(a))
        elif op == Op.MAX:
            a = b if b > a else a
        elif op == Op.MARGIN:
            a = -_SMALLEST if c and a == b else b - a
        elif op == Op.BOTH:
            a = b if b < a or b != b else a
        elif op == Op.EITHER:
            a = b if b > a or b != b else a
        elif op == Op.PICK:
            a = a if registers[c] >= 0 else b if registers[c] < 0 else math.nan
        elif op == Op.DIVIDE:
            a /= b
        elif op == Op.BRANCH:
            if a > b:
                place = result
            elif not a <= b:
                return False
            continue
        elif op == Op.JUMP:
            place = result
            continue
        elif op != Op.MOVE and op != Op.FRESH:
            a = _elementary(op, a)
        registers[result] = a
    for store in range(tape.stop, tape.stop + tape.outputs):
        if code[store, 1] >= 0:
            registers[code[store, 1]] = registers[code[store, 2]]
    return True
