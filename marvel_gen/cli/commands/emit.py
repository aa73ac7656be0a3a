import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from marvel_gen.cli.common import (
    BranchesOption,
    FolderOption,
    JsonOption,
    NameOption,
    NumbersOption,
    ProblemArgument,
    SchedulerOption,
    TargetOption,
    TimeoutOption,
    exit_for,
    say_refused,
    to_json,
)

if TYPE_CHECKING:
    from marvel_gen.gate import Emission
    from marvel_gen.problem.model import Problem


def command(
    source: ProblemArgument,
    target: TargetOption = None,
    output: FolderOption = Path("generated"),
    name: NameOption = None,
    numbers: NumbersOption = None,
    branches: BranchesOption = None,
    optimize: Annotated[
        Literal["speed", "size"],
        typer.Option("--optimize", help="In C, decision trees as branches or as tables."),
    ] = "speed",
    timeout: TimeoutOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the controller's code, if both the closed loop and the code are proved."""
    from marvel_gen.gate import emit
    from marvel_gen.parallel.executors import cluster
    from marvel_gen.program.loading import load
    from marvel_gen.reporting.progress import proof_bar

    problem = load(source)
    with cluster(scheduler) as executor, proof_bar("emit"):
        emission = emit(
            problem,
            output,
            target=target,
            numbers=numbers,
            branches=branches,
            name=name,
            optimize=optimize,
            timeout=timeout,
            executor=executor,
        )
    if as_json:
        typer.echo(to_json(_document(problem, emission)))
    elif emission.proved:
        typer.echo("\n".join(_success(problem, emission)))
    else:
        say_refused(emission.reason)
        if not emission.verification.proved:
            repair = _repair_command(
                source, problem, target=target, numbers=numbers, branches=branches
            )
            typer.echo(f"To look for gains that can be proved: {repair}", err=True)
    raise exit_for(emission.proved)


def _repair_command(source: str, problem: "Problem", **build: str | None) -> str:
    options = [word for key, choice in build.items() if choice for word in (f"--{key}", choice)]
    output = f"{problem.name}_repaired.toml"
    return shlex.join(["marvel-gen", "repair", source, *options, "-o", output])


def _success(problem: "Problem", emission: "Emission") -> list[str]:
    from marvel_gen.problem.claims import claims
    from marvel_gen.simulation.footprint import footprint

    cost = footprint(emission)
    numbers = emission.kernel.build.numbers.replace("fixed", "fixed point")
    return [
        *claims(problem).lines(),
        f"Gate 1, the closed loop in {numbers}: {emission.verification.argument}",
        "Gate 2, the code: Z3 proved that its text is that controller, for every input.",
        *(cost.lines() if cost else []),
        *(f"{'Wrote' if p in emission.changed else 'Unchanged:'} {p}" for p in emission.paths),
    ]


def _document(problem: "Problem", emission: "Emission") -> dict[str, object]:
    from marvel_gen.problem.claims import claims
    from marvel_gen.simulation.footprint import footprint

    result = emission.verification
    if not emission.proved:
        return {
            "verdict": "violated" if result.verdict == "violated" else "unknown",
            "reason": emission.reason,
            "counterexample": result.counterexample and result.counterexample.to_json(),
            "files": [],
        }
    cost = footprint(emission)
    return {
        "verdict": "proved",
        **asdict(emission.kernel.build),
        **asdict(claims(problem)),
        "argument": result.argument,
        "optimize": emission.kernel.optimize,
        "footprint": cost and asdict(cost),
        "files": list(map(str, emission.paths)),
        "changed": list(map(str, emission.changed)),
    }
