"""Numbers, lists and sums as a program's text has them."""

from collections.abc import Iterable, Sequence

import numpy as np

from marvel_gen.dynamics.tape import Floats

Numeral = float | str  # a number of a program, or a formula that stands for it


def to_digits(values: Floats, digits: int) -> Floats:
    """Rounded to so many significant digits."""
    return np.reshape([float(f"{value:.{digits}g}") for value in values.flat], values.shape)


def spelt(number: Numeral) -> str:
    return number if isinstance(number, str) else repr(float(number) + 0.0).removesuffix(".0")


def listed(entries: Iterable[Numeral]) -> str:
    return f"[{', '.join(map(spelt, entries))}]"


def weighted_sum(numbers: Iterable[Numeral], names: Sequence[str], first: str = "") -> str:
    """Takes a factor for each name and then a constant, and adds to `first`. Zeros are left out."""
    text = first
    for name, number in zip([*names, ""], numbers, strict=False):
        if not number:
            continue
        term, negative = spelt(number).removeprefix("-"), spelt(number).startswith("-")
        if name:
            term = name if term == "1" else f"{term}*{name}"
        if text:
            text += f" - {term}" if negative else f" + {term}"
        else:
            text = f"-{term}" if negative else term
    return text or "0"
