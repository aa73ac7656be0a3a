"""A comparison of a reading with a constant, in the one form `reading <= limit`."""

import math
from typing import NamedTuple

import numpy as np

from marvel_gen.program.counts import FIXED
from marvel_gen.program.kernel import Comparison, Condition, Constant, Format, Reading

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


class Threshold(NamedTuple):
    reading: str
    limit: float
    holds_below: bool  # else the condition is `not reading <= limit`


def neighbour(value: float, side: int, numbers: Format) -> float:
    """The next number that a reading can be, above for a side of 1 or below for -1."""
    if numbers is FIXED:
        return value + side
    real = np.float32 if numbers.width == 32 else np.float64
    with np.errstate(all="ignore"):
        return float(np.nextafter(real(value), real(side * math.inf)))


def threshold_of(condition: Condition, numbers: Format) -> Threshold | None:
    match condition:
        case Comparison(operator, Reading(name), Constant(limit)):
            relation = operator.value
        case Comparison(operator, Constant(limit), Reading(name)):
            relation = MIRRORED[operator.value]
        case _:
            return None
    if relation in ("==", "!="):
        return None
    limit = neighbour(limit, -1, numbers) if relation in ("<", ">=") else limit
    return Threshold(name, limit + 0, relation in ("<", "<="))
