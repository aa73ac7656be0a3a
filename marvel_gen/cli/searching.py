"""What the commands that search for a controller share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from marvel_gen.cli.common import exit_for, to_json

if TYPE_CHECKING:
    from marvel_gen.synthesis.results import Repair

SourceArgument = Annotated[
    str | None, typer.Argument(metavar="PROBLEM", help="A problem file, or the name of a built-in.")
]
EnvOption = Annotated[
    str | None,
    typer.Option("--env", metavar="ID", help="Use Gymnasium instead of a problem; never proved."),
]
OutputOption = Annotated[
    Path, typer.Option("--output", "-o", metavar="OUT.toml", help="The problem file to write.")
]
SeedOption = Annotated[
    int,
    typer.Option(
        "--seed", min=0, metavar="N", help="One seed gives one result, unless time runs out."
    ),
]
PlotOption = Annotated[
    Path | None,
    typer.Option("--plot", metavar="F.png", help="Plot the loss per iteration (png, svg or pdf)."),
]


def run_search(
    search: Callable[..., "Repair"],
    source: str,
    output: Path,
    plot: Path | None,
    as_json: bool,
    scheduler: str | None = None,
    **options: object,
) -> None:
    """Run `repair`, `harden` or `learn` with these options, write its result, and exit."""
    from marvel_gen import load
    from marvel_gen.outputs import require_apart, require_picture
    from marvel_gen.parallel.executors import cluster
    from marvel_gen.reporting.progress import progress_bar

    problem = load(source)
    require_apart([problem.path], [output, plot])
    require_picture(plot)
    with cluster(scheduler) as executor, progress_bar(search.__name__) as progress:
        if executor:
            options["executor"] = executor
        result = search(problem, progress=progress, **options)
    result.save(output)
    if plot:
        from marvel_gen.reporting.loss_plot import plot_loss

        plot_loss(result.history, plot, problem.name)
    document = {"problem": problem.source, "output": str(output), **result.to_json()}
    typer.echo(to_json(document) if as_json else _account(result, output))
    raise exit_for(result.proved)


def _account(result: "Repair", output: Path) -> str:
    width = max((len(change.name) for change in result.changes), default=0)
    lines = [
        f"  {name:{width}}  {old:>12.10g} -> {new:.10g}"
        + (f"  ({new / old - 1:+.1%})" if old else "")
        for name, old, new in result.changes
    ]
    lines += [f"  {line}" for line in result.program.splitlines()]
    lines = lines or ["  No number was changed."]
    if not result.proved:
        saved = f"Wrote the best attempt to {output}, marked as unproved."
        return "\n".join([f"{result.given.source}: not proved", *lines, result.reason, saved])
    if result.operations:
        before, after = result.operations
        lines.append(f"Operations in a step: {after}, from {before} ({before - after} saved).")
    if result.rewards:
        plain, kept = result.rewards
        lines.append(f"Mean reward: {kept:.5g}, from {plain:.5g} after plain repair.")
    if margins := result.verification.margins_in_words:
        lines.append(f"Margins, at least: {margins}")
    return "\n".join([f"{result.given.source}: proved", *lines, f"Wrote {output}."])
