"""`write_harness`: what a board must run for `sim --device serial:PORT`."""

from pathlib import Path
from typing import NamedTuple, Unpack

from marvel_gen.errors import InputError
from marvel_gen.gate.certificate import PATTERN
from marvel_gen.gate.writing import write_all
from marvel_gen.outputs import Location
from marvel_gen.problem.model import Problem
from marvel_gen.simulation.harness import print_harness
from marvel_gen.simulation.options import Rig, RigOptions
from marvel_gen.simulation.subject import prepare


class Harness(NamedTuple):
    paths: tuple[Path, ...]  # none if a gate refused
    reason: str


def write_harness(
    problem: Problem, output: Location = "harness", **options: Unpack[RigOptions]
) -> Harness:
    """Write the proved code and a harness around it, if both gates pass."""
    folder = Path(output)
    if any(folder.glob(PATTERN)):
        cause = "holds certified code, and a harness is no part of that"
        raise InputError(cause, "Choose another folder with -o.", file=str(folder))
    subject = prepare(problem, Rig(**options))
    if not subject.proved:
        return Harness((), subject.reason)
    files = dict([*subject.files.items(), print_harness(subject)])
    write_all(folder, files)
    return Harness(tuple(folder / name for name in files), "")
