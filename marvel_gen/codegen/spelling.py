"""Users' names and text, spelt in the ASCII that every compiler takes."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from marvel_gen.errors import InputError
from marvel_gen.problem.model import Problem

RENAME = "Give another --name, or `name` under [emit]."


def _spelt_out(character: str) -> str:
    if character.isascii():
        return character
    if unicodedata.combining(character):
        return ""
    match unicodedata.name(character, "").split():
        case ["GREEK", case, "LETTER", letter]:
            word = letter.replace("LAMDA", "LAMBDA")
            return word.lower() if case == "SMALL" else word.title()
        case ["DEGREE", "SIGN"]:
            return "deg"
    return f"u{ord(character):04x}"


def in_ascii(text: str) -> str:
    """θ becomes theta, é becomes e, and anything stranger its code point."""
    return "".join(map(_spelt_out, unicodedata.normalize("NFKD", text)))


def identifiers(names: Iterable[str], is_reserved: Callable[[str], bool]) -> dict[str, str]:
    """A distinct identifier for each name: the name itself if it can be, else with `_` added."""
    wishes = {name: re.sub("^_+", "v_", in_ascii(name)) for name in names}
    chosen = {name: name for name, wish in wishes.items() if wish == name and not is_reserved(name)}
    taken = set(chosen)
    for name, wish in wishes.items():
        if name not in chosen:
            while wish in taken or is_reserved(wish):
                wish += "_"
            chosen[name] = wish
            taken.add(wish)
    return chosen


def code_name(problem: Problem, name: str | None = None) -> str:
    """What files and symbols are called: this name, else the file's `emit.name`, else its stem."""
    if name is None:
        stem = re.sub(r"\W+", "_", in_ascii(problem.name))
        name = problem.emit.name or re.sub("^(?![A-Za-z])_*", "controller_", stem)[:100]
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,99}", name):
        fix = "Give a --name of up to 100 ASCII letters, digits and `_` that starts with a letter."
        raise InputError(f"{name!r} cannot name the code", fix)
    return name
