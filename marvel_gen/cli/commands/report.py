from pathlib import Path
from typing import Annotated

import typer

from marvel_gen.cli.common import (
    BranchesOption,
    NumbersOption,
    ProblemArgument,
    TargetOption,
    TimeoutOption,
    exit_for,
)


def command(
    source: ProblemArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="F.html", help="Default: NAME.html.")
    ] = None,
    target: TargetOption = None,
    numbers: NumbersOption = None,
    branches: BranchesOption = None,
    timeout: TimeoutOption = None,
) -> None:
    """Write one HTML page for a design review: verdict, assumptions, program and pictures."""
    from marvel_gen import load, report
    from marvel_gen.reporting.progress import proof_bar

    problem = load(source)
    output = output or Path(f"{problem.name}.html")
    with proof_bar("report"):
        emission = report(
            problem, output, target=target, numbers=numbers, branches=branches, timeout=timeout
        )
    typer.echo(f"Wrote {output}: {emission.reason or 'proved'}")
    raise exit_for(emission.proved)
