"""The sigmoid as the target computes it: Kernel statements, with no libm.

With a = min(|x|, 16) and p a polynomial near exp(a/8), sigmoid(-a) is near 1/(1 + p^8). The
format's `sigmoid_error` bounds the distance from the true function.
"""

from fractions import Fraction
from functools import cache

from marvel_gen.problem.expressions import Operator
from marvel_gen.program.formats import FloatFormat
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Comparison,
    Constant,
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


def _apply(opcode: Opcode, *operands: Value) -> Operation:
    return Operation(opcode, operands)


@cache
def sigmoid_routine(numbers: FloatFormat) -> tuple[Statement, ...]:
    """Statements that set the variable `RESULT` from the variable `ARGUMENT`."""
    x, size, growth, weight = map(Variable, (ARGUMENT, "size", "growth", RESULT))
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
        Branch(
            Comparison(Operator.GREATER, x, Constant(0.0)),
            (Assign(RESULT, _apply(Opcode.SUBTRACT, one, weight)),),
            (),
        ),
    )
