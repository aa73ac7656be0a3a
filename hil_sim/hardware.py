"""Sensors and actuators: slow, late and coarse."""

from collections import deque
from collections.abc import Mapping

import numpy as np

from hil_sim.system import Actuator, Floats, Scope, Sensor


class Sensors:
    def __init__(self, sensors: Mapping[str, Sensor], lanes: int) -> None:
        self._sensors, self._zeros = sensors, np.zeros(lanes)
        self._lines = [deque[Floats](maxlen=sensor.delay + 1) for sensor in sensors.values()]

    def read(self, step: int, scope: Scope, noise: Mapping[str, Floats]) -> Floats:
        """[sensor, lane]. Until a line has filled, its oldest entry is the first measurement."""
        for line, (name, sensor) in zip(self._lines, self._sensors.items(), strict=True):
            if step % sensor.every:
                line.append(line[-1])
            else:
                line.append(sensor.digitise(sensor.value(scope) + noise.get(name, self._zeros)))
        return np.array([line[0] for line in self._lines])


class Actuators:
    def __init__(self, actuators: Mapping[str, Actuator], lanes: int) -> None:
        self._actuators = actuators
        self._lines = [deque([np.full(lanes, a.initial)] * a.delay) for a in actuators.values()]

    def write(self, commands: Floats) -> dict[str, Floats]:
        """Take this sample's commands, and give the inputs that reach the plant in this period."""
        arriving = {}
        for row, (name, actuator) in enumerate(self._actuators.items()):
            self._lines[row].append(actuator.realise(commands[row].copy()))
            arriving[name] = self._lines[row].popleft()
        return arriving
