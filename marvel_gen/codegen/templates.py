"""Filling in a target's templates, and the comments that open every emitted file."""

import re
import shlex
import textwrap
from collections.abc import Iterable
from functools import cache
from importlib import resources

import jinja2

from marvel_gen.codegen.interface import Role
from marvel_gen.codegen.seal import BLANK_SEAL
from marvel_gen.codegen.spelling import in_ascii
from marvel_gen.problem.claims import claims
from marvel_gen.problem.model import Problem
from marvel_gen.program import sigmoid
from marvel_gen.program.counts import FIXED
from marvel_gen.program.kernel import Kernel, Status
from marvel_gen.program.lowering import controller_of

_UNPROVED = "NOT PROVED. This code is for simulation only."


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


def printable(text: str) -> str:
    """One line of ASCII, with no backslash that could join it to the next."""
    return re.sub(r"[^ -~]|\\", " ", in_ascii(text).expandtabs(4))


def commented(lines: Iterable[str], prefix: str, width: int) -> str:
    """The lines wrapped with a hanging indent, each row behind the prefix."""
    rows, room = [], width - len(prefix)
    for line in lines:
        hanging = " " * (len(line) - len(line.lstrip(" -")) + 2)
        rows += textwrap.wrap(line, room, subsequent_indent=hanging, break_on_hyphens=False) or [""]
    return "\n".join((prefix + row).rstrip() for row in rows)


def common_context(problem: Problem, kernel: Kernel, name: str, proved: bool) -> dict[str, object]:
    """What every target's templates are given."""
    return {
        "name": name,
        "problem": problem,
        "kernel": kernel,
        "is_fixed": kernel.format is FIXED,
        "banner": _banner(problem, kernel, name),
        "verdict": claims(problem).lines() if proved else [_UNPROVED],
        "program": textwrap.dedent(controller_of(problem).program).strip("\n").splitlines(),
        "routine": sigmoid,
        "Role": Role,
        "Status": Status,
    }


def _banner(problem: Problem, kernel: Kernel, name: str) -> list[str]:
    source, build = problem.path.name if problem.path else problem.name, kernel.build
    size = " --optimize size" if kernel.optimize == "size" and build.target == "c" else ""
    return [
        f"Generated code ({BLANK_SEAL}). To change it, edit the problem and run",
        f"  marvel-gen emit {shlex.quote(printable(source))} --name {name}"
        f" --target {build.target} --numbers {build.numbers} --branches {build.branches}{size}",
    ]
