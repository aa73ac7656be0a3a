from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from marvel_gen.cli.common import (
    BranchesOption,
    JsonOption,
    NameOption,
    NumbersOption,
    ProblemArgument,
    SchedulerOption,
    TargetOption,
    TimeoutOption,
    exit_for,
    to_json,
)
from marvel_gen.errors import InputError

if TYPE_CHECKING:
    from marvel_gen import Problem, Simulation

_DEVICES = "host, cortex-m0, cortex-m4f, rv32, micropython, serial:PORT, or kernel (no compiler)."


def _count(text: str, least: int) -> Any:
    return typer.Option(metavar="N", min=least, help=text)


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


def command(
    source: ProblemArgument,
    device: Annotated[str, typer.Option(metavar="D", help=_DEVICES)] = "host",
    runs: Annotated[int | None, _count("Default: 200, or 4 on a board.", 1)] = None,
    steps: Annotated[
        int | None, _count("Of a run. Default: the spec's; thrice if endless.", 1)
    ] = None,
    faults: Annotated[
        int | None, _count("More runs, with a sensor fault. Default: to 30.", 0)
    ] = None,
    seed: Annotated[int | None, _count("Default: 0.", 0)] = None,
    code: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Run these files as they are on disk.")
    ] = None,
    replay: Annotated[
        Path | None, _file("A counterexample (JSON) or logged readings (CSV).")
    ] = None,
    record: Annotated[Path | None, _file("Keep the first runs, if all passes.")] = None,
    against: Annotated[Path | None, _file("Fail unless the runs are as recorded.")] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(
            metavar="X", min=0, max=0.5, help="Of a signal's size. Default: 1e-6; for a log, 1e-3."
        ),
    ] = None,
    csv: Annotated[Path | None, _file("Write every sample of every run.")] = None,
    junit: Annotated[Path | None, _file("Write the checks as JUnit XML.")] = None,
    plot: Annotated[Path | None, _file("Draw the first runs (png, svg or pdf).")] = None,
    name: NameOption = None,
    target: TargetOption = None,
    numbers: NumbersOption = None,
    branches: BranchesOption = None,
    timeout: TimeoutOption = None,
    patience: Annotated[
        float, typer.Option(metavar="S", min=0.01, max=3600, help="Wait S seconds for the device.")
    ] = 5.0,
    baud: Annotated[int, _count("Of a serial port.", 1)] = 115200,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the emitted code in closed loop, and check the spec, the Kernel and the flowpipe."""
    from marvel_gen.outputs import require_apart, require_picture, write_text
    from marvel_gen.parallel.executors import cluster
    from marvel_gen.program.loading import load
    from marvel_gen.reporting.progress import campaign_bar
    from marvel_gen.simulation import campaigns, replays
    from marvel_gen.simulation.options import RigOptions

    problem = load(source)
    require_apart([problem.path, replay, record, against, csv], [junit, plot])
    require_picture(plot)
    rig = RigOptions(
        device=device,
        code=code,
        name=name,
        target=target,
        numbers=numbers,
        branches=branches,
        timeout=timeout,
        patience=patience,
        baud=baud,
    )
    plan: dict[str, Any] = {"runs": runs, "steps": steps, "faults": faults, "seed": seed}
    plan |= {"record": record, "against": against}
    plan = {option: value for option, value in plan.items() if value is not None}
    if replay and plan:
        raise InputError(f"--replay cannot go with --{next(iter(plan))}")
    with cluster(scheduler) as executor, campaign_bar() as progress:
        rig["executor"] = executor
        if replay:
            result = replays.replay(problem, replay, csv=csv, tolerance=tolerance, **rig)
        else:
            plan["progress"] = progress
            result = campaigns.simulate(problem, csv=csv, tolerance=tolerance, **plan, **rig)
    typer.echo(to_json(result.to_json()) if as_json else result)
    if record and not as_json:
        typer.echo(f"Wrote {record}" if result.passed else f"{record} was not written.")
    if junit:
        write_text(junit, result.to_junit())
    if plot:
        _plot(problem, result, plot)
    raise exit_for(result.passed)


def _plot(problem: "Problem", result: "Simulation", path: Path) -> None:
    from marvel_gen.reporting.figures import save_plot
    from marvel_gen.reporting.scene import scene_of_traces

    if result.traces and len(result.traces.rows):
        title = f"{problem.name} on {result.device}"
        save_plot(scene_of_traces(problem, title, result.traces), path)
    else:
        typer.echo(f"{path} was not written: no run was made in closed loop.", err=True)
