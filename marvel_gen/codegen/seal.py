"""A checksum that each written file carries of itself.

It tells marvel-gen's own files, which may be replaced, from foreign and edited ones, which may
not. Anyone can compute it, so it proves nothing.
"""

import hashlib
import re

_LABEL = "marvel-gen checksum "
_DIGITS = 16
_SEAL = re.compile(f"{_LABEL}[0-9a-f]{{{_DIGITS}}}")
BLANK_SEAL = _LABEL + "0" * _DIGITS


def sealed(text: str) -> str:
    """The text with its first seal filled in."""
    digest = hashlib.sha256(_SEAL.sub(BLANK_SEAL, text, count=1).encode()).hexdigest()
    return _SEAL.sub(_LABEL + digest[:_DIGITS], text, count=1)


def has_seal(text: str) -> bool:
    return bool(_SEAL.search(text))


def is_intact(text: str) -> bool:
    return has_seal(text) and sealed(text) == text
