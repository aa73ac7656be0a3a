from pathlib import Path
from typing import Annotated

import typer

from marvel_gen.cli.common import (
    JsonOption,
    SchedulerOption,
    TimeoutOption,
    exit_for,
    to_json,
)


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `emit` wrote.")],
    timeout: TimeoutOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Prove emitted files again, as they are now, for the problem as it is now."""
    from marvel_gen.gate import check
    from marvel_gen.parallel.executors import cluster
    from marvel_gen.reporting.progress import proof_bar

    with cluster(scheduler) as executor, proof_bar("check"):
        result = check(folder, timeout=timeout, executor=executor)
    if as_json:
        verdict = "proved" if result.proved else "refused"
        typer.echo(
            to_json({"verdict": verdict, "passed": result.passed, "failures": result.failures})
        )
    else:
        for name in result.passed:
            typer.echo(f"{folder / name}: both gates pass")
        for name, reason in result.failures.items():
            typer.echo(f"{folder / name}: {reason}", err=True)
        if result.failures:
            fix = "Delete any file that was edited, and run `marvel-gen emit` again."
            typer.echo(f"Not proved. {fix}", err=True)
    raise exit_for(result.proved)
