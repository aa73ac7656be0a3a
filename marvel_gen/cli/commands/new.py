from pathlib import Path
from typing import Annotated

import typer


def command(
    path: Annotated[Path, typer.Argument(metavar="FILE")] = Path("controller.toml"),
    like: Annotated[
        str | None, typer.Option("--from", metavar="NAME", help="Copy this built-in problem.")
    ] = None,
) -> None:
    """Write a commented problem file to start from, or a copy of a built-in one."""
    from marvel_gen.problem.files import new_problem

    written = new_problem(path, like)
    typer.echo(f"Wrote {written}")
