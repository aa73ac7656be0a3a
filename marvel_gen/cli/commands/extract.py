from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from marvel_gen.cli.common import (
    JsonOption,
    NumbersOption,
    TargetOption,
    TimeoutOption,
    exit_for,
    to_json,
)
from marvel_gen.cli.searching import EnvOption, OutputOption, SeedOption, SourceArgument
from marvel_gen.errors import InputError

if TYPE_CHECKING:
    from marvel_gen.synthesis.extraction.results import Extraction

_MOST_SHOWN = 31  # nodes
OracleOption = Annotated[
    str,
    typer.Option(
        "--oracle",
        metavar="F",
        help="F.onnx, a stable-baselines3 F.zip, or F.py:FUNCTION. Only the last runs code.",
    ),
]
NormalizationOption = Annotated[
    Path | None,
    typer.Option("--normalization", metavar="F.pkl", help="The agent's saved VecNormalize."),
]
MethodOption = Annotated[
    Literal["viper", "dagger"],
    typer.Option("--method", help="viper weighs each state by max Q - min Q; dagger does not."),
]
SplitsOption = Annotated[
    Literal["oblique", "axis"],
    typer.Option("--splits", help="Whether a guard may compare a sum of readings, or only one."),
]
NodesOption = Annotated[
    int, typer.Option("--max-nodes", min=1, metavar="N", help="Splits and leaves together.")
]
ToleranceOption = Annotated[
    float,
    typer.Option(
        "--tolerance", min=0, metavar="X", help="The share of the oracle's gain that may be lost."
    ),
]


def command(
    oracle: OracleOption,
    output: OutputOption,
    source: SourceArgument = None,
    env: EnvOption = None,
    normalization: NormalizationOption = None,
    method: MethodOption = "viper",
    splits: SplitsOption = "oblique",
    max_nodes: NodesOption = 255,
    tolerance: ToleranceOption = 0.01,
    seed: SeedOption = 0,
    target: TargetOption = None,
    numbers: NumbersOption = None,
    timeout: TimeoutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Turn a trained network into a small decision tree, and prove the tree."""
    from marvel_gen import load
    from marvel_gen.outputs import require_apart
    from marvel_gen.reporting.progress import progress_bar
    from marvel_gen.synthesis.extraction.extracting import extract
    from marvel_gen.synthesis.extraction.oracles import load_oracle

    if bool(source) == bool(env):
        raise InputError("name either a problem or --env ID")
    problem = load(source) if source else None
    require_apart([source, oracle, oracle.rpartition(":")[0], normalization], [output])
    with progress_bar("extract") as progress:
        result = extract(
            problem or str(env),
            load_oracle(oracle, normalization) if normalization else oracle,
            method=method,
            splits=splits,
            max_nodes=max_nodes,
            tolerance=tolerance,
            seed=seed,
            target=target,
            numbers=numbers,
            timeout=timeout,
            progress=progress,
        )
    result.save(output)
    name = problem.source if problem else str(env)
    document = {"problem" if problem else "env": name, "output": str(output), **result.to_json()}
    typer.echo(to_json(document) if as_json else _account(result, name, output))
    raise exit_for(result.proved)


def _account(result: "Extraction", name: str, output: Path) -> str:
    from marvel_gen.synthesis.extraction.results import SCOPE

    lines = [f"{name}: {'proved' if result.proved else 'not proved'}"]
    if result.tree.size <= _MOST_SHOWN:
        lines.append(indent(result.tree.program().rstrip(), "  "))
    lines.append(
        f"Nodes: {result.tree.size}. Reward: {result.reward:.4g} (the oracle's: "
        f"{result.oracle_reward:.4g}). Agreement with the oracle: {result.agreement:.1%}."
    )
    if not result.keeps_reward:
        lines.append("This tree loses more of the oracle's reward than --tolerance allows.")
    if result.proved:
        return "\n".join([*lines, SCOPE, f"Wrote {output}."])
    return "\n".join([*lines, result.reason, f"Wrote {output}, marked as unproved."])
