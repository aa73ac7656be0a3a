"""The sigmoid as the target computes it: Kernel statements, with no libm.

In floats, with a = min(|x|, 16) and p a polynomial near exp(a/8), sigmoid(-a) is near 1/(1 + p^8).
In fixed point it is interpolated in a table. The format's `sigmoid_error` bounds the distance from
the true function.
"""

import math
from fractions import Fraction
from functools import cache

from marvel_gen.problem.expressions import Operator
from marvel_gen.program.formats import FloatFormat
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Comparison,
    Constant,
    Format,
    Opcode,
    Operation,
    Statement,
    Value,
    Variable,
)

ARGUMENT = "x"
RESULT = "weight"
_SATURATION = 16.0
# A minimax fit of the sigmoid's error, highest power first. All are positive, so p only rises.
_COEFFICIENTS = (
    "3.60986759e-7",
    "9.53058889e-6",
    "3.27093449e-4",
    "7.81096023e-3",
    "0.125000454",
    "1",
)

# In fixed point, the counts that stand for 1 in the argument and in the result.
ARGUMENT_COUNTS, WHOLE = 2**14, 2**15
_CELL_BITS, _CELLS = 10, 192  # cells of 1/16, up to 12
# sigmoid(-a) where each cell starts, with one bit more than the result has.
TABLE = tuple(round(2 * WHOLE / (1 + math.exp(cell / 16))) for cell in range(_CELLS + 1))


def _apply(opcode: Opcode, *operands: Value) -> Operation:
    return Operation(opcode, operands)


@cache
def sigmoid_routine(numbers: Format) -> tuple[Statement, ...]:
    """Statements that set the variable `RESULT` from the variable `ARGUMENT`."""
    is_float = isinstance(numbers, FloatFormat)
    mirrored = _apply(Opcode.SUBTRACT, Constant(1.0 if is_float else WHOLE), Variable(RESULT))
    is_positive = Comparison(Operator.GREATER, Variable(ARGUMENT), Constant(0.0 if is_float else 0))
    lower_half = _by_polynomial(numbers) if is_float else _by_table()
    return (*lower_half, Branch(is_positive, (Assign(RESULT, mirrored),), ()))


def _by_table() -> tuple[Statement, ...]:
    x, size, cell, part = map(Variable, (ARGUMENT, "size", "cell", "part"))
    left, right = Variable("left"), Variable("right")
    span = 2**_CELL_BITS
    blend = _apply(
        Opcode.ADD,
        _apply(Opcode.MULTIPLY, left, _apply(Opcode.SUBTRACT, Constant(span), part)),
        _apply(Opcode.MULTIPLY, right, part),
    )
    rounded = _apply(Opcode.ADD, blend, Constant(span))
    return (
        Assign(size.name, _apply(Opcode.MIN, _apply(Opcode.ABS, x), Constant(_CELLS * span - 1))),
        Assign(cell.name, _apply(Opcode.SHIFT, size, Constant(_CELL_BITS))),
        Assign(part.name, _apply(Opcode.LOW_BITS, size, Constant(span - 1))),
        Assign(left.name, _apply(Opcode.ENTRY, cell)),
        Assign(right.name, _apply(Opcode.ENTRY, _apply(Opcode.ADD, cell, Constant(1)))),
        Assign(RESULT, _apply(Opcode.SHIFT, rounded, Constant(_CELL_BITS + 1))),
    )


def _by_polynomial(numbers: Format) -> tuple[Statement, ...]:
    x, size, growth = map(Variable, (ARGUMENT, "size", "growth"))
    one = Constant(1.0)
    highest, *lower = (Constant(numbers.nearest(Fraction(text))) for text in _COEFFICIENTS)
    horner = [
        Assign(growth.name, _apply(Opcode.ADD, _apply(Opcode.MULTIPLY, so_far, size), coefficient))
        for so_far, coefficient in zip([highest] + [growth] * 4, lower, strict=True)
    ]
    return (
        Assign(size.name, _apply(Opcode.MIN, _apply(Opcode.ABS, x), Constant(_SATURATION))),
        *horner,
        *[Assign(growth.name, _apply(Opcode.MULTIPLY, growth, growth))] * 3,
        Assign(RESULT, _apply(Opcode.DIVIDE, one, _apply(Opcode.ADD, one, growth))),
    )
