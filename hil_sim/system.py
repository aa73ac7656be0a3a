"""What is simulated: a plant, its hardware and its spec, as plain callables over arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

# A batch of runs goes side by side, each in its own lane: the last axis of every array.
# A scope holds arrays that broadcast together: the signals by name, the time `t` and the `step`.
Scope = dict[str, Any]
# A formula may keep what it works out in the scope. One that is a condition gives a margin,
# which is positive exactly where the condition holds: at a tie it is TIE or -TIE.
Formula = Callable[[Scope], Any]
TIE = 1e-300


class Parameter(NamedTuple):
    """With a `hold` it may jump that long after its last jump, and `timer` names the time since."""

    low: float
    high: float
    hold: float | None = None
    timer: str = ""


class Sensor(NamedTuple):
    """Measured every so many samples, and seen `delay` samples later."""

    value: Formula
    digitise: Callable[[Floats], Floats]  # from the noisy value to the number that the code gets
    noise: float = 0.0
    delay: int = 0
    every: int = 1


class Actuator(NamedTuple):
    realise: Callable[[Floats], Floats]  # from the number that the code gives to the plant's input
    initial: float = 0.0
    delay: int = 0


@dataclass(frozen=True)
class Plant:
    period: Fraction
    continuous: bool
    switches: bool  # a derivative may jump as the state moves
    dynamics: Mapping[str, Formula]  # each state's derivative, or its next value
    initial: Mapping[str, tuple[Formula, Formula]]  # low and high, over the parameters
    parameters: Mapping[str, Parameter]
    disturbances: Mapping[str, tuple[float, float]]
    latency: tuple[float, float]


@dataclass(frozen=True)
class Spec:
    steps: int
    safe: Mapping[str, Formula]
    goal: Formula | None = None
    final: Formula | None = None
    forever: bool = False


@dataclass(frozen=True)
class Claim:
    """What a verifier says of every run. Bounds are indexed [sample, state, low or high].

    `segments[k]` covers samples k and k + 1 and all between. Both may stop before the runs do.
    """

    proved: bool
    samples: Floats
    segments: Floats


@dataclass(frozen=True)
class System:
    plant: Plant
    sensors: Mapping[str, Sensor]
    actuators: Mapping[str, Actuator]
    spec: Spec


def stacked(formulas: Mapping[str, Formula], scope: Scope, shape: tuple[int, ...]) -> Floats:
    """The formulas' values, one a row."""
    rows = np.empty((len(formulas), *shape))
    for row, formula in enumerate(formulas.values()):
        rows[row] = formula(scope)
    return rows
