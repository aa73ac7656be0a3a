"""Forms: a polynomial in a few variables, plus a linear part in many symbols, plus an error.

A form is one row of a matrix. For each run that a set of forms covers, there is one choice of all
the variables and symbols in [-1, 1] at which every form is within its ERROR of the run's value.
That value also lies from LOW to HIGH, which is often tighter, and may be exact or unbounded.
A LOW above its HIGH shows that no run is covered at all.

An operation writes coefficients and returns an error; `settle` then completes the row.
"""

from typing import NamedTuple

from marvel_gen.dynamics.jit import compiled, compiled_sum
from marvel_gen.dynamics.tape import Floats, Integers
from marvel_gen.verification.sets.intervals import (
    INFINITY,
    Interval,
    meet,
    middle_and_radius,
)

LOW, HIGH, ERROR, RADIUS, CENTRE, FIRST_TERM = range(6)  # RADIUS bounds the terms' absolute sum
MAX_COLUMNS = 1 << 13
# A sum of n products, in any order, errs by less than n*2^-53 of their absolute sum.
ROUNDING = 2.0**-41  # for one coefficient: a product from each row, of under MAX_COLUMNS/2
GROWTH = 1.0 + 2.0**-38  # for a sum of magnitudes over all columns
UNDERFLOW = 1e-150  # far above what underflow can lose, and its square is still normal
EVERYTHING = (-INFINITY, INFINITY)
_WORTH_A_SYMBOL = 2.0**-15


class Space(NamedTuple):
    """The polynomial's monomials take the columns from FIRST_TERM, the linear ones first."""

    products: Integers  # rows of columns (i, j, k): monomial i times monomial j is monomial k
    squares: Integers  # the columns of monomials that are never negative
    variables: int
    first_symbol: int


@compiled
def bounds(forms: Floats, row: int) -> Interval:
    return forms[row, LOW], forms[row, HIGH]


@compiled
def set_bounds(forms: Floats, row: int, value: Interval) -> None:
    forms[row, LOW], forms[row, HIGH] = value


@compiled_sum
def absolute_sum(forms: Floats, row: int, start: int, stop: int) -> float:
    total = 0.0
    for column in range(max(start, 0), stop):
        total += abs(forms[row, column])
    return total


@compiled_sum
def inner_product(forms: Floats, a: int, b: int, start: int, stop: int) -> float:
    total = 0.0
    for column in range(max(start, 0), stop):
        total += forms[a, column] * forms[b, column]
    return total


@compiled
def clear(forms: Floats, row: int, start: int, stop: int) -> None:
    for column in range(max(start, 0), stop):
        forms[row, column] = 0.0


@compiled
def copy(target: Floats, to: int, source: Floats, row: int, width: int) -> None:
    for column in range(width):
        target[to, column] = source[row, column]


@compiled
def set_interval(forms: Floats, row: int, value: Interval, width: int) -> None:
    """A form that depends on nothing."""
    clear(forms, row, RADIUS, width)
    set_bounds(forms, row, value)
    forms[row, CENTRE], forms[row, ERROR] = middle_and_radius(value)


@compiled
def size(forms: Floats, row: int) -> float:
    return float(abs(forms[row, CENTRE]) + forms[row, RADIUS])


@compiled
def rounded_error(forms: Floats, row: int) -> float:
    """The error that a row brings into a weighted sum, for each unit of its weight."""
    return float(forms[row, ERROR] + ROUNDING * size(forms, row))


@compiled
def add_multiple(forms: Floats, to: int, k: float, row: int, width: int) -> None:
    for column in range(CENTRE, width):
        forms[to, column] += k * forms[row, column]


@compiled
def settle(
    forms: Floats, row: int, error: float, known: Interval, width: int, squares: Integers
) -> None:
    """Complete a row, given its error and bounds that are known to hold."""
    error = error * GROWTH + UNDERFLOW
    radius = absolute_sum(forms, row, FIRST_TERM, width) * GROWTH
    centre = forms[row, CENTRE]
    rise = fall = radius + error + ROUNDING * (abs(centre) + radius + error)
    # A NaN or an overflow anywhere in the form ends here too.
    if not (2.0 * error < known[1] - known[0] and rise < INFINITY):
        set_interval(forms, row, known, width)
        return
    for index in range(len(squares)):
        coefficient = forms[row, squares[index]]
        rise += min(coefficient, 0.0)
        fall -= max(coefficient, 0.0)
    forms[row, ERROR], forms[row, RADIUS] = error, radius
    set_bounds(forms, row, meet(known, (centre - fall, centre + rise)))


@compiled
def combine(forms: Floats, to: int, ka: float, a: int, kb: float, b: int, width: int) -> float:
    """ka*a + kb*b."""
    error = abs(ka) * rounded_error(forms, a) + abs(kb) * rounded_error(forms, b)
    for column in range(CENTRE, width):
        forms[to, column] = ka * forms[a, column] + kb * forms[b, column]
    return error


@compiled
def shift(forms: Floats, row: int, offset: Interval) -> float:
    """Add an unknown number from the interval to a row that is not yet settled."""
    middle, radius = middle_and_radius(offset)
    forms[row, CENTRE] += middle
    return float(radius + ROUNDING * abs(forms[row, CENTRE]))


@compiled
def product(forms: Floats, to: int, a: int, b: int, width: int, space: Space) -> float:
    """a*b, into a third row. Products of terms that the space has no column for go to the error."""
    centre_a, centre_b = forms[a, CENTRE], forms[b, CENTRE]
    for column in range(FIRST_TERM, width):
        forms[to, column] = centre_a * forms[b, column] + centre_b * forms[a, column]
    forms[to, CENTRE] = centre_a * centre_b
    dropped = forms[a, RADIUS] * forms[b, RADIUS] * GROWTH
    products = space.products
    for index in range(len(products) if dropped > 0.0 else 0):
        term = forms[a, products[index, 0]] * forms[b, products[index, 1]]
        forms[to, products[index, 2]] += term
        dropped -= abs(term)
    if a == b:
        # The symbols' part times itself lies from 0 to its bound, not on both sides of 0.
        half = 0.5 * absolute_sum(forms, a, space.first_symbol, width) ** 2 / (GROWTH * GROWTH)
        forms[to, CENTRE] += half
        dropped -= half
    size_a, size_b = size(forms, a), size(forms, b)
    carried = forms[a, ERROR] * (size_b + forms[b, ERROR]) + forms[b, ERROR] * size_a
    return float(dropped + carried + ROUNDING * size_a * size_b)


@compiled
def new_column(forms: Floats, rows: int, width: int) -> int:
    """Add a symbol on which no row depends yet. Returns the new width."""
    for row in range(rows):
        forms[row, width] = 0.0
    return width + 1


@compiled
def move_error(forms: Floats, row: int, column: int) -> None:
    """Let an unused symbol stand for the row's error."""
    if forms[row, ERROR] < INFINITY:
        forms[row, column] = forms[row, ERROR]
        forms[row, RADIUS] = (forms[row, RADIUS] + forms[row, ERROR]) * GROWTH
        forms[row, ERROR] = 0.0


@compiled
def name_error(forms: Floats, row: int, width: int) -> int:
    """Give an error that matters a symbol, so that feedback can shrink it. Returns the width."""
    error = forms[row, ERROR]
    if error > _WORTH_A_SYMBOL * forms[row, RADIUS] + 1e6 * UNDERFLOW and width < forms.shape[1]:
        width = new_column(forms, len(forms), width)
        move_error(forms, row, width - 1)
    return width
