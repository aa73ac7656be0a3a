"""Gate 1's engines and efforts one at a time. Easy problems seldom reach them through `verify`."""

import math
import random
import time
from dataclasses import replace
from functools import partial

import numpy as np

from marvel_gen.verification import conclusions
from marvel_gen.verification.attempts import all_proved
from marvel_gen.verification.efforts import CUTTING, FINE, FINER, FINEST, QUICK
from marvel_gen.verification.reachability import Search, Splitter
from marvel_gen.verification.results import Flowpipe, Verification
from marvel_gen.verification.smt.engine import prove_exactly
from marvel_gen.verification.tasks import Task

WORK = 5_000_000  # for one verification
# A flow pauses only between periods, so the headroom bounds what one period may cost.
EFFORTS = {
    "fine": FINE._replace(headroom=4),
    "finer": FINER._replace(headroom=4),
    "finest": FINEST._replace(coarsest=3, headroom=2),
    "few symbols": QUICK._replace(symbols=2),
    "2 pieces": QUICK._replace(pieces=2, cuts=True),
    "4 pieces": CUTTING._replace(pieces=4),
    "1 round piece": CUTTING._replace(facets=6),
    "4 round pieces": CUTTING._replace(pieces=4, facets=6),
    "24 pieces": CUTTING._replace(pieces=24),
    "96 pieces": CUTTING._replace(pieces=96),
    "16 finer pieces": FINER._replace(headroom=2, pieces=16, cuts=True),
}
_WORK_OF_A_TURN = 100_000  # in Python
_EXACT_SECONDS = 1


def answers_of(prover, methods, splitting):
    """A method is an effort, "search" or "exact". Those that have nothing to say are left out."""
    answers = {method: _answer(prover, method, splitting) for method in methods}
    return {method: answer for method, answer in answers.items() if answer}


def _answer(prover, method, splitting):
    model = prover.model
    if method == "exact":
        return prove_exactly(model.problem, model.kernel, time.monotonic() + _EXACT_SECONDS)
    if method == "search":
        proof = Search(prover, model.constants, math.inf).run(WORK)
        return proof and conclusions.proved(model, proof)
    given = EFFORTS[method], model.constants
    solver = Splitter(prover, *given) if splitting else partial(prover.whole, *given)
    argument = random.Random(method + model.problem.name).choice(prover.arguments)
    task, spent = Task(argument(solver)), 0
    while not task.done and spent < WORK:
        spent += task.advance() + _WORK_OF_A_TURN
    if task.done and all_proved(task.result):
        return conclusions.proved(model, task.result)
    # A flow from part of the box, or one that only collects its jumps, does not hold every run.
    if task.done and not (splitting or task.result[0].claim.collects):
        pipe = conclusions.flowpipe(model, task.result[:1])
        return Verification("unknown", model.kernel, math.inf, flowpipe=pipe)
    return None


def intersection(answers):
    """The strongest claim that the answers make together."""
    pipe = None
    if pipes := [answer.flowpipe for answer in answers if answer.flowpipe]:
        samples, segments = _meet([p.samples for p in pipes]), _meet([p.segments for p in pipes])
        pipe = Flowpipe(pipes[0].states, samples, segments)
    if not (proofs := [answer for answer in answers if answer.proved]):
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
