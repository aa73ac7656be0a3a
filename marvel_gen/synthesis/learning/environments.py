"""To and from Gymnasium, which is imported only here and only when it is needed."""

from typing import TYPE_CHECKING, Any

from marvel_gen.errors import MissingToolError
from marvel_gen.problem.model import Problem

if TYPE_CHECKING:
    from marvel_gen.synthesis.learning.problem_env import ProblemEnv


def import_gymnasium() -> Any:
    try:
        import gymnasium
    except ImportError as error:
        raise MissingToolError(
            "Gymnasium is not installed. Run: pip install 'marvel-gen[learn]'"
        ) from error
    return gymnasium


def make_env(problem: Problem) -> "ProblemEnv":
    """The problem's plant, sensors and reward as a Gymnasium environment. No controller is used."""
    import_gymnasium()
    from marvel_gen.synthesis.learning.problem_env import ProblemEnv

    return ProblemEnv(problem)
