"""The targets. Each is a printer, and a reader that shares no code with it."""

from marvel_gen.codegen.c.printer import print_c
from marvel_gen.codegen.seal import sealed
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Kernel


def print_files(problem: Problem, kernel: Kernel, name: str, *, proved: bool) -> dict[str, str]:
    """The text of each file, by its name. Nothing is checked or written."""
    return {file: sealed(text) for file, text in print_c(problem, kernel, name, proved).items()}
