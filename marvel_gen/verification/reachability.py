"""The search for a proof by reachability: several efforts take turns, and each may split boxes."""

import heapq
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from marvel_gen.dynamics.tape import Floats
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Kernel
from marvel_gen.verification import logs
from marvel_gen.verification.attempts import Attempt, Attempter, Claim
from marvel_gen.verification.flows import Working
from marvel_gen.verification.goal_box import goal_box
from marvel_gen.verification.model import Model
from marvel_gen.verification.sets.forms import HIGH, LOW
from marvel_gen.verification.sets.layout import Aim, Effort

Argument = tuple[Claim, ...]  # together, these claims prove the spec
Proof = list[Attempt]  # proved attempts whose boxes cover those of an argument

QUICK = Effort(5e-4, coarsest=0, headroom=5, refinements=2, symbols=4, pieces=1, cuts=False)
FINE = Effort(5e-5, coarsest=0, headroom=7, refinements=4, symbols=6, pieces=1, cuts=False)
FINER = Effort(2e-6, coarsest=2, headroom=10, refinements=7, symbols=12, pieces=1, cuts=False)
FINEST = Effort(5e-8, coarsest=5, headroom=16, refinements=10, symbols=24, pieces=1, cuts=False)
_PIECES = 16, 64, 256, 1024
_HALVINGS = 14  # of one entry, before an effort is given up
_HEAD_START = 6  # how many times more work an effort waits for than the one before it
_LEAST_WORK = 20_000  # what Python adds to any attempt


class Score(NamedTuple):
    proved: bool
    loss: float  # over the periods reached; it can be 0 without a proof
    reached: float  # the share of the horizon that the flow got through


class Prover:
    """Keeps a problem's tapes, and never a verdict. Its methods may run in many threads at once."""

    def __init__(self, problem: Problem, kernel: Kernel) -> None:
        self.model = Model(problem, kernel)
        self.attempter = Attempter(self.model)
        self.arguments = list(_arguments(self.model))
        # Each time at which a parameter may have jumped needs a piece of its own.
        times = (
            self.model.settling(name) / problem.plant.period + 2 for name in self.model.loop.timers
        )
        self.least_pieces = (
            min(2 * math.ceil(math.prod(times)), 2048) if self.model.loop.timers else 1
        )

    def score(self, constants: Floats, effort: Effort = QUICK) -> Score:
        """For searches: one attempt with this table in place of `model.constants`."""
        scores = []
        for argument in self.arguments:
            tried = [finish(self._whole(claim, effort, constants)) for claim in argument]
            steps = self.model.problem.spec.steps
            reached = min(min(len(a.log) / steps, 1.0) if a.outcome else 1.0 for a in tried)
            loss = sum(self.loss(attempt) for attempt in tried)
            scores.append(Score(all(attempt.proved for attempt in tried), loss, reached))
            if scores[-1].proved:
                break
        return min(scores, key=lambda score: (not score.proved, -score.reached, score.loss))

    def loss(self, attempt: Attempt) -> float:
        return 0.0 if attempt.proved else logs.loss(self.model, attempt.log, attempt.claim.aim)

    def search(self, constants: Floats, failures: list[Attempt]) -> Working[Proof | None]:
        """Adds to `failures` each attempt at the first argument's whole box that fails."""
        spent = 0
        for work in (first := _Kept(self._whole(self.arguments[0][0], QUICK, constants))):
            spent += work
            yield work
        if first.result.proved:
            return [first.result]
        failures.append(first.result)
        efforts = self._efforts(first.result.forked)
        turns = [
            (
                _HEAD_START**rank * (spent + _LEAST_WORK),
                index,
                rank,
                self._split(argument, effort, constants, failures),
            )
            for index, (rank, effort, argument) in enumerate(
                (rank, effort, argument) for rank, effort in efforts for argument in self.arguments
            )
        ]
        heapq.heapify(turns)
        while turns:
            due, index, rank, splitting = turns[0]
            try:
                work = next(splitting) + _LEAST_WORK
            except StopIteration as stopped:
                if stopped.value:
                    return stopped.value  # type: ignore[no-any-return]
                heapq.heappop(turns)
                continue
            heapq.heapreplace(turns, (due + work * (1 + rank), index, rank, splitting))
            yield work
        return None

    def _whole(self, claim: Claim, effort: Effort, constants: Floats) -> Working[Attempt]:
        effort = (
            effort._replace(pieces=self.least_pieces)
            if effort.pieces < self.least_pieces
            else effort
        )
        return self.attempter.attempt(claim, effort, constants, whole=True)

    def _efforts(self, forked: bool) -> Iterator[tuple[int, Effort]]:
        """Each with its rank: the higher, the later it starts and the less time it gets."""
        least = self.least_pieces
        for rank, effort in enumerate((FINE, FINER, FINEST)):
            yield 2 * rank, effort._replace(pieces=least)
        cuts_goal = self.model.problem.spec.goal is not None
        for rank, pieces in enumerate(_PIECES, 0 if forked else 2 if cuts_goal else 3):
            yield rank, QUICK._replace(pieces=max(pieces, least * pieces // 8), cuts=True)
            yield rank + 3, FINER._replace(pieces=max(pieces, least), cuts=True)

    def _split(
        self, claims: Sequence[Claim], effort: Effort, constants: Floats, failures: list[Attempt]
    ) -> Working[Proof | None]:
        """Depth first, so that an effort that cannot succeed soon meets a tiny box and stops."""
        proof: Proof = []
        pending = [(claim, claim) for claim in claims]
        while pending:
            whole, claim = pending.pop()
            attempt = yield from self.attempter.attempt(claim, effort, constants, whole=False)
            if attempt.proved:
                proof.append(attempt)
                continue
            if claim is self.arguments[0][0]:
                failures.append(attempt)
            if (entry := attempt.split) is None:
                return None
            (low, high), (lowest, highest) = claim.ranges[entry], whole.ranges[entry]
            if (high - low) * 2**_HALVINGS <= highest - lowest:
                return None
            for end in LOW, HIGH:
                ranges = claim.ranges.copy()
                ranges[entry, end] = low / 2 + high / 2
                pending.append((whole, claim._replace(ranges=ranges)))
        return proof


class _Kept:
    """Iterates over a computation's work, then holds its result."""

    def __init__(self, working: Working[Attempt]) -> None:
        self.working = working

    def __iter__(self) -> Iterator[int]:
        self.result = yield from self.working


def finish(working: Working[Attempt]) -> Attempt:
    for _ in (kept := _Kept(working)):
        pass
    return kept.result


def _arguments(model: Model) -> Iterator[Argument]:
    spec, rows = model.problem.spec, model.system.rows
    initial = rows.defaults[rows.merged]
    if not spec.forever:
        aim = Aim.FINAL if spec.final else Aim.ARRIVE if spec.goal else Aim.NONE
        yield (Claim(initial, aim),)
        return
    yield (Claim(initial, Aim.RECUR if spec.goal else Aim.NONE, forever=True),)
    # Every run reaches the goal in time, and from anywhere around the goal does so again.
    if (around_goal := goal_box(model)) is not None:
        yield Claim(around_goal, Aim.ARRIVE, initial=False), Claim(initial, Aim.ARRIVE)
