"""The tables behind a polynomial's arithmetic."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.sets.forms import FIRST_TERM, Space

MAX_VARIABLES = 12
_MAX_CUBIC_VARIABLES = 4


def degree_for(variables: int) -> int:
    return 3 if variables <= _MAX_CUBIC_VARIABLES else 2


@cache
def _monomials(variables: int, degree: int) -> list[tuple[int, ...]]:
    """Each is the sorted list of its variables, with repeats."""
    by_degree = (combinations_with_replacement(range(variables), d + 1) for d in range(degree))
    return [monomial for monomials in by_degree for monomial in monomials]


@cache
def polynomial_space(variables: int, degree: int) -> Space:
    columns = {m: FIRST_TERM + i for i, m in enumerate(_monomials(variables, degree))}
    products = [
        (columns[a], columns[b], columns[tuple(sorted(a + b))])
        for a in columns
        for b in columns
        if len(a) + len(b) <= degree
    ]
    squares = [column for m, column in columns.items() if m[::2] == m[1::2]]
    return Space(
        np.array(products, dtype=np.int64).reshape(-1, 3),
        np.array(squares, dtype=np.int64),
        variables,
        FIRST_TERM + len(columns),
    )


@cache
def variable_weights(variables: int, degree: int) -> Floats:
    """Turns the columns' influence into the variables'. Splitting helps most against curvature."""
    monomials = _monomials(variables, degree)
    weights = np.zeros((variables, FIRST_TERM + len(monomials)))
    for column, monomial in enumerate(monomials, FIRST_TERM):
        for variable in monomial:
            weights[variable, column] += 1.0 if len(monomial) > 1 else 0.002
    return weights
