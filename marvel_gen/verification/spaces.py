"""The tables behind a polynomial's arithmetic."""

from functools import cache
from itertools import combinations_with_replacement, product
from math import comb

import numpy as np

from marvel_gen.dynamics.tape import Floats, Integers
from marvel_gen.verification.sets.forms import FIRST_TERM, Space

MAX_VARIABLES = 12
_MAX_DEGREE = 5
_CHEAP_MONOMIALS = 35  # up to so many cost little more than the interpreter's own overhead


def degree_for(variables: int) -> int:
    degrees = range(3, _MAX_DEGREE + 1)
    return max((d for d in degrees if comb(variables + d, d) <= _CHEAP_MONOMIALS), default=2)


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
def with_crossings(variables: int, degree: int, crossed: int, symbols: int) -> Integers:
    """The products of a space whose symbols are followed by each one's product with a variable."""
    space = polynomial_space(variables, degree)
    products = space.products.tolist()
    for variable, symbol in product(range(crossed), range(symbols)):
        factors = FIRST_TERM + variable, space.first_symbol + symbol
        column = space.first_symbol + (1 + variable) * symbols + symbol
        products += [(*factors, column), (*reversed(factors), column)]
    return np.array(products, dtype=np.int64).reshape(-1, 3)


@cache
def variable_weights(variables: int, degree: int) -> Floats:
    """Turns the columns' influence into the variables'. Splitting helps most against curvature."""
    monomials = _monomials(variables, degree)
    weights = np.zeros((variables, FIRST_TERM + len(monomials)))
    for column, monomial in enumerate(monomials, FIRST_TERM):
        for variable in monomial:
            weights[variable, column] += 1.0 if len(monomial) > 1 else 0.002
    return weights
