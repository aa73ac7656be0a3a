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
from marvel_gen.errors import InputError


def command(
    source: ProblemArgument,
    output: OutputOption,
    seed: SeedOption = 0,
    plot: PlotOption = None,
    target: TargetOption = None,
    numbers: NumbersOption = None,
    branches: BranchesOption = None,
    timeout: TimeoutOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Turn smooth branches into hard ones, which cost less, and prove the result."""
    from marvel_gen.synthesis.hardening import harden

    if branches == "smooth":
        raise InputError("`harden` always gives hard branches", "Use `repair` for smooth ones.")
    build = {"target": target, "numbers": numbers}
    run_search(
        harden, source, output, plot, as_json, scheduler, seed=seed, timeout=timeout, **build
    )
