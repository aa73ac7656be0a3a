"""What the commands share: options, exit statuses and JSON output."""

import json
import math
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Literal

import typer


class Exit(IntEnum):
    DONE = 0
    REFUSED = 1
    BAD_INPUT = 2
    MISSING_TOOL = 3


def exit_for(succeeded: bool) -> typer.Exit:
    return typer.Exit(Exit.DONE if succeeded else Exit.REFUSED)


def say_refused(reason: str) -> None:
    typer.echo(f"Refused, and nothing was written: {reason}", err=True)


ProblemArgument = Annotated[
    str, typer.Argument(metavar="PROBLEM", help="A problem file, or the name of a built-in.")
]
FolderOption = Annotated[
    Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write.")
]
NameOption = Annotated[
    str | None,
    typer.Option("--name", metavar="N", help="Of files and symbols. Default: the problem's."),
]
TargetOption = Annotated[
    Literal["c", "micropython"] | None,
    typer.Option("--target", help="The language to emit. Default: the file's, or c."),
]
NumbersOption = Annotated[
    Literal["float32", "float64", "fixed"] | None,
    typer.Option("--numbers", help="The number format. Default: the file's, or float32."),
]
BranchesOption = Annotated[
    Literal["hard", "smooth"] | None,
    typer.Option("--branches", help="How `if` chooses. Default: the file's, or hard."),
]
TimeoutOption = Annotated[
    float | None, typer.Option("--timeout", min=0, metavar="S", help="Give up after S seconds.")
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(
        "--scheduler", metavar="ADDRESS", help="Work on this Dask cluster. Default: all cores here."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def _finite(value: object) -> object:
    """JSON has no infinity or NaN; they become null."""
    if isinstance(value, dict):
        return {key: _finite(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(document: object) -> str:
    return json.dumps(_finite(document))
