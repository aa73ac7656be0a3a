"""What jit.py changes in numba gives the results that Python gives."""

from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.jit import compiled, entry_point


class Inner(NamedTuple):
    flag: bool
    table: np.ndarray
    count: int
    scale: float


class Outer(NamedTuple):
    results: np.ndarray
    first: Inner
    second: Inner


@compiled
def _weigh(inner, row):
    return inner.table[row, inner.count] * inner.scale * (-1 if inner.flag else 1)


@compiled
def _weigh_twice(inner, row):
    return 2 * _weigh(inner, row)


@entry_point
def _fill(outer):
    for row in range(len(outer.results)):
        chosen = outer.first if row % 2 else outer.second
        outer.results[row] = _weigh(chosen, row) + _weigh_twice(outer.first, row)


def test_nested_tuples_are_read_anew_in_each_call():
    tables = np.random.default_rng(0).normal(size=(2, 2, 4, 3))
    for count, (one, other) in enumerate(tables):
        first, second = Inner(bool(count), one, count, 0.5), Inner(not count, other, 2, 3.0)
        _fill(Outer(results := np.zeros(4), first, second))
        weigh = _weigh.py_func
        expected = [weigh((second, first)[r % 2], r) + 2 * weigh(first, r) for r in range(4)]
        assert results.tolist() == expected
