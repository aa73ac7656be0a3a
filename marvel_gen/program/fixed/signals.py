"""Readings and commands as counts. What a count means depends on the problem file alone."""

import math
from fractions import Fraction

from marvel_gen.errors import InputError, located
from marvel_gen.problem.model import Actuator, Sensor
from marvel_gen.program.counts import FIXED, LARGEST, Scaling
from marvel_gen.program.fixed.survey import Extent, exponent_above
from marvel_gen.program.kernel import Command, Input, limited

_WORD = -LARGEST, LARGEST


def scaling_of(signal: Sensor | Actuator) -> Scaling:
    return Scaling(signal.scale or Scaling().scale, signal.offset)


def _require_fit(name: str, scaling: Scaling, *values: Fraction | float) -> None:
    for value in filter(math.isfinite, values):
        if (count := abs(scaling.count(Fraction(value)))) > LARGEST:
            bits = math.ceil(count).bit_length() + 1
            coarser = float(scaling.scale * 2 ** exponent_above(4 * count / LARGEST))
            raise InputError(
                f"`{name}` reaches {float(value):.4g}, which needs {bits} bits as {scaling}, "
                f"but the word has {FIXED.bits}",
                f"Give it a `scale` of {coarser:.3g} or more, or an `offset`.",
            )


def counted_input(name: str, sensor: Sensor, extent: Extent) -> Input:
    scaling = scaling_of(sensor)
    ends = sensor.valid or map(scaling.real, _WORD)
    low, high = (limited(round(scaling.count(end)), _WORD) for end in ends)
    with located(key=f"sensors.{name}"):
        _require_fit(name, scaling, *extent)
    return Input(name, (low, high), scaling=scaling)


def counted_command(name: str, actuator: Actuator, extent: Extent) -> Command:
    scaling, limits = scaling_of(actuator), None
    with located(key=f"actuators.{name}"):
        _require_fit(name, scaling, actuator.fallback, *(actuator.limits or extent))
        if actuator.limits:
            low, high = map(scaling.count, actuator.limits)
            limits = math.ceil(low), math.floor(high)
            if limits[0] > limits[1]:
                raise InputError("no count lies within the limits", "Give a finer `scale`.")
        for value in actuator.values or ():
            miss = abs(scaling.real(round(scaling.count(value))) - value)
            if miss > abs(value) / 1000:
                cause = f"no count stands for the value {float(value):g}, as {scaling}"
                raise InputError(cause, "Give a `scale` of which all the `values` are multiples.")
    fallback = limited(round(scaling.count(actuator.fallback)), limits)
    return Command(name, limits, fallback, actuator.holds, scaling)
