"""The targets. Each is a printer, and a reader that shares no code with it."""

from collections.abc import Collection, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

from marvel_gen.codegen.interface import Export, Slot
from marvel_gen.codegen.seal import sealed
from marvel_gen.problem.model import Problem, Target
from marvel_gen.program.kernel import Kernel

if TYPE_CHECKING:
    from marvel_gen.codegen.integers import Arithmetic
    from marvel_gen.codegen.machine import Machine
    from marvel_gen.codegen.terms import Term


class Code(Protocol):
    """Emitted text, read back. It raises `CodeFault` at anything that it does not model."""

    def exported(self, slot: Slot) -> Export: ...

    def init(self) -> Mapping[Slot, "Term"]:
        """The state of a new controller."""

    def step(self, before: Mapping[Slot, "Term"]) -> Mapping[Slot, "Term"]:
        """The commands, the status and the next state, from the readings and the state."""


class Backend(Protocol):
    """The module `marvel_gen.codegen.TARGET.backend`."""

    CERTIFICATE_SUFFIX: str

    def write(self, problem: Problem, kernel: Kernel, name: str, proved: bool) -> dict[str, str]:
        """The text of each file, by its name. Each opens with the context's `banner`."""

    def read(
        self,
        files: Mapping[str, str],
        kernel: Kernel,
        name: str,
        exported: Collection[Slot],
        numbers: "Arithmetic",
        machine: "Machine",
    ) -> Code:
        """The Kernel is there for its interface: a reader never looks at its body."""


def backend(target: Target) -> Backend:
    return import_module(f"marvel_gen.codegen.{target}.backend")


def print_files(problem: Problem, kernel: Kernel, name: str, *, proved: bool) -> dict[str, str]:
    """The text of each file, by its name. Nothing is checked or written."""
    files = backend(kernel.build.target).write(problem, kernel, name, proved)
    return {file: sealed(text) for file, text in files.items()}
