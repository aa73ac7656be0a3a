"""Finding and reading problem files, the built-in ones too."""

import os
import re
import tomllib
from decimal import Decimal, InvalidOperation
from importlib import resources
from pathlib import Path

from marvel_gen.errors import InputError, located, suggestion
from marvel_gen.outputs import Location, is_stream, write_text
from marvel_gen.problem.building import build_problem
from marvel_gen.problem.limits import MAX_FILE_CHARACTERS
from marvel_gen.problem.model import Problem
from marvel_gen.problem.schema import validate

_BUILTIN = resources.files("marvel_gen.problem") / "builtin"
_STARTER = resources.files("marvel_gen.problem") / "starter.toml"


def builtin_names() -> list[str]:
    return sorted(entry.name.removesuffix(".toml") for entry in _BUILTIN.iterdir())


def _builtin_text(name: str) -> str:
    return (_BUILTIN / f"{name}.toml").read_text("utf-8")


def builtin_summaries() -> dict[str, str]:
    """The first sentence of each built-in problem's opening comment."""
    comments = {n: re.findall("^# (.*)", _builtin_text(n), re.MULTILINE) for n in builtin_names()}
    return {name: " ".join(lines).split(". ")[0].rstrip(".") for name, lines in comments.items()}


def read_problem(source: Location) -> Problem:
    """The file at this path or, if there is none, the built-in problem of this name."""
    path = Path(source)
    if not path.is_file() and (name := os.fspath(source)) in builtin_names():
        return parse_problem(_builtin_text(name), name)
    with located(file=str(path)):
        try:
            with path.open(encoding="utf-8") as file:
                text = file.read(MAX_FILE_CHARACTERS + 1)
        except FileNotFoundError:
            fix = suggestion(str(path), builtin_names())
            raise InputError("no such file or built-in problem", fix) from None
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError("is not UTF-8 text", "Save it as UTF-8.") from None
    return parse_problem(text, path.stem, path)


def parse_problem(text: str, name: str, path: Path | None = None) -> Problem:
    with located(file=str(path or name)):
        if len(text) > MAX_FILE_CHARACTERS:
            raise InputError(f"is longer than {MAX_FILE_CHARACTERS:,} characters")
        text = re.sub("\r\n?", "\n", text.removeprefix("\N{BYTE ORDER MARK}"))
        try:
            document = tomllib.loads(text, parse_float=Decimal)
        except (ValueError, InvalidOperation, RecursionError) as error:
            fix = "Expressions and names go in straight quotes; decimals have a point and a digit."
            raise InputError(f"is not valid TOML: {error}", fix) from None
        return build_problem(validate(document), name, path, text)


def new_problem(path: Location, like: str | None = None) -> Path:
    """Write the starter problem, or a copy of a built-in one, to a file that is not there yet."""
    if like is not None and like not in builtin_names():
        raise InputError(f"`{like}` is not a built-in problem", suggestion(like, builtin_names()))
    text = _builtin_text(like) if like else _STARTER.read_text("utf-8")
    path = Path(path)
    if not is_stream(path):
        path = path if path.suffix else Path(f"{path}.toml")
        if os.path.lexists(path):
            raise InputError("is there already", "Name another file.", file=str(path))
    write_text(path, text)
    return path
