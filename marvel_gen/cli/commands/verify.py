from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from marvel_gen.cli.common import (
    BranchesOption,
    JsonOption,
    NumbersOption,
    SchedulerOption,
    TargetOption,
    TimeoutOption,
    exit_for,
    to_json,
)
from marvel_gen.errors import InputError

if TYPE_CHECKING:
    from marvel_gen import Problem, Verification


def command(
    sources: Annotated[
        list[str], typer.Argument(metavar="PROBLEM...", help="Problem files, or built-ins' names.")
    ],
    flowpipe: Annotated[
        Path | None, typer.Option(metavar="F.json", help="Write bounds on every run.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="F.png", help="Draw them, with runs (png, svg or pdf).")
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="F.xml", help="Write the verdicts as JUnit XML.")
    ] = None,
    target: TargetOption = None,
    numbers: NumbersOption = None,
    branches: BranchesOption = None,
    timeout: TimeoutOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Prove that the closed loop meets its spec, or find a run that does not."""
    from marvel_gen import load
    from marvel_gen.junit import Check, to_junit
    from marvel_gen.outputs import require_apart, require_picture, write_text
    from marvel_gen.parallel.executors import cluster
    from marvel_gen.reporting.progress import proof_bar
    from marvel_gen.verification.batches import verify_all

    problems = list(map(load, sources))
    if len(problems) > 1 and (flowpipe or plot):
        raise InputError("--flowpipe and --plot take one problem", "Run it once for each.")
    require_apart([problem.path for problem in problems], [flowpipe, plot, junit])
    require_picture(plot)
    build = {"target": target, "numbers": numbers, "branches": branches}
    with cluster(scheduler) as executor, proof_bar("verify"):
        results = verify_all(problems, timeout=timeout, executor=executor, **build)
    verdicts = list(zip(problems, results, strict=True))
    text = _table(verdicts) if len(verdicts) > 1 else _account(*verdicts[0])
    if as_json:
        documents = [_document(*verdict) for verdict in verdicts]
        typer.echo(to_json({"problems": documents} if len(documents) > 1 else documents[0]))
    else:
        typer.echo(text)
    if flowpipe:
        _write_flowpipe(results[0], flowpipe)
    if plot:
        _plot(problems[0], results[0], plot)
    if junit:
        checks = [Check(p.source, r.proved, f"{r.verdict}: {r.reason}") for p, r in verdicts]
        write_text(junit, to_junit("verify", checks, text))
    raise exit_for(all(result.proved for result in results))


def _write_flowpipe(result: "Verification", path: Path) -> None:
    from marvel_gen.outputs import write_text

    if result.flowpipe:
        write_text(path, to_json(result.flowpipe.to_json()))
    else:
        typer.echo(f"{path} was not written: this verdict has no flowpipe.", err=True)


def _plot(problem: "Problem", result: "Verification", path: Path) -> None:
    from marvel_gen.reporting.figures import save_plot
    from marvel_gen.reporting.scene import scene_of_verdict

    save_plot(scene_of_verdict(problem, result), path)


def _document(problem: "Problem", result: "Verification") -> dict[str, object]:
    from marvel_gen.problem.claims import claims

    claimed = {"claims": asdict(claims(problem))} if result.proved else {}
    return {"problem": problem.source, **result.to_json(), **claimed}


def _account(problem: "Problem", result: "Verification") -> str:
    from marvel_gen.problem.claims import claims

    lines = [result.reason]
    if result.proved:
        how, margins = f"How: {result.argument}", f"Margins, at least: {result.margins_in_words}"
        lines = [*claims(problem).lines(), how, margins]
    return "\n".join([f"{problem.source}: {result.verdict}", *lines])


def _table(verdicts: list[tuple["Problem", "Verification"]]) -> str:
    width, lines = max(len(problem.source) for problem, _ in verdicts), []
    for problem, result in verdicts:
        lasting = "for ever" if problem.spec.forever else f"for {problem.spec.steps} steps"
        detail = f"{lasting}; margins {result.margins_in_words}" if result.proved else result.reason
        lines.append(f"{problem.source:{width}}  {result.verdict:8}  {detail}")
    count = sum(result.proved for _, result in verdicts)
    return "\n".join([*lines, f"{count} of {len(verdicts)} proved"])
