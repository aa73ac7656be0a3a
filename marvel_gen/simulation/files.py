"""The files that a simulation reads, and the traces that it writes."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hil_sim.system import Floats
from hil_sim.traces import CsvWriter
from marvel_gen.errors import InputError
from marvel_gen.outputs import Location, writing


def read_text(path: Location) -> str:
    """What matters in these files is ASCII, so another encoding does no harm unless it is wide."""
    try:
        text = Path(path).read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", file=str(path)) from None
    if "\0" in text:
        raise InputError("is not UTF-8 text", "Save it as UTF-8.", file=str(path))
    return text


@contextmanager
def csv_writer(path: Location, columns: Sequence[str]) -> Iterator[CsvWriter]:
    with writing(path) as file:
        yield CsvWriter(file, columns)


def rescue(columns: Sequence[str], rows: Floats) -> Path:
    """Keep the trace of runs that a device cut short, though no file was asked for."""
    path = Path(tempfile.mkdtemp(prefix="marvel-gen-"), "trace.csv")
    with csv_writer(path, columns) as writer:
        writer.write(rows)
    return path
