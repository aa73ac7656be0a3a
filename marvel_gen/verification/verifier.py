"""Gate 1: a proof, or else a counterexample, or else an honest "unknown"."""

import math
import time
from concurrent.futures import Executor
from dataclasses import replace
from functools import lru_cache

from marvel_gen.dynamics.scaling import build_kernel, precision_advice
from marvel_gen.parallel.crew import Crew
from marvel_gen.problem.model import Branches, Numbers, Problem, Target
from marvel_gen.program.lowering import choose_build
from marvel_gen.verification import conclusions, logs, obstacles
from marvel_gen.verification.attempts import Attempt
from marvel_gen.verification.model import Model
from marvel_gen.verification.reachability import Prover, Search
from marvel_gen.verification.results import Verification, Witness

# Amounts of work, which unlike seconds give the same verdict on every machine.
_BEFORE_QUICK_FALSIFIER = 25_000_000
_THOROUGH_FALSIFIERS = (1_500_000_000, 1), (3_000_000_000, 8)  # when, and with what patience
_FOR_A_LOSS = 1_500_000_000
_BEFORE_GIVING_UP = 15_000_000_000


@lru_cache(maxsize=16)
def _prover(
    problem: Problem, target: Target | None, numbers: Numbers | None, branches: Branches | None
) -> Prover:
    return Prover(problem, build_kernel(problem, choose_build(problem, target, numbers, branches)))


def verify(
    problem: Problem,
    *,
    target: Target | None = None,
    numbers: Numbers | None = None,
    branches: Branches | None = None,
    timeout: float | None = None,
    executor: Executor | None = None,
) -> Verification:
    """Does the closed loop meet its spec, with the controller that `emit` would write?

    Without a `timeout` in seconds, it gives up after a fixed amount of work. A long proof
    uses all cores, or else the `executor`; the answer is the same.
    """
    prover = _prover(problem, target, numbers, branches)
    if timeout is None:
        result = decide(prover, _BEFORE_GIVING_UP, executor=executor)
    else:
        prover.warm_up()
        result = decide(prover, math.inf, time.monotonic() + timeout, executor)
    if not result.proved and (advice := precision_advice(problem, result.kernel.build)):
        return replace(result, reason=f"{result.reason} {advice}")
    return result


def decide(
    prover: Prover, work: float, deadline: float = math.inf, executor: Executor | None = None
) -> Verification:
    with Crew(executor, deadline) as crew:
        return _decide(Search(prover, prover.model.constants, deadline, crew), work)


def _decide(search: Search, work: float) -> Verification:
    """Reachability runs in spells. Between them, the other engines get their turns."""
    model = search.prover.model
    proof = search.run(min(_BEFORE_QUICK_FALSIFIER, work))
    if not proof:
        if verdict := _falsified(search, work, thorough=False) or _proved_exactly(search):
            return verdict
        search.run_first(work)  # over a long horizon, even that takes a while
        for spent, patience in _THOROUGH_FALSIFIERS:
            if (proof := search.run(min(spent, work))) or work < spent:
                break
            if verdict := _falsified(search, work, thorough=True, patience=patience):
                return verdict
    if proof := proof or search.run(work):
        return conclusions.proved(model, proof)
    return _refusal(search, obstacles.reason(model, search.first, search.exhausted), None)


def _falsified(
    search: Search, work: float, thorough: bool, patience: int = 1
) -> Verification | None:
    from marvel_gen.verification.falsifier import falsify  # late: most proofs do without

    model = search.prover.model
    if search.out_of_time:
        return None
    found = falsify(model.problem, model.kernel, search.deadline, thorough, patience)
    if not found:
        return None
    search.run_first(min(_FOR_A_LOSS, work))
    return _refusal(search, found.summary, found if found.verdict == "violated" else None)


def _proved_exactly(search: Search) -> Verification | None:
    model = search.prover.model
    if search.out_of_time or model.problem.plant.continuous:
        return None
    from marvel_gen.verification.smt.engine import prove_exactly  # late, as it loads Z3

    exact = prove_exactly(model.problem, model.kernel, search.deadline)
    return exact if exact and exact.proved else None


def _while_valid(model: Model, attempt: Attempt) -> Attempt:
    """After a bad reading the code gives its fallbacks, which a flow does not follow."""
    doubtful = logs.invalid_readings(model, attempt.log).any(axis=1)
    return attempt._replace(log=attempt.log[: doubtful.argmax()]) if doubtful.any() else attempt


def _refusal(search: Search, reason: str, witness: Witness | None) -> Verification:
    model, first = search.prover.model, search.first
    # Flows that only collect their jumping runs do not hold them all.
    complete = first and not first[0].claim.collects
    return Verification(
        "violated" if witness else "unknown",
        model.kernel,
        search.prover.loss(first) if first else math.inf,
        reason,
        flowpipe=conclusions.flowpipe(model, [_while_valid(model, first[0])]) if complete else None,
        counterexample=witness,
    )
