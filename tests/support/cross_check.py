"""A campaign with the Kernel alone, held against what gate 1 said. It needs no compiler."""

from hil_sim.campaign import Campaign
from hil_sim.plans import Outcome, Plan
from hil_sim.runner import Bench
from marvel_gen.problem.model import Problem
from marvel_gen.simulation.campaigns import horizon
from marvel_gen.simulation.reference import BatchKernel
from marvel_gen.simulation.translation import claim_of, system_of
from marvel_gen.verification.results import Verification


def cross_check(
    problem: Problem,
    verification: Verification,
    *,
    runs: int = 64,
    worst_case: int = 0,
    seed: int = 0,
    steps: int | None = None,
) -> Outcome:
    """In `.covered.first`, a FLOWPIPE or STATUS finding refutes gate 1; SPEC does if it proved."""
    kernel = verification.kernel
    bench = Bench(system_of(problem, kernel), BatchKernel(kernel), None, claim_of(verification))
    return Campaign(bench, Plan(steps or horizon(problem), runs, worst_case, seed=seed)).run()
