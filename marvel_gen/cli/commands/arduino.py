from pathlib import Path
from typing import Annotated

import typer

from marvel_gen.cli.common import (
    BranchesOption,
    Exit,
    NameOption,
    NumbersOption,
    ProblemArgument,
    TimeoutOption,
    say_refused,
)


def command(
    source: ProblemArgument,
    libraries: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The sketchbook's libraries.")
    ] = Path("libraries"),
    name: NameOption = None,
    numbers: NumbersOption = None,
    branches: BranchesOption = None,
    timeout: TimeoutOption = None,
) -> None:
    """Write the proved C as an Arduino library."""
    from marvel_gen.gate.arduino import emit_arduino
    from marvel_gen.problem.claims import claims
    from marvel_gen.program.loading import load
    from marvel_gen.reporting.progress import proof_bar

    problem = load(source)
    with proof_bar("arduino"):
        emission = emit_arduino(
            problem, libraries, numbers=numbers, branches=branches, name=name, timeout=timeout
        )
    if not emission.proved:
        say_refused(emission.reason)
        raise typer.Exit(Exit.REFUSED)
    typer.echo("\n".join(claims(problem).lines()))
    typer.echo(f"The library is {libraries / emission.name}: #include <{emission.name}.h>")
