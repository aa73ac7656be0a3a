"""Covering a box with proved parts, by halving it where an attempt fails.

The parts are taken depth first, one after another. Other cores only make the same attempts early
and leave a trail of each, which is played back when its turn comes. So they change no result, and
a part that they lose is still waiting here.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification import boxes
from marvel_gen.verification.attempts import Attempt, Claim
from marvel_gen.verification.sets.forms import HIGH, LOW
from marvel_gen.verification.sets.layout import Effort
from marvel_gen.verification.sets.sheared import ShearedBox
from marvel_gen.verification.tasks import Task, Working

if TYPE_CHECKING:
    from marvel_gen.verification.reachability import Prover

Supply = Callable[["Cover", ShearedBox], None]  # extends trails; repeated calls finish this box's
_NARROWEST = 2.0**-14  # share of an entry, before an effort is given up


class Halving(NamedTuple):
    """The rules for the parts of one claim's box."""

    prover: "Prover"
    claim: Claim
    effort: Effort
    constants: Floats

    def attempt(self, box: ShearedBox) -> Working[Attempt]:
        part = self.claim._replace(box=box)
        return self.prover.attempter.attempt(part, self.effort, self.constants, whole=False)

    def rest(self, box: ShearedBox, attempt: Attempt) -> list[ShearedBox] | None:
        """What is left to prove of a box after this attempt at it. None if there is no hope."""
        if attempt.proved:
            return []
        # Influence misses what kinks and guards cost, so every entry must get its turn.
        left = {i: _width(box, i) / _width(self.claim.box, i) for i in attempt.influence}
        entry = max(left, key=lambda i: attempt.influence[i] * left[i] ** 0.5, default=None)
        return boxes.halves(box, entry) if entry is not None and left[entry] > _NARROWEST else None


def _width(box: ShearedBox, entry: int) -> float:
    return float(box.residuals[entry, HIGH] - box.residuals[entry, LOW])


@dataclass
class Trail:
    """An attempt, as far as it has come."""

    works: list[int] = field(default_factory=list)  # what it has yielded
    attempt: Attempt | None = None
    seconds: float = 0.0
    paused: list[Task[Attempt]] = field(default_factory=list)  # one at most, for one taker

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Trail, (self.works, self.attempt, self.seconds)

    def longer(self, halving: Halving, box: ShearedBox, seconds: float) -> "Trail":
        """By a step or more. It starts anew if the paused attempt is taken, or was left behind."""
        try:
            task, works, before = self.paused.pop(), self.works.copy(), self.seconds
        except IndexError:
            task, works, before = Task(halving.attempt(box)), [], 0.0
        start = time.thread_time()
        while True:
            work, taken = task.advance(), time.thread_time() - start
            if task.done:
                return Trail(works, task.result, before + taken)
            works.append(work)
            if len(works) > len(self.works) and taken >= seconds:
                return Trail(works, None, before + taken, [task])


def key_of(box: ShearedBox) -> bytes:
    """The parts of one box differ in nothing else."""
    return box.residuals.tobytes()


class Cover:
    """One claim's proof in the making."""

    def __init__(self, halving: Halving, supply: Supply) -> None:
        self.halving, self._supply = halving, supply
        self.trails: dict[bytes, Trail] = {}
        self.pending = [halving.claim.box]
        self.played = 0  # of the work in the trail of the last pending box

    def trail(self, box: ShearedBox) -> Trail:
        return self.trails.get(key_of(box)) or Trail()

    def extend(self, box: ShearedBox) -> None:
        self.trails[key_of(box)] = self.trail(box).longer(self.halving, box, 0.0)

    def next_attempt(self) -> Working[Attempt]:
        """At the last pending box."""
        box, steps, self.played = self.pending[-1], 0, 0
        while True:
            trail = self.trail(box)
            if steps < len(trail.works):
                self.played += trail.works[steps]
                yield trail.works[steps]
                steps += 1
            elif trail.attempt:
                del self.trails[key_of(box)]
                return trail.attempt
            else:
                self._supply(self, box)

    def coming(self) -> Iterator[tuple[ShearedBox, Trail]]:
        """The boxes that will be tried, in order, as far as their trails tell."""
        pending = self.pending.copy()
        while pending:
            box = pending.pop()
            yield box, (trail := self.trail(box))
            if (rest := self.halving.rest(box, trail.attempt) if trail.attempt else []) is None:
                return
            pending += rest
