"""Results reach the disk whole or not at all, and where they go is checked before any work."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from marvel_gen.errors import InputError
from marvel_gen.interrupts import unfinished

Location = str | os.PathLike[str]
_PICTURES = ".png", ".svg", ".pdf"
_DESCRIPTOR_FOLDERS = Path("/dev/fd"), Path("/proc/self/fd")
_STANDARD = {Path("/dev/stdout"): 1, Path("/dev/stderr"): 2}


@contextmanager
def staged(path: Location) -> Iterator[Path]:
    """A file to write instead of `path`. It takes that place if the block ends without an error.

    A link is followed, and permissions are kept. A pipe or a device is written directly.
    """
    path = Path(path)
    if path.is_file() and (descriptor := _descriptor(path)) is not None:
        # The shell has it open. Opening it again would empty it, and write at a second position.
        with tempfile.NamedTemporaryFile(prefix="marvel-gen-") as spool:
            yield Path(spool.name)
            with open(descriptor, "wb", closefd=False) as file:
                shutil.copyfileobj(spool, file)
        return
    if is_stream(path):
        yield path
        return
    final = Path(os.path.realpath(path))
    temporary = final.with_name(f".marvel-gen-{os.urandom(6).hex()}.tmp")
    unfinished.add(temporary)
    try:
        if final.exists() and not os.access(final, os.W_OK):
            raise PermissionError(errno.EACCES, "is read-only")
        yield temporary
        sync(temporary)
        with suppress(OSError):  # nothing is there yet, or this is a board's FAT drive
            shutil.copymode(final, temporary)
        temporary.replace(final)
    except OSError as error:
        if error.errno and error.filename in (None, temporary, str(temporary)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()
        unfinished.discard(temporary)


@contextmanager
def writing(path: Location) -> Iterator[TextIO]:
    """A staged file of UTF-8 text."""
    with staged(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        yield file


def write_text(path: Location, text: str) -> None:
    with writing(path) as file:
        file.write(text)


def sync(path: Path) -> None:
    """Flush the file to the disk, which may only now turn out to be full."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


def _descriptor(path: Path) -> int | None:
    return int(path.name) if path.parent in _DESCRIPTOR_FOLDERS else _STANDARD.get(path)


def is_stream(path: Path) -> bool:
    """A pipe, a device, or a file that the shell has open: written to, and never replaced."""
    return _descriptor(path) is not None if path.is_file() else path.exists() and not path.is_dir()


def require_apart(inputs: Iterable[Location | None], outputs: Iterable[Location | None]) -> None:
    """Refuse an output that cannot be written, or would replace an input or another output."""
    taken = [Path(path) for path in inputs if path]
    for path in map(Path, filter(None, outputs)):
        if not path.is_char_device() and any(_is_same_file(path, other) for other in taken):
            raise InputError("would be overwritten", "Write to another file.", file=str(path))
        folder = Path(os.path.realpath(path)).parent
        if path.is_dir() or not (path.parent.is_dir() and folder.is_dir()):
            cause = "is a folder" if path.is_dir() else "is in a folder that does not exist"
            raise InputError(cause, file=str(path))
        places = [path] if is_stream(path) else [path, folder]
        if any(place.exists() and not os.access(place, os.W_OK) for place in places):
            raise InputError("is read-only, or its folder is", file=str(path))
        taken.append(path)


def _is_same_file(a: Path, b: Path) -> bool:
    if a.exists() and b.exists():
        return a.samefile(b)
    return os.path.realpath(a) == os.path.realpath(b)


def require_picture(path: Location | None) -> None:
    if path and Path(path).suffix.lower() not in _PICTURES:
        raise InputError(
            "is not a plot's name", f"End it in {', '.join(_PICTURES)}.", file=str(path)
        )
