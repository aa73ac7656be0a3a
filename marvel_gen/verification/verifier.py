"""Gate 1's public entry."""

from marvel_gen.problem.model import Branches, Numbers, Problem, Target
from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.verification.results import Verification


def verify(
    problem: Problem,
    *,
    target: Target | None = None,
    numbers: Numbers | None = None,
    branches: Branches | None = None,
    timeout: float | None = None,
) -> Verification:
    """Does the closed loop meet its spec, with the controller that `emit` would write?"""
    kernel = lower(problem, choose_build(problem, target, numbers, branches))
    return Verification("unknown", kernel, float("inf"), "no engine handles this problem")
