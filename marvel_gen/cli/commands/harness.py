from pathlib import Path

import typer

from marvel_gen.cli.common import (
    BranchesOption,
    FolderOption,
    JsonOption,
    NameOption,
    NumbersOption,
    ProblemArgument,
    TargetOption,
    TimeoutOption,
    exit_for,
    say_refused,
    to_json,
)


def command(
    source: ProblemArgument,
    target: TargetOption = None,
    output: FolderOption = Path("harness"),
    name: NameOption = None,
    numbers: NumbersOption = None,
    branches: BranchesOption = None,
    timeout: TimeoutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the proved code with a harness, for `sim` to drive on a board."""
    from marvel_gen.program.loading import load
    from marvel_gen.reporting.progress import proof_bar
    from marvel_gen.simulation.boards import write_harness

    with proof_bar("harness"):
        paths, reason = write_harness(
            load(source),
            output,
            target=target,
            name=name,
            numbers=numbers,
            branches=branches,
            timeout=timeout,
        )
    if as_json:
        typer.echo(to_json({"files": list(map(str, paths)), "reason": reason}))
    elif paths:
        typer.echo("".join(f"Wrote {path}\n" for path in paths), nl=False)
        typer.echo(f"The top of {paths[-1].name} says how to start it on a board.")
    else:
        say_refused(reason)
    raise exit_for(bool(paths))
