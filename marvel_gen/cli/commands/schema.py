import json

import typer


def command() -> None:
    """Print the problem file's JSON Schema, for an editor's completion and checks."""
    from marvel_gen.problem.schema import json_schema

    typer.echo(json.dumps(json_schema(), indent=2))
