"""Intervals of doubles. A bound moves outward only if it is inexact, so exact values stay exact.

No rounding mode is switched: an error-free transformation tells which way a result was rounded.
"""

import sys
from typing import Any

from numba import float64
from numba.extending import intrinsic

from marvel_gen.dynamics.jit import compiled, inlined

Interval = tuple[float, float]
INFINITY = float("inf")
LARGEST = sys.float_info.max
TINY = 1e-300  # covers underflow, and is a normal number
_ULP = 2.0**-52
_EXACT_PRODUCTS_FROM = 1e-280  # below this the error of a product may itself underflow


@intrinsic  # type: ignore[untyped-decorator]
def _fma(_context: Any, _a: Any, _b: Any, _c: Any) -> Any:
    return float64(float64, float64, float64), lambda _, ir, __, operands: ir.fma(*operands)


@inlined
def below(x: float) -> float:
    """A double under every real that rounds to x: |x|*2^-52 is at least one spacing."""
    x = LARGEST if x > LARGEST else x
    return x - (abs(x) * _ULP + TINY)


@inlined
def sum_down(a: float, b: float) -> float:
    total = a + b
    part = total - a
    error = (a - (total - part)) + (b - part)  # Knuth's two-sum: a + b = total + error exactly
    return total if error >= 0.0 else below(total)


@inlined
def product_down(a: float, b: float) -> float:
    product = a * b
    not_above = (_fma(a, b, -product) >= 0.0) & (abs(product) > _EXACT_PRODUCTS_FROM)
    bound = product if not_above else below(product)
    return 0.0 if (a == 0.0) | (b == 0.0) else bound


@compiled
def add(a: Interval, b: Interval) -> Interval:
    return sum_down(a[0], b[0]), -sum_down(-a[1], -b[1])


@compiled
def subtract(a: Interval, b: Interval) -> Interval:
    return add(a, (-b[1], -b[0]))


@compiled
def scale(a: Interval, k: float) -> Interval:
    low, high = a if k >= 0.0 else (a[1], a[0])
    return product_down(low, k), -product_down(high, -k)


@inlined
def hull(a: Interval, b: Interval) -> Interval:
    return (a[0] if a[0] < b[0] else b[0]), (a[1] if a[1] > b[1] else b[1])


@inlined
def meet(a: Interval, b: Interval) -> Interval:
    """The intersection; low > high if there is none. A NaN bound of b is ignored."""
    return (b[0] if b[0] > a[0] else a[0]), (b[1] if b[1] < a[1] else a[1])


@compiled
def multiply(a: Interval, b: Interval) -> Interval:
    if b[0] == b[1]:
        return scale(a, b[0])
    p, q, r, s = a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]
    low, high = hull(hull((p, p), (q, q)), hull((r, r), (s, s)))
    if abs(low) > _EXACT_PRODUCTS_FROM < abs(high) and abs(p + q + r + s) <= LARGEST:
        return low - abs(low) * _ULP, high + abs(high) * _ULP
    return hull(scale(a, b[0]), scale(a, b[1]))  # slower, but right at 0 and at infinity


@inlined
def magnitude(a: Interval) -> float:
    return -a[0] if -a[0] > a[1] else a[1]


@compiled
def square(a: Interval) -> Interval:
    least = a[0] if a[0] > 0.0 else (-a[1] if a[1] < 0.0 else 0.0)
    most = magnitude(a)
    return meet((0.0, -product_down(most, -most)), (product_down(least, least), INFINITY))


@compiled
def widen(a: Interval, radius: float) -> Interval:
    return add(a, (-radius, radius))


@compiled
def middle_and_radius(a: Interval) -> tuple[float, float]:
    """The interval lies within the radius of the middle. If it is unbounded: 0 and infinity."""
    middle = a[0] if a[0] == a[1] else 0.5 * a[0] + 0.5 * a[1]
    if not abs(middle) <= LARGEST:
        return 0.0, INFINITY
    return middle, magnitude(subtract(a, (middle, middle)))
