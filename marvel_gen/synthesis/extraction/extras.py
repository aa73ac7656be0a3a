"""Libraries of the `learn` extra, imported only when they are needed."""

from importlib import import_module
from typing import Any

from marvel_gen.errors import MissingToolError


def import_extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingToolError(
            f"`{module.partition('.')[0]}` is not installed. Run: pip install 'marvel-gen[learn]'"
        ) from error
