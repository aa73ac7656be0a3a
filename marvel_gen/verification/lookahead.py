"""Keeps a crew busy with the attempts that a search will want soonest. It decides nothing."""

import heapq
import time
from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from marvel_gen.parallel.crew import Crew, Job
from marvel_gen.verification.sets.sheared import ShearedBox
from marvel_gen.verification.splitting import Cover, Halving, Trail, key_of

_ALONE = 0.05  # seconds of attempts before it is worth asking for help
_SLICE, _REMOTE_SLICE = 0.02, 0.1  # seconds that a job should take
_REMOTE_GROWTH = 4  # an attempt cannot be paused and sent, so each job at it starts anew
_LEAST_GUESS = 2_000_000  # of the work that an untried box holds


class Rival(NamedTuple):
    """A cover that takes turns: the next at `due`, and later by `price` for each unit of work."""

    cover: Cover
    due: int
    price: int


class Lookahead:
    def __init__(self, crew: Crew, rivals: Callable[[], list[Rival]]) -> None:
        self._crew, self._rivals = crew, rivals
        self._jobs: dict[tuple[Cover, bytes], Job[dict[bytes, Trail]]] = {}
        self._alone = 0.0

    def supply(self, cover: Cover, box: ShearedBox) -> None:
        crew = self._crew
        if self._alone < _ALONE or not crew.helps:
            start = time.thread_time()
            cover.extend(box)
            self._alone += time.thread_time() - start
            return
        needed = self._job_at(cover, box)
        for _, rival, later in heapq.merge(*map(_unfinished, self._rivals()), key=itemgetter(0)):
            if len(crew.running) >= crew.width:
                break
            self._job_at(rival, later)
        crew.wait(needed)
        for owner, key in [place for place, job in self._jobs.items() if job.done]:
            owner.trails |= self._jobs.pop((owner, key)).result

    def _job_at(self, cover: Cover, box: ShearedBox) -> Job[dict[bytes, Trail]]:
        if (place := (cover, key_of(box))) not in self._jobs:
            seconds = for_one = _SLICE
            if not self._crew.shares_memory:
                slowest = max((trail.seconds for trail in cover.trails.values()), default=0.0)
                seconds, for_one = _REMOTE_SLICE, _REMOTE_GROWTH * max(slowest, _REMOTE_SLICE)
            call = partial(_explore, cover.halving, box, cover.trail(box), seconds, for_one)
            self._jobs[place] = self._crew.start(call)
        return self._jobs[place]


def _unfinished(rival: Rival) -> Iterator[tuple[int, Cover, ShearedBox]]:
    """With a guess at when each is wanted. Each box that is pending is twice the one before."""
    cover, ahead, guess = rival.cover, -rival.cover.played, _LEAST_GUESS
    for box, trail in cover.coming():
        ahead += (work := sum(trail.works))
        guess = max(guess, work)
        if not trail.attempt:
            yield rival.due + ahead * rival.price, cover, box
            ahead, guess = ahead + guess, 2 * guess


def _explore(
    halving: Halving, box: ShearedBox, trail: Trail, seconds: float, for_one: float
) -> dict[bytes, Trail]:
    """The trails of a box, and of as many of its parts as there is time for."""
    end, found, pending = time.thread_time() + seconds, {}, [box]
    while pending:
        box = pending.pop()
        trail = found[key_of(box)] = trail.longer(halving, box, for_one)
        rest = halving.rest(box, trail.attempt) if trail.attempt else None
        if rest is None or time.thread_time() > end:
            break
        pending, trail = pending + rest, Trail()
    return found
