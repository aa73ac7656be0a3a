from importlib import resources
from typing import Annotated, Literal

import typer

from marvel_gen.errors import InputError


def command(
    what: Annotated[Literal["cmake", "make", "name"], typer.Argument(metavar="WHAT")],
    source: Annotated[
        str | None, typer.Argument(metavar="PROBLEM", help="For `name` only.")
    ] = None,
) -> None:
    """Print the file for a CMake or Make build to include.

    `glue name PROBLEM` prints what `emit` calls that problem's files and symbols.
    """
    if (what == "name") != (source is not None):
        raise InputError("use `glue cmake`, `glue make` or `glue name PROBLEM`")
    folder = resources.files("marvel_gen.targets") / "c" / "glue"
    if source is not None:
        from marvel_gen.codegen.spelling import code_name
        from marvel_gen.problem.files import read_problem

        typer.echo(code_name(read_problem(source)))
    elif what == "cmake":
        typer.echo(folder / "MarvelGen.cmake")
    else:  # Make's `include` splits at a bare space.
        typer.echo(str(folder / "marvel-gen.mk").replace(" ", "\\ "))
