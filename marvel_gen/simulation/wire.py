"""Between the plant's real numbers and the numbers that the code takes and gives."""

from fractions import Fraction

import numpy as np

from hil_sim.system import Floats
from marvel_gen.program.counts import FIXED, Scaling
from marvel_gen.program.kernel import Command, Input, Kernel
from marvel_gen.simulation.arithmetic import arithmetic_of

_WORD = np.iinfo(np.int32)


def wire_type(kernel: Kernel) -> str:
    """How a reading or a command travels to a device, as a `struct` and numpy type code."""
    if kernel.format is FIXED:
        return "i"
    return "f" if kernel.format.width == 32 else "d"


def _quantised(values: Floats, resolution: Fraction | None) -> Floats:
    if resolution is None:
        return values
    per_unit = float(1 / resolution)  # 0.002 is no double, but 500 is
    return np.rint(values * per_unit) / per_unit


def representable(kernel: Kernel, readings: Floats) -> Floats:
    """No count is NaN, so one that is never valid stands in for it."""
    if kernel.format is FIXED:
        readings = np.rint(np.fmin(np.fmax(readings, _WORD.min), _WORD.max))
    with np.errstate(over="ignore"):
        return np.asarray(arithmetic_of(kernel)(readings), float)


def real(numbers: Floats, scaling: Scaling | None) -> Floats:
    return numbers / float(1 / scaling.scale) + float(scaling.offset) if scaling else numbers


def digitise(kernel: Kernel, given: Input, resolution: Fraction | None, values: Floats) -> Floats:
    values = _quantised(values, resolution)
    if scaling := given.scaling:
        values = (values - float(scaling.offset)) * float(1 / scaling.scale)
    return representable(kernel, values)


def realise(command: Command, resolution: Fraction | None, numbers: Floats) -> Floats:
    return _quantised(real(numbers, command.scaling), resolution)
