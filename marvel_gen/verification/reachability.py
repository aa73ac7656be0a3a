"""The search for a proof by reachability: several efforts take turns, and each may split boxes."""

import heapq
import math
import time
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from marvel_gen.dynamics.tape import Floats
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Kernel
from marvel_gen.verification import logs
from marvel_gen.verification.attempts import Attempt, Attempter, Claim
from marvel_gen.verification.goal_box import goal_box
from marvel_gen.verification.model import Model
from marvel_gen.verification.sets.forms import HIGH, LOW
from marvel_gen.verification.sets.layout import Aim, Effort
from marvel_gen.verification.tasks import Task, Working

Argument = tuple[Claim, ...]  # together, these claims prove the spec
Proof = list[Attempt]  # proved attempts whose boxes cover those of an argument

QUICK = Effort(5e-4, coarsest=0, headroom=5, refinements=2, symbols=12, pieces=1, cuts=False)
FINE = Effort(5e-5, coarsest=0, headroom=7, refinements=4, symbols=24, pieces=1, cuts=False)
FINER = Effort(2e-6, coarsest=2, headroom=10, refinements=7, symbols=48, pieces=1, cuts=False)
FINEST = Effort(5e-8, coarsest=5, headroom=16, refinements=10, symbols=96, pieces=1, cuts=False)
_PIECES = 16, 64, 256, 1024
_MOST_PIECES = 2048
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
            min(2 * math.ceil(math.prod(times)), _MOST_PIECES) if self.model.loop.timers else 1
        )

    def score(self, constants: Floats, effort: Effort = QUICK) -> Score:
        """For searches: one attempt with this table in place of `model.constants`."""
        scores = []
        for argument in self.arguments:
            tried = [Task(self.whole(claim, effort, constants)).finish() for claim in argument]
            steps = self.model.problem.spec.steps
            reached = min(min(len(a.log) / steps, 1.0) if a.outcome else 1.0 for a in tried)
            loss = sum(self.loss(attempt) for attempt in tried)
            scores.append(Score(all(attempt.proved for attempt in tried), loss, reached))
            if scores[-1].proved:
                break
        return min(scores, key=lambda score: (not score.proved, -score.reached, score.loss))

    def loss(self, attempt: Attempt) -> float:
        return 0.0 if attempt.proved else logs.loss(self.model, attempt.log, attempt.claim.aim)

    def whole(self, claim: Claim, effort: Effort, constants: Floats) -> Working[Attempt]:
        if effort.pieces < self.least_pieces:
            effort = effort._replace(pieces=self.least_pieces)
        return self.attempter.attempt(claim, effort, constants, whole=True)


class Search:
    """Work is counted, not timed, so the outcome is the same on any machine until `deadline`."""

    def __init__(self, prover: Prover, constants: Floats, deadline: float) -> None:
        self.prover, self.constants, self.deadline = prover, constants, deadline
        self.spent = 0
        self.failures: list[Attempt] = []  # from the whole initial box; the quick one first
        self._task = Task(self._search())

    @property
    def exhausted(self) -> bool:
        return self._task.done

    def run(self, work: float) -> Proof | None:
        """Go on until so much work has been done in all."""
        while not self._task.done and self.spent < work and time.monotonic() < self.deadline:
            self.spent += self._task.advance()
        return self._task.result if self._task.done else None

    def _search(self) -> Working[Proof | None]:
        arguments = self.prover.arguments
        first = yield from self.prover.whole(arguments[0][0], QUICK, self.constants)
        if first.proved:
            return [first]
        self.failures.append(first)
        plans = enumerate(product(self._efforts(first.forked), arguments))
        turns = [
            (
                _HEAD_START**rank * (self.spent + _LEAST_WORK),
                index,
                rank,
                Task(self._split(claims, effort)),
            )
            for index, ((rank, effort), claims) in plans
        ]
        heapq.heapify(turns)
        while turns:
            due, index, rank, task = heapq.heappop(turns)
            work = task.advance() + _LEAST_WORK
            if not task.done:
                heapq.heappush(turns, (due + work * (1 + rank), index, rank, task))
            elif task.result:
                return task.result
            yield work
        return None

    def _efforts(self, forked: bool) -> Iterator[tuple[int, Effort]]:
        """Each with its rank: the higher, the later it starts and the less time it gets."""
        least = self.prover.least_pieces
        for rank, effort in enumerate((FINE, FINER, FINEST)):
            yield 2 * rank, effort._replace(pieces=least)
        cuts_goal = self.prover.model.problem.spec.goal is not None
        for rank, pieces in enumerate(_PIECES, 0 if forked else 2 if cuts_goal else 3):
            yield (
                rank,
                QUICK._replace(
                    pieces=min(max(pieces, least * pieces // 8), _MOST_PIECES), cuts=True
                ),
            )
            yield rank + 3, FINER._replace(pieces=max(pieces, least), cuts=True)

    def _split(self, claims: Sequence[Claim], effort: Effort) -> Working[Proof | None]:
        """Depth first, so that an effort that cannot succeed soon meets a tiny box and stops."""
        proof: Proof = []
        pending = [(claim, claim) for claim in claims]
        while pending:
            whole, claim = pending.pop()
            attempt = yield from self.prover.attempter.attempt(
                claim, effort, self.constants, whole=False
            )
            if attempt.proved:
                proof.append(attempt)
                continue
            if claim is self.prover.arguments[0][0]:
                self.failures.append(attempt)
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
