"""Putting files in place: all of them or none, and never over someone else's."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from marvel_gen.codegen.seal import is_intact
from marvel_gen.errors import InputError
from marvel_gen.outputs import staged, sync


def read_text(path: Path) -> str:
    """With plain line ends: a checkout may have changed them, which no compiler minds."""
    return path.read_text("utf-8", errors="replace")


def _is_current(path: Path, text: str) -> bool:
    """Does the file hold this text already? One that is not ours to replace is refused."""
    if not os.path.lexists(path):
        return False
    if not path.is_file() or not is_intact(existing := read_text(path)):
        cause = "is in the way, and marvel-gen did not write it as it is now"
        raise InputError(cause, "Move it, or choose another -o or --name.", file=str(path))
    return existing == text


def write_all(folder: Path, files: Mapping[str, str]) -> list[Path]:
    """Gives the paths that changed. The rest are not touched, so a build has nothing to redo.

    Nothing is replaced until all is on the disk. A kill between the renames leaves files that
    their certificate does not match, which `check` refuses and the next `emit` mends.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(
            "is not a folder", "Name a folder to write the files in.", file=str(folder)
        )
    changed = {folder / n: text for n, text in files.items() if not _is_current(folder / n, text)}
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for path, text in reversed(changed.items()):  # so that they are renamed in order
            temporary = stack.enter_context(staged(path))
            temporary.write_text(text, "utf-8", newline="")
            sync(temporary)
    return list(changed)
