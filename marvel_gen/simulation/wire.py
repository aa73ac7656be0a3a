"""Between the plant's real numbers and the numbers that the code takes and gives."""

from fractions import Fraction

import numpy as np

from hil_sim.system import Floats
from marvel_gen.problem.model import Actuator, Sensor
from marvel_gen.program.kernel import Kernel
from marvel_gen.simulation.arithmetic import arithmetic_of


def wire_type(kernel: Kernel) -> str:
    """How a reading or a command travels to a device, as a `struct` and numpy type code."""
    return "f" if (kernel.build.target, kernel.build.numbers) == ("c", "float32") else "d"


def _quantised(values: Floats, resolution: Fraction | None) -> Floats:
    if resolution is None:
        return values
    per_unit = float(1 / resolution)  # 0.002 is no double, but 500 is
    return np.rint(values * per_unit) / per_unit


def representable(kernel: Kernel, readings: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(arithmetic_of(kernel)(readings))


def digitise(kernel: Kernel, sensor: Sensor, values: Floats) -> Floats:
    return representable(kernel, _quantised(values, sensor.resolution))


def realise(kernel: Kernel, actuator: Actuator, commands: Floats) -> Floats:
    return _quantised(commands, actuator.resolution)
