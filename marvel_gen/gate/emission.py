"""Both gates, and then the files."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from pathlib import Path

from marvel_gen.codegen.backends import print_files
from marvel_gen.codegen.equivalence import code_fault
from marvel_gen.codegen.spelling import code_name
from marvel_gen.gate.certificate import certify, source_of
from marvel_gen.gate.ranges import with_room
from marvel_gen.gate.writing import write_all
from marvel_gen.outputs import Location
from marvel_gen.problem.model import Branches, Numbers, Problem, Target
from marvel_gen.program.kernel import Kernel, Optimize
from marvel_gen.program.lowering import require_choice
from marvel_gen.verification.results import Verification
from marvel_gen.verification.verifier import verify


@dataclass(frozen=True)
class Emission:
    """If a gate refused, there are no files, and `reason` says why."""

    name: str
    verification: Verification  # gate 1's answer
    kernel: Kernel  # what the files are proved to be
    reason: str = ""
    files: Mapping[str, str] = field(default_factory=dict)  # the code, by file name
    paths: tuple[Path, ...] = ()  # where `emit` put it, and the certificate
    changed: tuple[Path, ...] = ()  # those of `paths` that were not there already

    @property
    def proved(self) -> bool:
        return bool(self.files)


def prove(
    problem: Problem,
    *,
    target: Target | None = None,
    numbers: Numbers | None = None,
    branches: Branches | None = None,
    name: str | None = None,
    optimize: Optimize = "speed",
    timeout: float | None = None,
    executor: Executor | None = None,
) -> Emission:
    """Run both gates, and give the code without writing it."""
    name = code_name(problem, name)
    require_choice(optimize, Optimize)
    result = verify(
        problem,
        target=target,
        numbers=numbers,
        branches=branches,
        timeout=timeout,
        executor=executor,
    )
    if not result.proved:
        return Emission(name, result, result.kernel, why_unproved(result))
    kernel = replace(with_room(result.kernel), optimize=optimize)
    files = print_files(problem, kernel, name, proved=True)
    if fault := code_fault(problem, kernel, name, files):
        return Emission(name, result, kernel, f"the code is not proved to be the Kernel: {fault}")
    return Emission(name, result, kernel, files=files)


def why_unproved(result: Verification) -> str:
    verdict = "violated" if result.verdict == "violated" else "not proved"
    return f"the spec is {verdict}: {result.reason}"


def emit(
    problem: Problem,
    output: Location = "generated",
    *,
    target: Target | None = None,
    numbers: Numbers | None = None,
    branches: Branches | None = None,
    name: str | None = None,
    optimize: Optimize = "speed",
    timeout: float | None = None,
    executor: Executor | None = None,
) -> Emission:
    """Write the code and its certificate to a folder if both gates pass, and nothing otherwise."""
    emission = prove(
        problem,
        target=target,
        numbers=numbers,
        branches=branches,
        name=name,
        optimize=optimize,
        timeout=timeout,
        executor=executor,
    )
    if not emission.proved:
        return emission
    folder = Path(output)
    source = source_of(problem, folder)
    certificate = certify(problem, source, emission.kernel, emission.name, emission.files)
    files = {**emission.files, certificate.file_name: certificate.text}
    changed = write_all(folder, files)
    return replace(emission, paths=tuple(folder / name for name in files), changed=tuple(changed))
