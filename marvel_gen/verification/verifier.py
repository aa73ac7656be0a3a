"""Gate 1: proof first, then a counterexample, and otherwise an honest "unknown"."""

import math
import time
from functools import lru_cache

from marvel_gen.problem.model import Branches, Numbers, Problem, Target
from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.verification import conclusions
from marvel_gen.verification.reachability import Prover, Search
from marvel_gen.verification.results import Verification

# Amounts of work, which unlike seconds give the same verdict on every machine.
_BEFORE_QUICK_FALSIFIER = 5_000_000
_BEFORE_THOROUGH_FALSIFIER = 500_000_000
_BEFORE_GIVING_UP = 20_000_000_000


@lru_cache(maxsize=16)
def _prover(
    problem: Problem, target: Target | None, numbers: Numbers | None, branches: Branches | None
) -> Prover:
    return Prover(problem, lower(problem, choose_build(problem, target, numbers, branches)))


def verify(
    problem: Problem,
    *,
    target: Target | None = None,
    numbers: Numbers | None = None,
    branches: Branches | None = None,
    timeout: float | None = None,
) -> Verification:
    """Does the closed loop meet its spec, with the controller that `emit` would write?

    Without a `timeout` in seconds, it gives up after a fixed amount of work.
    """
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    prover = _prover(problem, target, numbers, branches)
    model, search = prover.model, Search(prover, prover.model.constants, deadline)
    if proof := search.run(_BEFORE_GIVING_UP if timeout is None else math.inf):
        return conclusions.proved(model, proof)
    return _unknown(prover, search)


def _unknown(prover: Prover, search: Search) -> Verification:
    model = prover.model
    if not search.failures:
        reason = "Time ran out before the first enclosure was complete. Try a longer --timeout."
        return Verification("unknown", model.kernel, math.inf, reason)
    first = search.failures[0]
    advice = "Try narrower ranges, a spec with more margin, or `marvel-gen repair`."
    if not search.exhausted:
        advice = "Try a longer --timeout, narrower ranges, or `marvel-gen repair`."
    return Verification(
        "unknown",
        model.kernel,
        prover.loss(first),
        f"{conclusions.reason(model, first)} {advice}",
        flowpipe=conclusions.flowpipe(model, [first]),
    )
