"""The code under test, and what it is held against."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from marvel_gen.codegen.backends import print_files
from marvel_gen.errors import InputError
from marvel_gen.gate import prove
from marvel_gen.gate.certificate import PATTERN, Certificate
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Kernel
from marvel_gen.simulation.files import read_text
from marvel_gen.simulation.options import Rig
from marvel_gen.verification.results import Verification


@dataclass(frozen=True)
class Subject:
    problem: Problem
    verification: Verification
    kernel: Kernel
    name: str
    files: Mapping[str, str]
    reason: str  # why the files are not proved; empty if they are

    @property
    def proved(self) -> bool:
        return not self.reason


def prepare(problem: Problem, rig: Rig) -> Subject:
    """Run both gates. Code that they refuse is printed all the same, in memory."""
    if rig.code is not None:
        rig = _as_certified(problem, Path(rig.code), rig)
    emission = prove(
        problem,
        target=rig.target,
        numbers=rig.numbers,
        branches=rig.branches,
        name=rig.name,
        timeout=rig.timeout,
        executor=rig.executor,
    )
    kernel, name, reason = emission.kernel, emission.name, emission.reason
    files = emission.files or print_files(problem, kernel, name, proved=False)
    if rig.code is not None:
        on_disk = {file: read_text(Path(rig.code, file)) for file in files}
        if on_disk != files and not reason:
            reason = f"the files in {rig.code} are not what `emit` writes for this problem"
        files = on_disk
    return Subject(problem, emission.verification, kernel, name, files, reason)


def _as_certified(problem: Problem, folder: Path, rig: Rig) -> Rig:
    """The choices that were left open are those that the folder's files were emitted with."""
    if not folder.is_dir():
        raise InputError("is not a folder", "Give the folder that `emit` wrote.", file=str(folder))
    try:
        found = [Certificate.model_validate_json(read_text(path)) for path in folder.glob(PATTERN)]
    except ValidationError:
        fix = "Run `marvel-gen emit` again."
        raise InputError("holds a damaged certificate", fix, file=str(folder)) from None
    found = [c for c in found if rig.name in (None, c.name) and rig.target in (None, c.target)]
    found = [c for c in found if c.problem.name == problem.name] or found
    if len(found) > 1:
        fix = "Choose one with --name or --target."
        raise InputError("holds several controllers", fix, file=str(folder))
    if not found:
        return rig
    [only] = found
    numbers, branches = rig.numbers or only.numbers, rig.branches or only.branches
    return replace(rig, name=only.name, target=only.target, numbers=numbers, branches=branches)
