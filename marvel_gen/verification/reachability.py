"""The search for a proof by reachability: several efforts take turns, and each may split boxes."""

import heapq
import time
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

from marvel_gen.dynamics.tape import Floats
from marvel_gen.parallel.crew import Crew
from marvel_gen.parallel.shipping import built_once
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Kernel
from marvel_gen.verification import efforts, logs
from marvel_gen.verification.arguments import Argument, arguments, initial_claim
from marvel_gen.verification.attempts import Attempt, Attempter, Claim, all_proved
from marvel_gen.verification.efforts import QUICK, Ladder
from marvel_gen.verification.lookahead import Lookahead, Rival
from marvel_gen.verification.model import Model
from marvel_gen.verification.sets.layout import Effort
from marvel_gen.verification.splitting import Cover, Halving, Supply
from marvel_gen.verification.tasks import Task, Working

_HEAD_START = 4  # how many times more work an effort waits for than one of the rank before
_AFTER_INDUCTION_OVER_JUMPS = 3  # ranks by which other arguments trail that one
# An effort gets so many times less work until the one below fails, and until it proves a part.
_UNTIL_NEEDED, _UNTIL_A_PART_IS_PROVED = 8, 4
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

    def __reduce__(self) -> tuple[object, ...]:
        return self._recipe

    @cached_property
    def _recipe(self) -> tuple[object, ...]:
        return built_once(_rebuilt, self.model.problem, self.model.kernel, _tapes(self.model))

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
        failed = [attempt for attempt in attempts if not attempt.proved]
        return sum((logs.loss(self.model, a.log, a.claim.aim) for a in failed), 0.0)

    def whole(
        self, effort: Effort, constants: Floats, claim: Claim, _may_split: bool
    ) -> Working[list[Attempt]]:
        """A solver that never splits."""
        effort = self.adapted(claim, effort)
        return [(yield from self.attempter.attempt(claim, effort, constants, whole=True))]

    def adapted(self, claim: Claim, effort: Effort) -> Effort:
        if _follows_jumps(self.model, claim.collects):
            return effort._replace(pieces=max(effort.pieces, efforts.FEWEST_PIECES_WITH_JUMPS))
        return effort


def _tapes(model: Model) -> bytes:
    return model.code.tobytes() + model.constants.tobytes()


def _rebuilt(problem: Problem, kernel: Kernel, tapes: bytes) -> Prover:
    """A table of constants that is sent to a worker must mean there what it means here."""
    prover = Prover(problem, kernel)
    if _tapes(prover.model) != tapes:
        raise RuntimeError("this worker makes other tapes of the same problem")
    return prover


class Splitter:
    """A solver that halves a box where it fails.

    It goes depth first, so an effort that cannot succeed soon meets a tiny box and stops.
    """

    def __init__(
        self, prover: Prover, effort: Effort, constants: Floats, supply: Supply = Cover.extend
    ) -> None:
        self.prover, self.effort, self.constants, self.supply = prover, effort, constants, supply
        self.failures_in_a_row, self.has_proved, self.has_failed = 0, False, False
        self.cover: Cover | None = None  # the latest

    def __call__(self, claim: Claim, may_split: bool) -> Working[list[Attempt]]:
        if not may_split:
            return (yield from self.prover.whole(self.effort, self.constants, claim, may_split))
        effort = self.prover.adapted(claim, self.effort)
        halving = Halving(self.prover, claim, effort, self.constants)
        self.cover = cover = Cover(halving, self.supply)
        proof = []
        while cover.pending:
            attempt = yield from cover.next_attempt()
            self.failures_in_a_row = 0 if attempt.proved else self.failures_in_a_row + 1
            self.has_proved |= attempt.proved
            self.has_failed |= not attempt.proved
            if (rest := halving.rest(cover.pending.pop(), attempt)) is None:
                return [attempt]
            cover.pending += rest
            if attempt.proved:
                proof.append(attempt)
        return proof


class _Turn(NamedTuple):
    due: int
    order: int  # breaks ties
    rank: int
    splitter: Splitter
    below: Splitter | None  # the effort before it on its ladder
    task: Task[list[Attempt]]

    @property
    def price(self) -> int:
        """By how much a unit of its work puts off its next turn."""
        price = (1 + self.rank) * (1 + self.splitter.failures_in_a_row // 2)
        if self.below and not self.below.has_failed:
            price *= _UNTIL_NEEDED
        return price if self.splitter.has_proved else _UNTIL_A_PART_IS_PROVED * price


def _rivals(turns: list[_Turn]) -> list[Rival]:
    return [Rival(t.splitter.cover, t.due, t.price) for t in turns if t.splitter.cover]


class Search:
    """Work is counted, not timed, so the outcome is the same on any machine until `deadline`."""

    def __init__(
        self, prover: Prover, constants: Floats, deadline: float, crew: Crew | None = None
    ) -> None:
        self.prover, self.constants, self.deadline, self.crew = prover, constants, deadline, crew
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
            self._advance()
        return self._task.result if self._task.done else None

    def run_first(self, work: float) -> None:
        """Go on only until the first attempts are made."""
        while not self.first and self.spent < work and not self.out_of_time:
            self._advance()

    def _advance(self) -> None:
        try:
            self.spent += self._task.advance()
        except TimeoutError:
            if not self.out_of_time:  # it is a caller's time that is up
                raise

    def _search(self) -> Working[list[Attempt] | None]:
        prover, constants = self.prover, self.constants
        self.first = yield from prover.arguments[0](partial(prover.whole, QUICK, constants))
        if all_proved(self.first):
            return self.first
        turns: list[_Turn] = []
        supply = Lookahead(self.crew, partial(_rivals, turns)).supply if self.crew else Cover.extend
        for argument, ladder in self._ladders():
            below = None
            for rank, effort in ladder:
                splitter = Splitter(prover, effort, constants, supply)
                due, task = _HEAD_START**rank * self.spent, Task(argument(splitter))
                heapq.heappush(turns, _Turn(due, len(turns), rank, splitter, below, task))
                below = splitter
        while turns:
            turn = turns[0]
            work = turn.task.advance() + _LEAST_WORK
            heapq.heappop(turns)
            if not turn.task.done:
                heapq.heappush(turns, turn._replace(due=turn.due + work * turn.price))
            elif all_proved(turn.task.result):
                return turn.task.result
            yield work
        return None

    def _ladders(self) -> Iterator[tuple[Argument, Ladder]]:
        model, by_jumps = self.prover.model, self.first[0].claim.collects
        forked = any(attempt.forked for attempt in self.first)
        for index, argument in enumerate(self.prover.arguments):
            collects = by_jumps and index == 0
            lowest = _AFTER_INDUCTION_OVER_JUMPS if by_jumps and not collects else 0
            yield argument, efforts.finer(lowest)
            if model.fences:
                for ladder in efforts.cutting(lowest if forked else lowest + 1):
                    yield argument, ladder
            if _follows_jumps(model, collects):
                yield argument, efforts.with_jumps(lowest + 1)


def _follows_jumps(model: Model, collects: bool) -> bool:
    """Whether runs that jump at different times need pieces of their own."""
    return len(model.loop.timers) > (1 if collects else 0)
