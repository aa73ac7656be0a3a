"""The certificate: what was proved of which files. `check` trusts none of it."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from marvel_gen import __version__
from marvel_gen.codegen.backends import backend
from marvel_gen.codegen.seal import BLANK_SEAL, sealed
from marvel_gen.problem.claims import claims
from marvel_gen.problem.files import builtin_names, read_problem
from marvel_gen.problem.model import Branches, Numbers, Problem, Target
from marvel_gen.program.kernel import Kernel, Optimize
from marvel_gen.program.loading import load, loads

PATTERN = "*.cert.json"
_LIBRARIES = ("numba", "numpy", "pycparser", "z3-solver")
_FileName = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class Source(_Record):
    """Where the problem is: at `path`, in `text` if it came from a string, or else built in."""

    name: _FileName
    sha256: str
    path: _FileName | None = None  # from the certificate's folder
    text: str | None = None

    def read(self, folder: Path) -> Problem:
        if self.text is not None:
            return loads(self.text, self.name)
        if self.path is not None:
            return load(os.path.normpath(folder.resolve() / self.path))
        return load(self.name)


class Certificate(_Record):
    format: Literal[1]
    seal: str
    name: str
    problem: Source
    target: Target
    numbers: Numbers
    branches: Branches
    optimize: Optimize
    files: dict[str, str]  # SHA-256, by name
    proved: tuple[str, ...]
    duration: str
    assumptions: tuple[str, ...]
    steps: int | None
    readings: dict[str, tuple[FiniteFloat, FiniteFloat] | None]
    tools: dict[str, str]

    @property
    def file_name(self) -> str:
        return self.name + backend(self.target).CERTIFICATE_SUFFIX

    @property
    def text(self) -> str:
        return sealed(self.model_dump_json(indent=2) + "\n")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def source_of(problem: Problem, folder: Path) -> Source:
    path = text = None
    if problem.path:
        file = problem.path.parent.resolve() / problem.path.name
        same_drive = file.drive == folder.resolve().drive
        path = Path(os.path.relpath(file, folder.resolve()) if same_drive else file).as_posix()
    elif problem.name not in builtin_names() or read_problem(problem.name).text != problem.text:
        text = problem.text
    return Source(name=problem.name, sha256=problem.digest, path=path, text=text)


def certify(
    problem: Problem, source: Source, kernel: Kernel, name: str, files: Mapping[str, str]
) -> Certificate:
    return Certificate(
        format=1,
        seal=BLANK_SEAL,
        name=name,
        problem=source,
        **asdict(kernel.build),
        optimize=kernel.optimize,
        files={file: digest(text) for file, text in files.items()},
        **asdict(claims(problem)),
        steps=kernel.proved_steps,
        readings={given.name: given.proved for given in kernel.inputs},
        tools={"marvel-gen": __version__} | {library: version(library) for library in _LIBRARIES},
    )
