"""Feeds given readings to a device and to its reference, with no plant."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hil_sim.devices.base import DeviceError
from hil_sim.findings import differing, disagreement
from hil_sim.runner import Bench
from hil_sim.system import Floats

_LANE = np.zeros(1, np.intp)


@dataclass
class Playback:
    outputs: list[list[float]] = field(default_factory=list)  # the commands, then the status
    disagreement: tuple[int, str] | None = None  # the first: its row, and what differs
    device_error: str = ""

    @property
    def statuses(self) -> Counter[int]:
        return Counter(int(row[-1]) for row in self.outputs)


def play(bench: Bench, readings: Floats, runs: Sequence[object]) -> Playback:
    """`readings` is [row, sensor]. The controller starts afresh whenever `runs` changes."""
    played, devices = Playback(), [bench.reference, *filter(None, [bench.device])]
    try:
        for row, given in enumerate(readings):
            if row == 0 or runs[row] != runs[row - 1]:
                for device in devices:
                    device.reset(1)
            answers = [device.step(_LANE, given[:, None]) for device in devices]
            expected, answer = answers[0], answers[-1]
            played.outputs.append([*answer.commands[:, 0], answer.statuses[0]])
            if not played.disagreement and differing(answer, expected)[0]:
                names = list(bench.system.actuators)
                played.disagreement = row, disagreement(answer, expected, names, _LANE)
    except DeviceError as error:
        played.device_error = f"at step {len(played.outputs)}, {error}"
    return played
