"""What happened at each sample of some runs."""

import csv
from collections.abc import Mapping, Sequence
from typing import TextIO

import numpy as np

from hil_sim.devices.base import Answer
from hil_sim.system import Floats, Indices, System

READING, COMMAND, STATUS = "in.", "out.", "status"  # as the emitted C names its arguments
RUN, STEP, TIME = range(3)  # the first columns


def columns(system: System) -> list[str]:
    plant = system.plant
    return [
        *("run", "step", "t", *plant.dynamics, *plant.parameters, *plant.disturbances),
        *(READING + name for name in system.sensors),
        *(COMMAND + name for name in system.actuators),
        STATUS,
    ]


class Trace:
    """The first lanes of a batch. Where the code was not called, what it lacks is NaN."""

    def __init__(self, system: System, runs: Sequence[int]) -> None:
        self.columns, self._system, self._runs = columns(system), system, np.array(runs)
        self._blocks = [np.empty((len(self.columns), 0))]
        self._lanes = np.empty(0, np.intp)

    def add_sample(
        self,
        step: int,
        lanes: Indices,
        states: Floats,
        held: Mapping[str, Floats],
        readings: Floats | None = None,
    ) -> None:
        plant = self._system.plant
        lanes = self._lanes = lanes[lanes < len(self._runs)]
        if not lanes.size:
            return
        block = np.full((len(self.columns), len(lanes)), np.nan)
        block[RUN], block[STEP], block[TIME] = self._runs[lanes], step, float(step * plant.period)
        outside = [held[name] for name in (*plant.parameters, *plant.disturbances)]
        for row, values in enumerate([*states, *outside, *(() if readings is None else readings)]):
            block[TIME + 1 + row] = values[lanes]
        self._blocks.append(block)

    def add_answer(self, lanes: Indices, answer: Answer) -> None:
        """Complete the last sample."""
        if self._lanes.size:
            traced = lanes < len(self._runs)
            values = np.vstack([answer.commands[:, traced], answer.statuses[traced]])
            self._blocks[-1][-len(values) :, np.searchsorted(self._lanes, lanes[traced])] = values

    def rows(self) -> Floats:
        """[row, column], by run and then by step."""
        rows = np.hstack(self._blocks).T
        return rows[np.argsort(rows[:, RUN], kind="stable")]


class CsvWriter:
    """Writes rows exactly, or to so many digits. A row without a status has gaps, not NaNs."""

    def __init__(self, file: TextIO, names: Sequence[str], digits: int | None = None) -> None:
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow(names)
        self._format = f".{digits}g" if digits else ""

    def write(self, rows: Floats) -> None:
        for row in rows:
            cells = (format(value, self._format).removesuffix(".0") for value in row.tolist())
            gap = "nan" if np.isnan(row[-1]) else None
            self._writer.writerow("" if cell == gap else cell for cell in cells)
