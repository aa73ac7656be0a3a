"""A proof of the sigmoid's error bound, by interval arithmetic on the routine itself.

Each operation may err by the format's `Rounding`, or not at all. So the bound holds if any
multiply is fused with its add (no error), and if any result or operand is flushed to zero (the
absolute term). The cells cover every finite argument, and the true sigmoid rises across each.
"""

import numpy as np
import pytest
from scipy.special import expit, logit

from marvel_gen.problem.expressions import Operator
from marvel_gen.program import sigmoid
from marvel_gen.program.formats import FLOAT32, FLOAT64, MICROPYTHON_FLOAT
from marvel_gen.program.kernel import Assign, Comparison, Constant, Opcode, Variable

SLOP = 1e-14  # relative: more than this test's own doubles, or `expit`, can be off by
CELLS = 1_500_000  # for each sign, of equal height


def enclose(value, variables, rounding):
    if isinstance(value, Constant):
        return value.value, value.value
    if isinstance(value, Variable):
        return variables[value.name]
    (a, b), *rest = (enclose(operand, variables, rounding) for operand in value.operands)
    if value.opcode is Opcode.ABS:  # no cell spans zero
        return np.minimum(abs(a), abs(b)), np.maximum(abs(a), abs(b))
    ((c, d),) = rest
    assert np.min(a) >= 0 and np.min(c) >= 0
    if value.opcode is Opcode.MIN:
        return np.minimum(a, c), np.minimum(b, d)
    low, high = {
        Opcode.ADD: lambda: (a + c, b + d),
        Opcode.SUBTRACT: lambda: (a - d, b - c),
        Opcode.MULTIPLY: lambda: (a * c, b * d),
        Opcode.DIVIDE: lambda: (a / d, b / c),
    }[value.opcode]()
    assert np.min(low) >= 0 and np.max(high) < rounding.largest
    relative = rounding.relative + SLOP
    low = np.maximum(low * (1 - relative) - rounding.absolute, 0)  # rounding keeps the sign
    return low, high * (1 + relative) + rounding.absolute


def worst_error(numbers, edges, positive):
    low, high = (edges[:-1], edges[1:]) if positive else (-edges[1:], -edges[:-1])
    *straight, mirror = sigmoid.sigmoid_routine(numbers)
    assert mirror.condition == Comparison(Operator.GREATER, Variable("x"), Constant(0.0))
    variables = {sigmoid.ARGUMENT: (low, high)}
    for statement in (*straight, *(mirror.then if positive else mirror.otherwise)):
        assert isinstance(statement, Assign)
        variables[statement.name] = enclose(statement.value, variables, numbers.rounding)
    least, most = variables[sigmoid.RESULT]
    return max(np.max(most - expit(low)), np.max(expit(high) - least)) + SLOP


@pytest.mark.parametrize(
    "numbers", [FLOAT32, FLOAT64, MICROPYTHON_FLOAT], ids=lambda numbers: numbers.name
)
@pytest.mark.parametrize("positive", [True, False])
def test_the_error_bound_holds_for_every_finite_argument(numbers, positive):
    edges = np.append(logit(np.linspace(0.5, 1, CELLS, endpoint=False)), numbers.rounding.largest)
    assert edges[0] == 0
    chunks = (edges[start : start + 20_001] for start in range(0, CELLS, 20_000))
    assert max(worst_error(numbers, chunk, positive) for chunk in chunks) <= numbers.sigmoid_error
