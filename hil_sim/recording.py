"""Recordings: a few runs as text, one line a sample, for later runs to be held against."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TextIO

import numpy as np

from hil_sim.system import Floats
from hil_sim.traces import RUN, STATUS, STEP, CsvWriter

VERSION = 1  # must rise whenever a seed comes to mean other runs
_TITLE = "# marvel-gen recording, format "
_SETTINGS = re.compile(r"# seed (\d{1,18}), steps ([1-9]\d{0,8}), tolerance (\S+) .*")
_DIGITS = 9


class FormatError(ValueError):
    """A file cannot be understood. The message says where, and why."""


@dataclass(frozen=True)
class Recording:
    seed: int
    steps: int
    tolerance: float
    columns: Sequence[str]
    rows: Floats

    @property
    def runs(self) -> int:
        return len(set(self.rows[:, RUN]))

    def write(self, file: TextIO) -> None:
        file.write(f"{_TITLE}{VERSION}\n# seed {self.seed}, steps {self.steps}, ")
        file.write(f"tolerance {self.tolerance:g} of each column's largest magnitude\n")
        CsvWriter(file, self.columns, _DIGITS).write(self.rows)

    def difference(self, columns: Sequence[str], rows: Floats) -> str:
        """Where these rows first depart from the recorded ones; empty if nowhere."""
        if list(columns) != list(self.columns):
            return f"the signals were {', '.join(self.columns)}, and are {', '.join(columns)}"
        allowed = allowances(self.rows, self.tolerance + 10.0 ** (1 - _DIGITS))
        allowed[[RUN, STEP, -1]] = 0  # the last column is the status
        found = []
        for run in np.unique(self.rows[:, RUN]):
            old, new = (each[each[:, RUN] == run] for each in (self.rows, rows))
            length = min(len(old), len(new))
            if place := first_departure(old[:length], new[:length], allowed):
                was, now = (_shown(each[place]) for each in (old, new))
                found.append((place, run, f"{columns[place[1]]} was {was}, and is {now}"))
            elif len(old) != len(new):
                found.append(((length, 0), run, f"it had {len(old)} samples, and has {len(new)}"))
        if not found:
            return ""
        (step, _), run, what = min(found)
        return f"run {run:g}, step {step}: {what}"


def _shown(value: float) -> str:
    return "absent" if np.isnan(value) else f"{value:.{_DIGITS}g}"


def allowances(rows: Floats, tolerance: float) -> Floats:
    """By column: that share of its largest finite magnitude."""
    allowed: Floats = tolerance * np.abs(rows).max(axis=0, initial=0, where=np.isfinite(rows))
    return allowed


def first_departure(old: Floats, new: Floats, allowed: Floats) -> tuple[int, int] | None:
    """The first row and column at which the two differ by more than is allowed."""
    places = np.argwhere(~np.isclose(old, new, rtol=0, atol=allowed, equal_nan=True))
    return (int(places[0, 0]), int(places[0, 1])) if places.size else None


def read_recording(text: str) -> Recording:
    title, settings, *table = [*text.splitlines(), "", ""]
    title = title.rstrip(", ")  # a spreadsheet pads each row
    if not title.startswith(_TITLE):
        raise FormatError("is not a recording")
    if title != f"{_TITLE}{VERSION}":
        raise FormatError(f"is in format {title.removeprefix(_TITLE)}, not {VERSION}")
    reader = csv.reader(table, skipinitialspace=True)
    try:
        stated = _SETTINGS.fullmatch(settings)
        if not stated or not 0 <= (tolerance := float(stated[3])) < 1:
            raise ValueError("expected a seed, the steps and a tolerance below 1")
        if (columns := next(reader))[:2] != ["run", "step"] or columns[-1] != STATUS:
            raise ValueError(f"expected names with commas between, from `run,step` to `{STATUS}`")
        rows = np.array([_numbers(cells, len(columns)) for cells in reader if any(cells)])
        runs = {row[RUN] for row in rows}
        if not runs or runs != set(range(len(runs))):
            raise ValueError("expected samples of runs 0, 1 and so on")
    except (ValueError, csv.Error) as error:
        raise FormatError(f"line {reader.line_num + 2}: {error}") from None
    return Recording(int(stated[1]), int(stated[2]), tolerance, columns, rows)


def _numbers(cells: Sequence[str], count: int) -> list[float]:
    if len(cells) != count:
        raise ValueError(f"expected {count} cells, not {len(cells)}")
    return [float(cell or "nan") for cell in cells]
