from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from marvel_gen.cli.common import (
    BranchesOption,
    Exit,
    JsonOption,
    NumbersOption,
    ProblemArgument,
    TargetOption,
    TimeoutOption,
    to_json,
)

FlowpipeOption = Annotated[
    Path | None,
    typer.Option("--flowpipe", metavar="F.json", help="Write bounds on every run to this file."),
]


def command(
    source: ProblemArgument,
    flowpipe: FlowpipeOption = None,
    target: TargetOption = None,
    numbers: NumbersOption = None,
    branches: BranchesOption = None,
    timeout: TimeoutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Prove that the closed loop meets its spec, or find a run that does not."""
    from marvel_gen import load, verify
    from marvel_gen.problem.claims import claims

    problem = load(source)
    result = verify(problem, target=target, numbers=numbers, branches=branches, timeout=timeout)
    if flowpipe and result.flowpipe:
        flowpipe.write_text(to_json(result.flowpipe.to_json()))
    if as_json:
        claimed = {"claims": asdict(claims(problem))} if result.proved else {}
        typer.echo(to_json({"problem": problem.source, **result.to_json(), **claimed}))
    elif result.proved:
        margins = ", ".join(f"{clause} {margin:.3g}" for clause, margin in result.margins.items())
        lines = [
            *claims(problem).lines(),
            f"How: {result.argument}",
            f"Margins, at least: {margins}",
        ]
        typer.echo("\n".join([f"{problem.source}: proved", *lines]))
    else:
        typer.echo(f"{problem.source}: {result.verdict}\n{result.reason}")
    raise typer.Exit(Exit.DONE if result.proved else Exit.REFUSED)
