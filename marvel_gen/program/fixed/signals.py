"""Readings and commands as counts. What a count means depends on the problem file alone."""

import math
from collections.abc import Iterator
from fractions import Fraction

from marvel_gen.errors import InputError, located
from marvel_gen.problem.model import Actuator, Problem, Sensor
from marvel_gen.program.counts import FIXED, LARGEST, Scaling
from marvel_gen.program.fixed.survey import Extent, Survey, exponent_above
from marvel_gen.program.kernel import Command, Input, Reading, Variable, limited

_WORD = -LARGEST, LARGEST
_FEW_BITS, _AMPLE_BITS = 10, 14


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


def coarse_signals(problem: Problem, survey: Survey) -> Iterator[str]:
    """A sentence for each signal that its scale, and not its hardware, leaves with few counts."""
    signals: dict[Reading | Variable, Sensor | Actuator] = {
        **{Reading(name): sensor for name, sensor in problem.sensors.items()},
        **{Variable(name): each for name, each in problem.actuators.items() if not each.values},
    }
    for signal, hardware in signals.items():
        (low, high), scale = survey.extents[signal], scaling_of(hardware).scale
        is_finer = not hardware.resolution or hardware.resolution % scale
        if is_finer and 0 < high - low < scale * 2**_FEW_BITS:
            bits = max(exponent_above((high - low) / scale), 0)
            yield (
                f"`{signal.name}` varies by {high - low:.2g}, which is only {bits} bits at its "
                f"scale; {_AMPLE_BITS} need a `scale` of {(high - low) / 2**_AMPLE_BITS:.0e}."
            )
