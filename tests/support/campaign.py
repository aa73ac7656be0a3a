"""One trial of the soundness campaign: gate 1 against the simulator, on a random problem.

1. Verify the problem, and enclose it at some chosen efforts as well. No simulated run may leave a
   flowpipe or a proved range of readings, or come closer to failing than a reported margin.
2. Tighten a clause to just short of what the runs did, so that a proof takes refining. Check that.
3. Tighten it to just past what they did. Now nothing may prove it.
"""

import math
import random
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

import marvel_gen
from hil_sim.findings import Kind
from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.simulation.soundness import cross_check
from marvel_gen.verification import conclusions
from marvel_gen.verification.attempts import all_proved
from marvel_gen.verification.falsifier import falsify
from marvel_gen.verification.reachability import (
    FINE,
    FINER,
    FINEST,
    QUICK,
    Prover,
    Search,
    Splitter,
)
from marvel_gen.verification.results import Flowpipe, Verification
from marvel_gen.verification.smt.engine import prove_exactly
from marvel_gen.verification.tasks import Task
from marvel_gen.verification.verifier import decide
from support.random_problems import random_problem
from support.tightening import tightened, with_spec

WORK = 8_000_000  # for one verification
RUNS = 48
EFFORTS = {
    "fine": FINE,
    "finer": FINER._replace(headroom=6),
    "finest": FINEST._replace(coarsest=3, headroom=3),
    "few symbols": QUICK._replace(symbols=1),
    "2 pieces": QUICK._replace(pieces=2, cuts=True),
    "4 pieces": QUICK._replace(pieces=4, cuts=True),
    "16 pieces": QUICK._replace(pieces=16, cuts=True),
    "64 pieces": QUICK._replace(pieces=64, cuts=True),
    "16 finer pieces": FINER._replace(headroom=3, pieces=16, cuts=True),
}
_EXACT_SHARE = 0.1  # of the problems; Z3 is slow
_NEAR_SHARE = 0.3


@dataclass
class Trial:
    """`counts` says what was exercised. Any of `faults` is a fault in gate 1 or the simulator."""

    seed: int
    counts: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)


def run_trial(seed):
    trial, dice = Trial(seed), random.Random(-seed)
    problem = marvel_gen.loads(random_problem(seed), f"random_{seed}")
    methods = dice.sample(sorted(EFFORTS), 2) + ["exact"] * (dice.random() < _EXACT_SHARE)
    kernel = lower(problem, choose_build(problem))
    prover = Prover(problem, kernel)
    verdict = decide(prover, WORK)
    trial.counts[verdict.verdict] += 1
    answers = {"verify": verdict} | _answers(prover, methods, splitting=False)
    outcome = _check(trial, problem, answers)
    if trial.faults or Kind.SPEC in outcome.covered.first:
        return trial
    clause, truth = dice.choice(sorted(_simulated_margins(outcome).items()))
    if clause == "goal":
        _check_goal_margin(trial, problem, answers)
        if truth + 1 < problem.spec.steps:
            sooner = with_spec(problem, steps=problem.spec.steps - int(truth) - 1)
            _require_refusal(trial, sooner, kernel, methods, "with too few steps")
        return trial
    if verdict.proved and dice.random() < _NEAR_SHARE:
        amount = dice.uniform(verdict.margins[clause], truth)
        _check_near(trial, tightened(problem, clause, amount), kernel, methods[0], amount)
    amount = truth + _tolerance(outcome)
    false = tightened(problem, clause, amount)
    _require_refusal(trial, false, kernel, methods, f"{clause} tightened by {amount!r}")
    return trial


def _answers(prover, methods, splitting):
    answers = {method: _answer(prover, method, splitting) for method in methods}
    return {method: answer for method, answer in answers.items() if answer}


def _answer(prover, method, splitting):
    """What one engine or effort says within the budget, if anything."""
    model = prover.model
    if method == "exact":
        return prove_exactly(model.problem, model.kernel)
    if method == "search":
        proof = Search(prover, model.constants, math.inf).run(WORK)
        return proof and conclusions.proved(model, proof)
    argument = random.Random(method + model.problem.name).choice(prover.arguments)
    given = EFFORTS[method], model.constants
    solver = Splitter(prover, *given) if splitting else partial(prover.whole, *given)
    task, spent = Task(argument(solver)), 0
    while not task.done and spent < WORK:
        spent += task.advance()
    if task.done and all_proved(task.result):
        return conclusions.proved(model, task.result)
    # A flow from part of the box, or one that only collects its jumps, does not hold every run.
    if task.done and not (splitting or task.result[0].claim.collects):
        pipe = conclusions.flowpipe(model, task.result[:1])
        return Verification("unknown", model.kernel, math.inf, flowpipe=pipe)
    return None


