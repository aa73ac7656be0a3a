"""Reading a problem together with its program, so that a fault in either shows at once."""

from marvel_gen.outputs import Location
from marvel_gen.problem.files import parse_problem, read_problem
from marvel_gen.problem.model import Problem
from marvel_gen.program.lowering import check_program


def load(source: Location) -> Problem:
    """Read a problem file, or the built-in problem of this name. Raises `InputError`."""
    return _with_program_read(read_problem(source))


def loads(text: str, name: str = "controller") -> Problem:
    """Read a problem from the text of its file. Raises `InputError`."""
    return _with_program_read(parse_problem(text, name))


def _with_program_read(problem: Problem) -> Problem:
    if problem.controller and problem.controller.program.strip():
        check_program(problem)
    return problem
