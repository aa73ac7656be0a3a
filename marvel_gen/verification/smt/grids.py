"""Which values are always whole multiples of some number: counters, modes, quantised readings."""

import math
from collections.abc import Mapping
from fractions import Fraction

from marvel_gen.program.formats import Rounding
from marvel_gen.verification.smt.graph import Affine, Carried, Choice, Graph, Rounded

Grid = Fraction | None  # 0: the value is always 0; None: any real
_FINEST = 1000  # a row whose grid has a larger denominator counts as any real
_FRACTION_BITS = 6  # a finer grid would leave too small a range in which rounding is exact


def common(*grids: Grid) -> Grid:
    known = [grid for grid in grids if grid is not None]
    if len(known) < len(grids):
        return None
    return Fraction(
        math.gcd(*(g.numerator for g in known)), math.lcm(*(g.denominator for g in known))
    )


def grid_of(form: Affine, grids: Mapping[int, Grid]) -> Grid:
    scaled = (None if (g := grids[node]) is None else g * weight for node, weight in form.terms)
    return common(form.offset, *scaled)


def exact_up_to(grid: Grid, rounding: Rounding) -> Fraction | None:
    """Up to this size, a multiple of `grid` has so few bits that rounding leaves it alone."""
    if grid is None or not rounding.exact_bits or 2**_FRACTION_BITS % grid.denominator:
        return None
    return min(Fraction(2**rounding.exact_bits, grid.denominator), Fraction(rounding.largest))


def rounded_on_grid(exact: Affine, grids: Mapping[int, Grid]) -> Affine | None:
    """The integer nearest to a form whose terms add up to an integer, unless there is a tie."""
    grid = grid_of(Affine(exact.terms), grids)
    if grid is None or grid.denominator != 1 or exact.offset.denominator == 2:
        return None
    return Affine(exact.terms, Fraction(round(exact.offset)))


def node_grids(graph: Graph, rows: Mapping[int, Grid]) -> dict[int, Grid]:
    """These hold as long as no rounding goes past `exact_up_to`, which is left to be proved."""
    grids: dict[int, Grid] = {}
    for index, node in enumerate(graph.nodes):
        match node:
            case Carried(row):
                grids[index] = rows[row]
            case Choice(_, then, otherwise):
                grids[index] = common(grid_of(then, grids), grid_of(otherwise, grids))
            case Rounded(exact, None):
                known = rounded_on_grid(exact, grids)
                grids[index] = grid_of(known, grids) if known else Fraction(1)
            case Rounded(exact, Rounding() as rounding):
                grid = grid_of(exact, grids)
                grids[index] = grid if exact_up_to(grid, rounding) else None
            case _:
                grids[index] = None
    return grids


def lasting_grids(
    graph: Graph, first: Mapping[int, Affine], following: Mapping[int, Affine]
) -> dict[int, Grid]:
    """The grid of each node, given rows whose grids hold at the start and after every period."""
    grids = node_grids(graph, dict.fromkeys(first))
    rows = {row: grid_of(form, grids) for row, form in first.items()}
    while True:
        grids = node_grids(graph, rows)
        finer = {row: common(grid, grid_of(following[row], grids)) for row, grid in rows.items()}
        finer = {row: None if g and g.denominator > _FINEST else g for row, g in finer.items()}
        if finer == rows:
            return grids
        rows = finer