def _check_near(trial, problem, kernel, method, amount):
    """The falsifier joins in, since it finds worse runs than the simulator's random ones."""
    answers = _answers(Prover(problem, kernel), ["search", method], splitting=True)
    if proofs := {f"{by}, tightened by {amount!r}": a for by, a in answers.items() if a.proved}:
        _check(trial, problem, proofs)
        if found := falsify(problem, kernel):
            trial.faults.append(f"{'; '.join(proofs)}: proved, but: {found.summary}")


def _require_refusal(trial, problem, kernel, methods, how):
    trial.counts["false specs"] += 1
    for method, answer in _answers(
        Prover(problem, kernel), ["search", *methods], splitting=True
    ).items():
        if answer.proved:
            trial.faults.append(f"{method}: proved {how}, which a simulated run breaks")


def _check(trial, problem, answers):
    """One simulation serves for all the answers, unless it refutes one."""
    together = _intersection(list(answers.values()))
    outcome = _simulate(trial, problem, together)
    for method, answer in answers.items():
        trial.counts["flowpipes"] += answer.flowpipe is not None
        trial.counts[f"proofs by {method.split(', ')[0]}"] += answer.proved
        for kind in "parts", "returns", "jumps", "reaches the goal":
            trial.counts[f"arguments with {kind!r}"] += kind in answer.argument
    if together.proved and any(answer.verdict == "violated" for answer in answers.values()):
        trial.faults.append("both proved and violated")
    if _refutations(together, outcome):
        for method, answer in answers.items():
            alone = _refutations(answer, _simulate(trial, problem, answer))
            trial.faults += [f"{method}: {refutation}" for refutation in alone]
    return outcome


def _simulate(trial, problem, answer):
    steps = problem.spec.steps
    if problem.spec.forever:
        steps = 80 if answer.proved else 2 * steps
    outcome = cross_check(problem, answer, runs=RUNS, seed=trial.seed, steps=steps)
    trial.counts["simulated steps"] += outcome.covered.steps
    return outcome


def _intersection(answers):
    """The strongest claim that the answers make together."""
    proofs = [answer for answer in answers if answer.proved]
    pipes = [answer.flowpipe for answer in answers if answer.flowpipe]
    pipe = None
    if pipes:
        samples, segments = _meet([p.samples for p in pipes]), _meet([p.segments for p in pipes])
        pipe = Flowpipe(pipes[0].states, samples, segments)
    if not proofs:
        return replace(answers[0], flowpipe=pipe)
    first = proofs[0]
    readings = _meet([np.array([given.proved for given in p.kernel.inputs]) for p in proofs])
    kernel = first.kernel.covering(readings.tolist(), first.kernel.proved_steps)
    margins = {clause: max(proof.margins[clause] for proof in proofs) for clause in first.margins}
    return replace(first, kernel=kernel, margins=margins, flowpipe=pipe)


def _meet(tables):
    """Of tables of [..., low or high], which may differ in length."""
    met = max(tables, key=len).copy()
    for table in tables:
        part = met[: len(table)]
        part[..., 0] = np.maximum(part[..., 0], table[..., 0])
        part[..., 1] = np.minimum(part[..., 1], table[..., 1])
    return met


def _simulated_margins(outcome):
    return {clause.removeprefix("safe."): margin for clause, margin in outcome.margins.items()}


def _tolerance(outcome):
    """How far a simulated margin may be from the true one."""
    return 1e-10 + 1e3 * outcome.integration_error


def _refutations(answer, outcome):
    found = [
        f"{kind.value}: {finding}"
        for kind, finding in outcome.covered.first.items()
        if answer.proved or kind is not Kind.SPEC
    ]
    for clause, seen in _simulated_margins(outcome).items():
        reported = answer.margins.get(clause, -math.inf)
        if clause != "goal" and reported > seen + _tolerance(outcome):
            found.append(
                f"`{clause}` has a reported margin of {reported!r}, but a run's is {seen!r}"
            )
    return found


def _check_goal_margin(trial, problem, answers):
    """The simulator measures a goal's margin in samples, so shrink the goal by the reported one."""
    margin, method = max((a.margins.get("goal", 0), method) for method, a in answers.items())
    if margin > 1e-6:
        smaller = with_spec(tightened(problem, "goal", margin - 1e-7), safe={})
        bare = Verification("unknown", answers[method].kernel, math.inf)
        if finding := _simulate(trial, smaller, bare).covered.first.get(Kind.SPEC):
            trial.faults.append(f"{method}: the goal's margin is not {margin!r}: {finding}")
