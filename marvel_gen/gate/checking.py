"""Are the files in a folder still proved? Both gates run again, on the files as they are."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from marvel_gen import __version__
from marvel_gen.codegen.backends import print_files
from marvel_gen.codegen.equivalence import code_fault
from marvel_gen.codegen.seal import has_seal
from marvel_gen.codegen.spelling import code_name
from marvel_gen.errors import InputError
from marvel_gen.gate.certificate import PATTERN, Certificate, certify, digest, source_of
from marvel_gen.gate.emission import why_unproved
from marvel_gen.gate.ranges import supports, with_ranges
from marvel_gen.gate.writing import read_text
from marvel_gen.outputs import Location
from marvel_gen.program.kernel import Kernel
from marvel_gen.verification.results import Verification
from marvel_gen.verification.verifier import verify

_CODE_SUFFIXES = (".c", ".h", ".py")


@dataclass(frozen=True)
class Check:
    passed: tuple[str, ...]  # the names of certificates that hold
    failures: dict[str, str]  # why not, by file name

    @property
    def proved(self) -> bool:
        return not self.failures


class _Failure(Exception):
    """Why a certificate does not hold."""


def check(
    folder: Location,
    *,
    timeout: float | None = None,
    executor: Executor | None = None,
) -> Check:
    """Check every certificate in the folder, and that no emitted code there lacks one."""
    root = Path(folder)
    if not root.is_dir():
        raise InputError("is not a folder", "Give the folder that `emit` wrote.", file=str(root))
    passed, failures, covered = [], {}, set[str]()
    for path in sorted(root.glob(PATTERN)):
        try:
            certificate = _read_certificate(path)
            covered |= certificate.files.keys()
            _check(certificate, root, partial(verify, timeout=timeout, executor=executor))
            passed.append(path.name)
        except (_Failure, InputError, OSError) as failure:
            failures[path.name] = str(failure)
    failures |= dict.fromkeys(_uncovered_code(root, covered), "no certificate covers it")
    if not passed and not failures:
        raise InputError("holds no certificate", "Run `marvel-gen emit` first.", file=str(root))
    return Check(tuple(passed), failures)


def _uncovered_code(folder: Path, covered: set[str]) -> list[str]:
    code = (path for path in sorted(folder.iterdir()) if path.suffix in _CODE_SUFFIXES)
    others = (path for path in code if path.name not in covered and path.is_file())
    return [path.name for path in others if has_seal(read_text(path))]


def _read_certificate(path: Path) -> Certificate:
    """Its layout does not matter, nor its seal: each claim is proved again."""
    try:
        return Certificate.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"])
        raise _Failure(f"not a certificate of format 1: {where}{first['msg']}") from None


def _check(certificate: Certificate, folder: Path, gate_1: Callable[..., Verification]) -> None:
    files = _certified_files(certificate, folder)
    problem = certificate.problem.read(folder)
    if problem.digest != certificate.problem.sha256:
        raise _Failure(f"{problem.source} has changed since the code was emitted")
    name = code_name(problem, certificate.name)
    build = certificate.model_dump(include={"target", "numbers", "branches"})
    kernel = _proved_kernel(gate_1(problem, **build), certificate)
    if fault := code_fault(problem, kernel, name, files):
        raise _Failure(f"the code is not the proved Kernel: {fault}{_version_note(certificate)}")
    # Gate 2 skips comments, and the claims are in them.
    if files != print_files(problem, kernel, name, proved=True):
        raise _Failure(f"the text is not what `emit` writes{_version_note(certificate)}")
    honest = certify(problem, source_of(problem, folder), kernel, name, files)
    for key, value in honest:
        if key not in ("seal", "tools") and getattr(certificate, key) != value:
            raise _Failure(f"the certificate's `{key}` is not what was proved")


def _certified_files(certificate: Certificate, folder: Path) -> dict[str, str]:
    files, present = {}, {path.name for path in folder.iterdir() if path.is_file()}
    for name, expected in certificate.files.items():
        if name not in present:
            raise _Failure(f"{name} is missing")
        files[name] = read_text(folder / name)
        if digest(files[name]) != expected:
            raise _Failure(f"{name} has changed since it was certified; formatting counts too")
    return files


def _proved_kernel(result: Verification, claim: Certificate) -> Kernel:
    """Gate 1's Kernel, with the certificate's ranges if gate 1 supports them."""
    if not result.proved:
        raise _Failure(why_unproved(result))
    ranges, nearest = [], result.kernel.format.nearest
    for given in result.kernel.inputs:
        claimed = claim.readings.get(given.name)
        if not supports(given.proved, claimed):
            raise _Failure(
                f"the range of `{given.name}` is {claimed}, but {given.proved} is proved"
                f"{_version_note(claim)}"
            )
        ranges.append(claimed and (nearest(Fraction(claimed[0])), nearest(Fraction(claimed[1]))))
    return replace(with_ranges(result.kernel, ranges), optimize=claim.optimize)


def _version_note(certificate: Certificate) -> str:
    """Another version may print other text, or prove other ranges."""
    writer = certificate.tools.get("marvel-gen")
    return "" if writer == __version__ else f" (by marvel-gen {writer}; this is {__version__})"
