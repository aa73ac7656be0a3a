"""The search for values of the knobs that gate 1 proves."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count, islice
from typing import Literal, NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.synthesis.judging import Grade, Judge, Stage
from marvel_gen.synthesis.knobs import Knob
from marvel_gen.synthesis.strategies import Evolution, RandomSearch

Method = Literal["evolution", "random-search"]
Phase = Literal["simulation", "proof", "polish", "reward"]

_SPREADS = 0.1, 1.0, 0.3, 2.0, 0.03  # of successive restarts, relative to the knobs' sizes
_PROOF_WORK = 20_000_000  # of the first try with every means; later ones get more
_FOCUS_EVERY = 4  # generations


class Iteration(NamedTuple):
    """The loss is that of simulated runs or of the flowpipe, and infinite if they blew up.

    In the phase "reward" it is no loss, but the mean reward of a run.
    """

    phase: Phase
    loss: float


@dataclass
class Session:
    """What the stages of one search share."""

    random: np.random.Generator
    deadline: float
    watcher: Callable[[Iteration], None] | None = None
    history: list[Iteration] = field(default_factory=list)

    def record(self, phase: Phase, loss: float) -> None:
        """Note an iteration. Past the deadline, this ends the search with a `TimeoutError`."""
        self.history.append(Iteration(phase, loss))
        if self.watcher:
            self.watcher(self.history[-1])
        if time.monotonic() > self.deadline:
            raise TimeoutError


class Tuner:
    """`best` is the best candidate so far, whenever the search is stopped."""

    def __init__(self, judge: Judge, knobs: Sequence[Knob], session: Session) -> None:
        self.judge, self.session = judge, session
        judge.deadline = session.deadline
        self.origin, self.low, self.high = np.array([knob[1:] for knob in knobs]).reshape(-1, 3).T
        self.best, self.grade = self.origin, Grade(Stage.DIVERGING, math.inf, math.inf)
        self.proof_work = 0  # what proving `best` takes, if one quick attempt is not enough
        self._passing_generations = 0
        self.start_from(self.origin)
        self.first_shortfall = self.grade.shortfall
        width = np.where(np.isfinite(self.high - self.low), (self.high - self.low) / 4, 1.0)
        # What a change to each knob is measured against.
        self.sizes = np.where(self.origin == 0, width, np.abs(self.origin))

    @property
    def proved(self) -> bool:
        return self.grade.stage is Stage.PROVED

    def start_from(self, values: Floats) -> None:
        self.judge.focus(values)
        self.start, [self._start_grade] = values, self.judge.grade(values[None])
        if self._start_grade < self.grade:
            self.best, self.grade = values, self._start_grade

    def within_ranges(self, candidates: Floats) -> Floats:
        return np.clip(candidates, self.low, self.high)

    def rounded(self, digits: int, knobs: Sequence[int] | None = None) -> Floats:
        """`best` with so many significant digits in these knobs, or all, where they changed."""
        values = self.best.copy()
        for knob in range(len(values)) if knobs is None else knobs:
            if values[knob] != self.origin[knob]:
                values[knob] = float(f"{values[knob]:.{digits}g}")
        return self.within_ranges(values)

    def also_proves(self, candidate: Floats, simulated: Grade) -> bool:
        """Is a candidate whose runs pass proved, with little more work than `best` took?"""
        if not self.proof_work:
            return self.judge.enclose(candidate[None], [simulated])[0].stage is Stage.PROVED
        return self.judge.prove(candidate, 2 * self.proof_work, self.session.deadline) is not None

    def population(self, doublings: int = 0) -> int:
        return (6 + int(3 * math.log(len(self.origin)))) << doublings

    def search(self, method: Method, generations: int) -> bool:
        """True once `best` is proved."""
        self._record(self._start_grade)
        if self.proved or self._try_hard(self.start, self._start_grade, 2 * _PROOF_WORK):
            return True
        if len(self.origin):
            descend = self._evolve if method == "evolution" else self._follow_gradient
            units = self._units()
            runs = (descend(restart, units) for restart in count())
            for _ in islice(chain.from_iterable(runs), generations):
                if self.proved:
                    break
        return self.proved

    def _units(self) -> Floats:
        """Each knob's size, shrunk or grown so that all move the runs by more nearly the same."""
        nudged = self.start + 1e-3 * np.vstack([np.zeros(len(self.sizes)), np.diag(self.sizes)])
        paths = self.judge.trajectories(nudged)
        with np.errstate(all="ignore"):
            scales = np.maximum.accumulate(np.abs(paths[0]), axis=0) + 1e-9
            effects = np.sqrt(np.nansum(((paths[1:] - paths[0]) / scales) ** 2, axis=(1, 2)))
        if not (felt := (effects > 0) & np.isfinite(effects)).any():
            return self.sizes
        ratios = np.median(effects[felt]) / np.where(felt, effects, np.median(effects[felt]))
        return np.asarray(self.sizes * np.clip(np.sqrt(ratios), 0.2, 5))

    def _evolve(self, restart: int, units: Floats) -> Iterator[None]:
        """One run of the evolution strategy, until it stalls. Yields after each generation."""
        spread = _SPREADS[restart % len(_SPREADS)] * units
        size = self.population(min(restart // 3, 3))
        strategy = Evolution(self.start, spread, size, self.session.random)
        record, patience, stale = None, 12 + len(units) + 4 * restart, 0
        while stale < patience:
            wanted = strategy.ask()
            candidates = self.within_ranges(wanted)
            grades = self.judge.grade(candidates)
            excess = np.abs((wanted - candidates) / units).sum(axis=1)
            # A candidate that had to be clipped to its ranges counts as worse than it is.
            keys = [g._replace(loss=g.loss * (1 + e)) for g, e in zip(grades, excess, strict=True)]
            ranked = sorted(range(size), key=keys.__getitem__)
            strategy.tell(ranked)
            leader, grade = candidates[ranked[0]], grades[ranked[0]]
            stale += 1
            if record is None or _clearly_better(grade, record):
                record, stale = grade, 0
            due = strategy.generation % _FOCUS_EVERY == 0 or grade < self.grade
            if due and grade.stage is not Stage.PROVED and self.judge.focus(leader):
                grade = self.judge.grade(leader[None])[0]
                record = max(record, grade)
            self._consider(leader, grade)
            yield

    def _follow_gradient(self, restart: int, units: Floats) -> Iterator[None]:
        """As in the paper, nothing is simulated. A flowpipe that blew up counts as a large loss."""
        spread = _SPREADS[restart % len(_SPREADS)] / 4 * units
        strategy = RandomSearch(self.start, spread, self.session.random)
        unknown = [Grade(Stage.UNTRIED, 0.0, math.inf)] * (2 * strategy.DIRECTIONS)
        for _ in range(100 * (1 + restart)):
            candidates = self.within_ranges(strategy.ask())
            grades = self.judge.enclose(candidates, unknown)
            worst = max((g.loss for g in grades if g.stage <= Stage.ENCLOSED), default=1.0)
            losses = [g.loss if g.stage <= Stage.ENCLOSED else worst * (2 + g.loss) for g in grades]
            strategy.tell(np.array(losses))
            strategy.mean = self.within_ranges(strategy.mean)
            self._consider(candidates[grades.index(min(grades))], min(grades))
            yield

    def _consider(self, leader: Floats, grade: Grade) -> None:
        if grade < self.grade:
            self.best, self.grade = leader, grade
        if Stage.PROVED < grade.stage < Stage.FAILING:
            self._passing_generations += 1
            # At each power of two, so that these tries take a steady share of the time.
            if (passing := self._passing_generations) >= 4 and passing.bit_count() == 1:
                self._try_hard(leader, grade, _PROOF_WORK * passing // 4)
        self._record(self.grade if self.proved else grade)

    def _try_hard(self, candidate: Floats, grade: Grade, work: int) -> bool:
        """A proof with splitting, which the quick attempt behind a grade does without."""
        if grade.stage < Stage.FAILING:
            spent = self.judge.prove(candidate, work, self.session.deadline)
            if spent is not None:
                self.best, self.grade = candidate, grade._replace(stage=Stage.PROVED, loss=0.0)
                self.proof_work = spent
        return self.proved

    def _record(self, grade: Grade) -> None:
        lost = grade.stage in (Stage.BLOWN_UP, Stage.DIVERGING)
        phase: Phase = "simulation" if grade.stage >= Stage.FAILING else "proof"
        self.session.record(phase, math.inf if lost else grade.loss)


def _clearly_better(grade: Grade, record: Grade) -> bool:
    if grade.stage != record.stage:
        return grade.stage < record.stage
    if grade.loss or record.loss:
        return grade.loss < 0.97 * record.loss
    return grade.shortfall < record.shortfall - 0.03 * abs(record.shortfall)
