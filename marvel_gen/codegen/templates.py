"""Filling in a target's templates, and the banner that opens every emitted file."""

from functools import cache
from importlib import resources

import jinja2

from marvel_gen.codegen.seal import BLANK_SEAL
from marvel_gen.problem.claims import claims
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Build


@cache
def template(path: str) -> jinja2.Template:
    environment = jinja2.Environment(
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.from_string(
        resources.files("marvel_gen.targets").joinpath(path).read_text("utf-8")
    )


def banner(problem: Problem, build: Build, name: str) -> list[str]:
    source = problem.path.name if problem.path else problem.name
    return [
        f"Generated code ({BLANK_SEAL}). To change it, edit the problem and run",
        f"  marvel-gen emit {source} --name {name}"
        f" --target {build.target} --numbers {build.numbers} --branches {build.branches}",
    ]


def verdict(problem: Problem, proved: bool) -> list[str]:
    return claims(problem).lines() if proved else ["NOT PROVED. This code is for simulation only."]
