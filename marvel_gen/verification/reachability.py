"""The search for a proof by reachability: several efforts take turns, and each may split boxes."""

import heapq
import time
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

from marvel_gen.dynamics.tape import Floats
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Kernel
from marvel_gen.verification import boxes, logs
from marvel_gen.verification.arguments import arguments, initial_claim
from marvel_gen.verification.attempts import Attempt, Attempter, Claim, all_proved
from marvel_gen.verification.model import Model
from marvel_gen.verification.sets.layout import Effort
from marvel_gen.verification.tasks import Task, Working

QUICK = Effort(5e-4, coarsest=0, headroom=5, refinements=2, symbols=12, pieces=1, cuts=False)
FINE = Effort(5e-5, coarsest=0, headroom=7, refinements=4, symbols=24, pieces=1, cuts=False)
FINER = Effort(2e-6, coarsest=2, headroom=10, refinements=7, symbols=48, pieces=1, cuts=False)
FINEST = Effort(5e-8, coarsest=5, headroom=16, refinements=10, symbols=96, pieces=1, cuts=False)
_PIECES = 32, 128, 512, 1536
_FEWEST_PIECES_WITH_JUMPS = 32
_HALVINGS = 14  # of one entry, before an effort is given up
_HEAD_START = 4  # how many times more work an effort waits for than one of the rank before
_AFTER_INDUCTION_OVER_JUMPS = 3  # ranks
_LEAST_WORK = 50_000  # what Python adds to any turn


class Score(NamedTuple):
    proved: bool
    loss: float  # over the periods reached; it can be 0 without a proof
    reached: float  # the share of its horizon that the worst flow got through


class Prover:
    """Keeps a problem's tapes, and never a verdict. Its methods may run in many threads at once."""

    def __init__(self, problem: Problem, kernel: Kernel) -> None:
        self.model = Model(problem, kernel)
        self.attempter = Attempter(self.model)
        self.arguments = list(arguments(self.model))

    def warm_up(self) -> None:
        """Compile, if that is still to do, so that it does not use up a time limit."""
        claim = initial_claim(self.model)._replace(periods=1, forever=False)
        Task(self.attempter.attempt(claim, QUICK, self.model.constants, whole=False)).finish()

    def score(self, constants: Floats, effort: Effort = QUICK) -> Score:
        """For searches: how near a proof is, without splitting, with these `model.constants`."""
        scores = []
        for argument in self.arguments:
            tried = Task(argument(partial(self.whole, effort, constants))).finish()
            reached = min(min(len(a.log) / a.claim.periods, 1) if a.outcome else 1 for a in tried)
            scores.append(Score(all_proved(tried), self.loss(tried), reached))
            if scores[-1].proved or tried[0].claim.collects:
                break
        return min(scores, key=lambda score: (not score.proved, -score.reached, score.loss))

    def loss(self, attempts: list[Attempt]) -> float:
        return sum(
            (logs.loss(self.model, a.log, a.claim.aim) for a in attempts if not a.proved), 0.0
        )

    def whole(
        self, effort: Effort, constants: Floats, claim: Claim, _: bool
    ) -> Working[list[Attempt]]:
        """A solver that never splits."""
        return [
            (yield from self.attempter.attempt(claim, self.adapted(claim, effort), constants, True))
        ]

    def adapted(self, claim: Claim, effort: Effort) -> Effort:
        """Runs that jumped at different times need pieces of their own."""
        if self.model.loop.timers and not claim.collects:
            return effort._replace(pieces=max(effort.pieces, _FEWEST_PIECES_WITH_JUMPS))
        return effort


class Splitter:
    """A solver that halves a box where it fails.

    It goes depth first, so an effort that cannot succeed soon meets a tiny box and stops.
    """

    def __init__(self, prover: Prover, effort: Effort, constants: Floats) -> None:
        self.prover, self.effort, self.constants = prover, effort, constants
        self.failures_in_a_row = 0

    def __call__(self, claim: Claim, may_split: bool) -> Working[list[Attempt]]:
        if not may_split:
            return (yield from self.prover.whole(self.effort, self.constants, claim, may_split))
        proof, pending, effort = [], [claim.box], self.prover.adapted(claim, self.effort)
        while pending:
            part = claim._replace(box=pending.pop())
            attempt = yield from self.prover.attempter.attempt(part, effort, self.constants, False)
            self.failures_in_a_row = 0 if attempt.proved else self.failures_in_a_row + 1
            if attempt.proved:
                proof.append(attempt)
                continue
            if (entry := attempt.split) is None:
                return [attempt]
            (low, high), (lowest, highest) = part.box.residuals[entry], claim.box.residuals[entry]
            if (high - low) * 2**_HALVINGS <= highest - lowest:
                return [attempt]
            pending += boxes.halves(part.box, entry)
        return proof


class _Turn(NamedTuple):
    due: int
    order: int  # breaks ties
    rank: int
    splitter: Splitter
    task: Task[list[Attempt]]


class Search:
    """Work is counted, not timed, so the outcome is the same on any machine until `deadline`."""

    def __init__(self, prover: Prover, constants: Floats, deadline: float) -> None:
        self.prover, self.constants, self.deadline = prover, constants, deadline
        self.spent = 0
        self.first: list[Attempt] = []  # the quick attempts at the first argument, once made
        self._task = Task(self._search())

    @property
    def exhausted(self) -> bool:
        return self._task.done

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    def run(self, work: float) -> list[Attempt] | None:
        """Go on until so much work has been done in all. Returns a proof, if there is one yet."""
        while not self._task.done and self.spent < work and not self.out_of_time:
            self.spent += self._task.advance()
        return self._task.result if self._task.done else None

    def run_first(self, work: float) -> None:
        """Go on only until the first attempts are made."""
        while not self.first and self.spent < work and not self.out_of_time:
            self.spent += self._task.advance()

    def _search(self) -> Working[list[Attempt] | None]:
        prover, constants = self.prover, self.constants
        self.first = yield from prover.arguments[0](partial(prover.whole, QUICK, constants))
        if all_proved(self.first):
            return self.first
        turns: list[_Turn] = []
        for (rank, effort), argument in product(self._efforts(), prover.arguments):
            if self.first[0].claim.collects and argument is not prover.arguments[0]:
                rank += _AFTER_INDUCTION_OVER_JUMPS
            splitter, due = Splitter(prover, effort, constants), _HEAD_START**rank * self.spent
            heapq.heappush(turns, _Turn(due, len(turns), rank, splitter, Task(argument(splitter))))
        while turns:
            turn = heapq.heappop(turns)
            work = turn.task.advance() + _LEAST_WORK
            if not turn.task.done:
                price = (1 + turn.rank) * (1 + turn.splitter.failures_in_a_row // 2)
                heapq.heappush(turns, turn._replace(due=turn.due + work * price))
            elif all_proved(turn.task.result):
                return turn.task.result
            yield work
        return None

    def _efforts(self) -> Iterator[tuple[int, Effort]]:
        """Each with its rank: the higher, the later it starts and the less time it gets."""
        yield from ((0, QUICK), (0, FINE), (2, FINER), (4, FINEST))
        model = self.prover.model
        if model.fences:
            forked = any(attempt.forked for attempt in self.first)
            for rank, pieces in enumerate(_PIECES, 0 if forked else 1):
                yield rank, QUICK._replace(symbols=6, pieces=pieces, cuts=True)
                yield rank + 3, FINER._replace(pieces=pieces, cuts=True)
        for rank, pieces in enumerate(_PIECES[1:] if model.loop.timers else (), 1):
            yield rank, QUICK._replace(pieces=pieces)
