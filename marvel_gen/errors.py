"""Errors that are the user's to mend. The command line prints them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from typing import Any


class InputError(ValueError):
    """Bad input (exit status 2): where it is, what is wrong and how to mend it."""

    def __init__(self, cause: str, fix: str = "", *, file: str = "", key: str = "") -> None:
        super().__init__(cause)
        self.cause, self.fix, self.file, self.key = cause, fix, file, key

    def __str__(self) -> str:
        message = ": ".join(part for part in (self.file, self.key, self.cause) if part)
        return f"{message}. {self.fix}" if self.fix else message


class MissingToolError(RuntimeError):
    """A needed program or extra is not installed (exit status 3). The message says how to."""


def how_to_install(extra: str) -> str:
    return f'In a clone of marvel-gen, run `pip install ".[{extra}]"`.'


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """For imports that only an extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingToolError(
            f"the module `{error.name}` is not installed. {how_to_install(extra)}"
        ) from None


def import_extra(module: str, extra: str = "learn") -> Any:
    with needing(extra):
        return import_module(module)


@contextmanager
def located(*, file: str = "", key: str = "") -> Iterator[None]:
    """Give a place to any `InputError` raised inside that has none yet."""
    try:
        yield
    except InputError as error:
        error.file, error.key = error.file or file, error.key or key
        raise


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The fix for a misspelt word."""
    known = list(choices)
    if nearest := get_close_matches(word, known, n=1):
        return f"Did you mean `{nearest[0]}`?"
    return f"Choose from: {', '.join(known)}." if known else ""
