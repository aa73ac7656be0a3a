import typer

from marvel_gen.cli.common import JsonOption, to_json


def command(as_json: JsonOption = False) -> None:
    """Show the built-in problems."""
    from marvel_gen.problem.files import builtin_summaries

    summaries = builtin_summaries()
    if as_json:
        typer.echo(to_json({"problems": summaries}))
        return
    for name, summary in summaries.items():
        typer.echo(f"{name:20} {summary}")
