"""The reading ranges in emitted code: gate 1's, with room for another machine's last digits."""

import math
from dataclasses import replace
from fractions import Fraction

from marvel_gen.program.kernel import Format, Kernel

Bounds = tuple[float, float]


def _slack(bounds: Bounds) -> Fraction:
    """A thousandth of the width, and several units in float32's last place."""
    low, high = map(Fraction, bounds)
    return (high - low) / 1000 + max(-low, high) / 10**6


def _widened(bounds: Bounds, numbers: Format) -> Bounds:
    """Out by one to two slacks, to short decimals."""
    if (slack := _slack(bounds)) < 10 * numbers.rounding.absolute:
        return bounds
    grid, largest = Fraction(10) ** math.floor(math.log10(slack)), numbers.rounding.largest
    low = math.floor((Fraction(bounds[0]) - slack) / grid) * grid
    high = math.ceil((Fraction(bounds[1]) + slack) / grid) * grid
    return (
        numbers.nearest(low) if low > -largest else -largest,
        numbers.nearest(high) if high < largest else largest,
    )


def with_ranges(kernel: Kernel, ranges: list[Bounds | None]) -> Kernel:
    inputs = zip(kernel.inputs, ranges, strict=True)
    return replace(kernel, inputs=tuple(replace(given, proved=r) for given, r in inputs))


def with_room(kernel: Kernel) -> Kernel:
    ranges = [given.proved and _widened(given.proved, kernel.format) for given in kernel.inputs]
    return with_ranges(kernel, ranges)


def supports(covered: Bounds | None, claimed: Bounds | None) -> bool:
    """Does the claim hold all that gate 1 covered, and no more than room for rounding besides?"""
    if covered is None or claimed is None:
        return covered == claimed
    room = 3 * float(_slack(covered))
    return 0 <= covered[0] - claimed[0] <= room and 0 <= claimed[1] - covered[1] <= room
