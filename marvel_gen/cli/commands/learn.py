from typing import Annotated, Literal

import typer

from marvel_gen.cli.common import (
    JsonOption,
    NumbersOption,
    ProblemArgument,
    TargetOption,
    TimeoutOption,
)
from marvel_gen.cli.searching import OutputOption, PlotOption, SeedOption, run_search
from marvel_gen.errors import InputError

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
    source: ProblemArgument,
    output: OutputOption,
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
    from marvel_gen.synthesis.learning.pipeline import learn

    language = {"leaves": leaves, "depth": depth, "primitives": _named(primitive or [])}
    build = {"target": target, "numbers": numbers, "branches": branches}
    search = {"method": method, "seed": seed, "timeout": timeout}
    run_search(learn, source, output, plot, as_json, **language, **build, **search)


def _named(primitives: list[str]) -> dict[str, str]:
    formulas: dict[str, str] = {}
    for primitive in primitives:
        name, _, formula = (part.strip() for part in primitive.partition("="))
        if not formula or name in formulas:
            cause = f"`{name}` is given twice" if formula else f"`{primitive}` has no formula"
            raise InputError(cause, 'Write each as in "brake=-2*speed".', key="--primitive")
        formulas[name] = formula
    return formulas
