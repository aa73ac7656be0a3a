"""Checks on where results are to be written, made before any work is done."""

import os
from collections.abc import Iterable
from pathlib import Path

from marvel_gen.errors import InputError

Location = str | os.PathLike[str]
PICTURES = ".png", ".svg", ".pdf"


def require_apart(inputs: Iterable[Location | None], outputs: Iterable[Location | None]) -> None:
    """Refuse an output that has no folder, or that would replace an input or another output."""
    taken = [Path(path) for path in inputs if path]
    for path in map(Path, filter(None, outputs)):
        if any(_is_same_file(path, other) for other in taken):
            raise InputError("would be overwritten", "Write to another file.", file=str(path))
        if path.is_dir() or not path.parent.is_dir():
            cause = "is a folder" if path.is_dir() else "is in a folder that does not exist"
            raise InputError(cause, file=str(path))
        taken.append(path)


def _is_same_file(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def require_picture(path: Location | None) -> None:
    if path and Path(path).suffix.lower() not in PICTURES:
        raise InputError(
            "is not a plot's name", f"End it in {', '.join(PICTURES)}.", file=str(path)
        )
