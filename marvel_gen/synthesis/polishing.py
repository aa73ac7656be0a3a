"""From any proved values to ones that an engineer accepts: a margin, little change, few digits."""

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.synthesis.judging import Stage
from marvel_gen.synthesis.strategies import Evolution
from marvel_gen.synthesis.tuning import Tuner

_MARGIN_SHARE = 0.25  # of the amount by which the original failed
_DEEPENING, _APPROACHING = 8, 24  # generations
_HALVINGS = 4
_MOST_DIGITS = 9
_PROOFS = 40  # for single knobs; fewer if proofs are slow
_CHEAP_PROOF = 10_000_000


def polish(tuner: Tuner) -> None:
    """`tuner.best` is proved before, after and at any moment between."""
    if (tuner.best != tuner.origin).any():
        _Polisher(tuner).run()


class _Polisher:
    def __init__(self, tuner: Tuner) -> None:
        self.tuner, self.judge, self.origin = tuner, tuner.judge, tuner.origin
        self.margin = 0.0  # that simulated runs must keep
        self.spare_proofs = _PROOFS * _CHEAP_PROOF // max(tuner.proof_work, _CHEAP_PROOF)

    def run(self) -> None:
        """First gain a margin, and then spend some of it on coming back to the original values."""
        tuner = self.tuner
        wanted = _MARGIN_SHARE * abs(tuner.first_shortfall)
        if self._margin_of(tuner.best) < wanted:
            self.margin = self._margin_of(tuner.best)
            self._move_towards(self._evolved(_DEEPENING, 2 * wanted))
        self.margin = min(wanted, self._margin_of(tuner.best) / 2)
        self._move_towards(self.origin)
        self._move_towards(self._evolved(_APPROACHING, 1.2 * self.margin))
        self.margin *= 0.8
        self._restore()
        self._shorten()

    def _distance(self, candidates: Floats) -> Floats:
        """The sum of relative changes, which favours leaving some knobs alone."""
        return np.asarray(np.abs((candidates - self.origin) / self.tuner.sizes).sum(axis=-1))

    def _margin_of(self, candidate: Floats) -> float:
        return -self.judge.simulate(candidate[None], everything=True)[0].shortfall

    def _evolved(self, generations: int, margin: float) -> Floats:
        """In simulation: the nearest candidate with this margin, or else the one with the most."""
        tuner, sizes = self.tuner, self.tuner.sizes
        spread = np.abs(tuner.best - self.origin) / sizes
        spread = 0.15 * (spread + spread.mean()) + 1e-9
        strategy = Evolution(tuner.best, spread * sizes, tuner.population(), tuner.session.random)

        def ranks(candidates: Floats) -> list[tuple[float, ...]]:
            pairs = zip(self.judge.simulate(candidates), self._distance(candidates), strict=True)
            return [(g.stage, g.loss, max(g.shortfall, -margin), far) for g, far in pairs]

        best: Floats = tuner.best
        self.judge.focus(best)
        for generation in range(generations):
            candidates = np.vstack([tuner.within_ranges(strategy.ask()), best])
            keys = ranks(candidates)
            strategy.tell(sorted(range(len(keys) - 1), key=keys.__getitem__))
            best = candidates[keys.index(min(keys))]
            if generation % 6 == 3:
                self.judge.focus(best)
            tuner.session.record("polish", 0.0)
        return best

    def _adopt(self, candidate: Floats) -> bool:
        """Make it the best, if it keeps the margin and is proved."""
        tuner, judge = self.tuner, self.judge
        if (candidate == tuner.best).all():
            return True
        for everything in False, True:
            [grade] = judge.simulate(candidate[None], everything)
            if grade.stage is not Stage.UNTRIED or -grade.shortfall < self.margin:
                return False
        self.spare_proofs -= 1
        if proved := tuner.also_proves(candidate, grade):
            tuner.best = candidate
        tuner.session.record("polish", 0.0)
        return proved

    def _move_towards(self, target: Floats) -> None:
        """As far as can be adopted, by bisection."""
        if not self._adopt(target):
            for _ in range(_HALVINGS):
                if not self._adopt(middle := (self.tuner.best + target) / 2):
                    target = middle

    def _restore(self) -> None:
        """Give knobs their old values, least changed first, and by halves when there are many."""
        changes = np.abs(self.tuner.best - self.origin) / self.tuner.sizes
        pending = [np.argsort(changes, kind="stable")]
        while pending and self.spare_proofs > 0:
            group, candidate = pending.pop(), self.tuner.best.copy()
            candidate[group] = self.origin[group]
            if not self._adopt(candidate) and len(group) > 1:
                pending += np.array_split(group, 2)[::-1]

    def _shorten(self) -> None:
        """Round all knobs to as few digits as will do, and then each alone to fewer still."""
        for digits in range(2, _MOST_DIGITS + 1):
            if self._adopt(self.tuner.rounded(digits)):
                break
        for fewer in range(digits - 1, 1, -1):
            for knob in range(len(self.origin)):
                if self.spare_proofs > 0:
                    self._adopt(self.tuner.rounded(fewer, [knob]))
