"""A problem as a Gymnasium environment. Gymnasium is imported only when one is made."""

from typing import TYPE_CHECKING

from marvel_gen.errors import import_extra
from marvel_gen.problem.model import Problem

if TYPE_CHECKING:
    from marvel_gen.synthesis.learning.problem_env import ProblemEnv


def make_env(problem: Problem) -> "ProblemEnv":
    """The problem's plant, sensors and reward as a Gymnasium environment. No controller is used."""
    import_extra("gymnasium")
    from marvel_gen.synthesis.learning.problem_env import ProblemEnv

    return ProblemEnv(problem)
