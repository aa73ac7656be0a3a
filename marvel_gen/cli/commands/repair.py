from typing import Annotated, Literal

import typer

from marvel_gen.cli.common import (
    BranchesOption,
    JsonOption,
    NumbersOption,
    ProblemArgument,
    SchedulerOption,
    TargetOption,
    TimeoutOption,
)
from marvel_gen.cli.searching import OutputOption, PlotOption, SeedOption, run_search

MethodOption = Annotated[
    Literal["evolution", "random-search"],
    typer.Option("--method", help="random-search is the method of the Marvel paper."),
]
KeepRewardOption = Annotated[
    bool, typer.Option("--keep-reward", help="Then raise the reward as far as a proof allows.")
]


def command(
    source: ProblemArgument,
    output: OutputOption,
    method: MethodOption = "evolution",
    keep_reward: KeepRewardOption = False,
    seed: SeedOption = 0,
    plot: PlotOption = None,
    target: TargetOption = None,
    numbers: NumbersOption = None,
    branches: BranchesOption = None,
    timeout: TimeoutOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Change the controller's numbers, as little as can be, until it is proved."""
    from marvel_gen.synthesis.repairing import repair

    build = {"target": target, "numbers": numbers, "branches": branches}
    search = {"method": method, "keep_reward": keep_reward, "seed": seed, "timeout": timeout}
    run_search(repair, source, output, plot, as_json, scheduler, **search, **build)
