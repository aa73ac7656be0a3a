"""Readings logged on a board, from CSV as programs and spreadsheets save it."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hil_sim.recording import FormatError
from hil_sim.system import Floats
from hil_sim.traces import COMMAND, READING, STATUS

_DELIMITERS = ",;\t|"
_TITLE_LINES = 100  # how far down the header may be
_UNIT = re.compile(r"\s*[(\[].*")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 may be 1234 or 1.234
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|average|mean):?", re.IGNORECASE)
_NUMBER_LIKE = re.compile(r"^\W*(\d[^/]*$|nan|inf)", re.IGNORECASE)  # but not 1/s
_Cells = dict[str, str]


class Log(NamedTuple):
    lines: list[int]  # where in the file each row is
    runs: list[str]  # the controller starts afresh whenever this changes
    readings: Floats  # [row, sensor]
    outputs: Mapping[str, Floats]  # those of the commands and the status that were logged


def read_log(text: str, sensors: Sequence[str], commands: Sequence[str]) -> Log:
    lines = text.splitlines()
    wanted = [READING + name for name in sensors]
    outputs = [*(COMMAND + name for name in commands), STATUS]
    try:
        start, delimiter, places = _header(lines, wanted, [*outputs, "run"])
        rows = dict(_rows(lines, start, delimiter, places))
    except csv.Error as error:
        raise FormatError(f"is not CSV: {error}") from None
    if not rows:
        raise FormatError("has no readings below its header")
    runs = [cells.pop("run", "") for cells in rows.values()]
    comma = _has_decimal_comma(rows, delimiter)
    columns = {
        name: np.array([_number(cells[name], comma, line, name) for line, cells in rows.items()])
        for name in places.keys() - {"run"}
    }
    readings = np.array([columns[name] for name in wanted]).T
    return Log(list(rows), runs, readings, {n: columns[n] for n in outputs if n in columns})


def _places(titles: Sequence[str], names: Sequence[str]) -> dict[str, list[int]]:
    """`in.speed` may also be titled `speed`, in any case, and be followed by a unit."""
    titles = [_UNIT.sub("", title).strip(" #\"'\N{NO-BREAK SPACE}") for title in titles]
    found: dict[str, list[int]] = {}
    for fold, short in (str, False), (str, True), (str.casefold, False), (str.casefold, True):
        for name in names:
            title = fold(name.rpartition(".")[2] if short else name)
            taken = {place for places in found.values() for place in places}
            places = [i for i, each in enumerate(titles) if fold(each) == title and i not in taken]
            if places:
                found.setdefault(name, places)
    return found


def _header(
    lines: Sequence[str], wanted: Sequence[str], optional: Sequence[str]
) -> tuple[int, str, dict[str, int]]:
    """Its line, the delimiter, and the column of each name."""
    best: dict[str, list[int]] = {}
    for index, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            titles = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            places = _places(titles, [*wanted, *optional])
            if all(name in places for name in wanted):
                if twice := [name for name, found in places.items() if len(found) > 1]:
                    raise FormatError(f"line {index + 1}: two columns could be `{twice[0]}`")
                return index, delimiter, {name: found[0] for name, found in places.items()}
            best = max(best, places, key=len)
    missing = ", ".join(name.removeprefix(READING) for name in wanted if name not in best)
    raise FormatError(f"has no header line with a column for each sensor: missing {missing}")


def _rows(
    lines: Sequence[str], start: int, delimiter: str, places: Mapping[str, int]
) -> Iterator[tuple[int, _Cells]]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    width = len(next(reader))
    for row in reader:
        cells, line = [cell.strip() for cell in row], start + reader.line_num
        if not any(cells) or cells[0].startswith("# "):
            continue
        if any(cells[width:]) or len(cells) <= max(places.values()):
            raise FormatError(f"line {line} has {len(cells)} cells, and the header {width}")
        if _SUMMARY.fullmatch(cells[0]):
            raise FormatError(f"line {line} is a `{cells[0]}` row, not a step")
        named = {name: cells[place] for name, place in places.items()}
        if reader.line_num == 2 and not any(map(_NUMBER_LIKE.search, named.values())):
            continue  # units
        # In a trace, a sample at which the code was not called has no outputs at all.
        outputs = [cell for name, cell in named.items() if name.startswith((COMMAND, STATUS))]
        if any(outputs) or STATUS not in named:
            yield line, named


def _has_decimal_comma(rows: Mapping[int, _Cells], delimiter: str) -> bool:
    """Refuses a log in which a point or a comma could separate thousands instead."""
    cells = [(line, cell) for line, named in rows.items() for cell in named.values()]
    usual, unusual = (",", ".") if delimiter == ";" else (".", ",")
    marks = set()
    for mark in usual, unusual:
        if marked := [(line, cell) for line, cell in cells if mark in cell]:
            marks.add(mark)
            if len(marks) > 1 or (mark != usual and all(_GROUPED.fullmatch(c) for _, c in marked)):
                line, cell = marked[0]
                raise FormatError(f"line {line}: the `{mark}` in {cell} may separate thousands")
    return marks == {","}


def _number(cell: str, comma: bool, line: int, name: str) -> float:
    try:
        return float((cell.replace(",", ".") if comma else cell).replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        what = f"{cell!r}, not a number" if cell else "empty"
        raise FormatError(f"line {line}: `{name.rpartition('.')[2]}` is {what}") from None
