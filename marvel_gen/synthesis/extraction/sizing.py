"""The search for the smallest tree that keeps the oracle's reward and is proved."""

from collections.abc import Iterator
from typing import NamedTuple

from marvel_gen.synthesis.extraction.imitation import Candidate, Imitation
from marvel_gen.synthesis.extraction.proving import (
    FULL_WORK,
    MORE_WORK,
    QUICK_WORK,
    Examiner,
    Verdict,
)
from marvel_gen.synthesis.extraction.reading import tree_of

_ROUNDS = 12  # at each size
_PROOFS = 3  # that end in no verdict, at each size
_LAST_PROOFS = 3  # once every size has been tried


class Trial(NamedTuple):
    candidate: Candidate
    verdict: Verdict | None = None

    @property
    def proved(self) -> bool:
        return bool(self.verdict and self.verdict.verification.proved)

    @property
    def refuted(self) -> bool:
        return bool(self.verdict and self.verdict.verification.counterexample)


def sizes(largest: int) -> Iterator[int]:
    """1, 3, 5, 7, 11, 15, 23, 31, ..."""
    leaves = 1
    while 2 * leaves - 1 < largest - 1:
        yield 2 * leaves - 1
        leaves += max(1, 2 ** leaves.bit_length() // 4)  # two sizes to each doubling
    yield largest


class SizeSearch:
    """`best` is the best tree so far, whenever the search is stopped."""

    def __init__(self, imitation: Imitation, examiner: Examiner | None, tolerance: float) -> None:
        self.imitation, self.examiner, self.tolerance = imitation, examiner, tolerance
        self.session = imitation.session
        self.trials: list[Trial] = []

    @property
    def best(self) -> Trial:
        return min(self.trials, key=self._rank)

    def _rank(self, trial: Trial) -> tuple[bool, float, int]:
        tree, loss, _ = trial.candidate
        return not trial.proved, max(loss, self.tolerance), tree.size

    def _done(self) -> bool:
        best = self.best
        return best.candidate.loss <= self.tolerance and (best.proved or not self.examiner)

    def run(self, largest: int) -> None:
        for size in sizes(largest):
            self._try_size(size)
            if self._done():
                return
        if self.examiner:
            self._settle(self.examiner)

    def _try_size(self, size: int) -> None:
        refused: list[Trial] = []
        for number in range(_ROUNDS if size > 1 else 2):
            candidate = self.imitation.round(size, number, self.tolerance)
            self.trials.append(Trial(candidate))
            self.session.record("simulation", max(candidate.loss, 0))
            if self.examiner and candidate.loss <= self.tolerance:
                refused.append(self._examine(self.examiner, candidate, QUICK_WORK))
            if self._done() or sum(not trial.refuted for trial in refused) == _PROOFS:
                break
        if self.examiner and refused and not self._done():
            best = min(refused, key=lambda trial: (trial.refuted, trial.candidate.loss))
            self._repair(self.examiner, best)
            if not self._done() and not best.refuted:
                self._examine(self.examiner, best.candidate, MORE_WORK)

    def _settle(self, examiner: Examiner) -> None:
        """The best trees that are not refuted get a longer look, even if they lose reward."""
        refuted = {t.candidate.tree.root for t in self.trials if t.refuted}
        ranked = sorted(self.trials, key=self._rank)
        distinct = {t.candidate.tree.root: t.candidate for t in ranked}
        for candidate in [c for root, c in distinct.items() if root not in refuted][:_LAST_PROOFS]:
            if not self.best.proved:
                trial = self._examine(examiner, candidate, FULL_WORK)
                if not trial.proved:
                    self._repair(examiner, trial)

    def _examine(self, examiner: Examiner, candidate: Candidate, work: float) -> Trial:
        problem, verification = verdict = examiner.examine(candidate.tree, work)
        self.trials.insert(0, trial := Trial(candidate, verdict))  # so that it wins a tie
        if verification.counterexample:
            scenario = verification.counterexample.to_json()["scenario"]
            self.imitation.learn_from_failure(examiner.failing_readings(problem, scenario))
        self.session.record("proof", verification.loss)
        return trial

    def _repair(self, examiner: Examiner, trial: Trial) -> None:
        if trial.verdict and (verdict := examiner.repair(trial.verdict.problem)):
            candidate = self.imitation.assess(tree_of(verdict.problem), self.tolerance)
            self.trials.append(Trial(candidate, verdict))
            self.session.record("proof", 0.0)
