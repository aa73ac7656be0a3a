from pathlib import Path
from textwrap import indent
from typing import Annotated, Any, Literal

import typer

from marvel_gen.cli.common import (
    Exit,
    JsonOption,
    NumbersOption,
    TargetOption,
    TimeoutOption,
    to_json,
)
from marvel_gen.cli.searching import (
    EnvOption,
    OutputOption,
    PlotOption,
    SeedOption,
    SourceArgument,
    run_search,
)
from marvel_gen.errors import InputError

SafeOption = Annotated[
    list[str] | None,
    typer.Option("--safe", metavar="NAME=LOW:HIGH", help="With --env: a range to keep s0, ... in."),
]
LeavesOption = Annotated[
    Literal["auto", "affine", "constant", "pid", "blend"],
    typer.Option("--leaves", help="What a branch computes. auto is affine, with memory if needed."),
]
DepthOption = Annotated[int, typer.Option("--depth", metavar="N", help="The most `if`s to use.")]
PrimitiveOption = Annotated[
    list[str] | None,
    typer.Option("--primitive", metavar="NAME=FORMULA", help="A law to blend. Give two or more."),
]
MethodOption = Annotated[
    Literal["auto", "reinforcement"],
    typer.Option("--method", help="reinforcement trains even where a first guess would do."),
]
BranchesOption = Annotated[
    Literal["hard", "smooth"] | None,
    typer.Option(
        "--branches", help="How `if` chooses. Default: smooth, unless there are `values`."
    ),
]


def command(
    output: OutputOption,
    source: SourceArgument = None,
    env: EnvOption = None,
    safe: SafeOption = None,
    leaves: LeavesOption = "auto",
    depth: DepthOption = 2,
    primitive: PrimitiveOption = None,
    method: MethodOption = "auto",
    seed: SeedOption = 0,
    plot: PlotOption = None,
    target: TargetOption = None,
    numbers: NumbersOption = None,
    branches: BranchesOption = None,
    timeout: TimeoutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find a short controller that is proved, from the plant and the spec alone."""
    primitives = _named(primitive, "--primitive", "brake=-2*speed")
    shared: dict[str, Any] = {"leaves": leaves, "depth": depth, "primitives": primitives}
    shared |= {"seed": seed, "timeout": timeout}
    build = {"target": target, "numbers": numbers, "branches": branches}
    if bool(source) == bool(env):
        raise InputError("name either a problem or --env ID")
    if env and (plot or any(build.values())):
        raise InputError("--plot, --target, --numbers and --branches need a problem, not --env")
    if source and safe:
        raise InputError("--safe goes with --env", "A problem has `safe` in its [spec].")
    if env:
        _train(env, output, as_json, safe=_ranges(safe), **shared)
    elif source:
        from marvel_gen.synthesis.learning.pipeline import learn

        run_search(learn, source, output, plot, as_json, method=method, **shared, **build)


def _train(env: str, output: Path, as_json: bool, **options: Any) -> None:
    from marvel_gen.outputs import require_apart, write_text
    from marvel_gen.reporting.progress import progress_bar
    from marvel_gen.synthesis.learning.unproved import train

    require_apart([], [output])
    with progress_bar("learn") as progress:
        result = train(env, progress=progress, **options)
    write_text(output, result.text)
    reason = "The plant is known only from its runs, so there is nothing to prove it on."
    document = {"env": env, "output": str(output), "verdict": "unknown", "reason": reason}
    figures = {"program": result.program, "reward": result.reward, "model_loss": result.model_loss}
    lines = [f"{env}: not proved", indent(result.program.rstrip(), "  ")]
    lines.append(f"Mean reward: {result.reward:.5g}.")
    if result.model_loss is not None:
        lines.append(f"Safety loss on a model fitted to its runs: {result.model_loss:.3g}.")
    lines += [reason, f"Wrote {output}, marked as unproved."]
    typer.echo(to_json(document | figures) if as_json else "\n".join(lines))
    raise typer.Exit(Exit.REFUSED)


def _named(entries: list[str] | None, option: str, example: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for entry in entries or []:
        name, _, value = (part.strip() for part in entry.partition("="))
        if not value or name in values:
            cause = f"`{name}` is given twice" if value else f"`{entry}` has no value"
            raise InputError(cause, f'Write each as in "{example}".', key=option)
        values[name] = value
    return values


def _ranges(entries: list[str] | None) -> dict[str, tuple[float, float]]:
    ranges, example = {}, "s2=-0.1:0.1"
    for name, ends in _named(entries, "--safe", example).items():
        low, _, high = ends.partition(":")
        try:
            ranges[name] = float(low), float(high)
        except ValueError:
            fix = f'Write it as in "{example}"; an end may be inf.'
            raise InputError(f"`{ends}` is not a range", fix, key="--safe") from None
    return ranges
