"""The most reward that a proof allows: equations 9 to 11 of the paper, on a known plant.

The policy is any program, with Gaussian noise around its commands. Both gradients are two-sided
differences across the trust region, which also smooths over goals and hard guards.
"""

import numpy as np

from marvel_gen.dynamics.scenarios import Scenarios
from marvel_gen.dynamics.simulator import Runs
from marvel_gen.dynamics.tape import Floats
from marvel_gen.synthesis.judging import Grade, Stage
from marvel_gen.synthesis.knobs import Slots
from marvel_gen.synthesis.learning.numerals import to_digits
from marvel_gen.synthesis.learning.rewards import ACCURACY, Reward
from marvel_gen.synthesis.learning.trust_region import Lagrangian, both_ways, fisher_of, region_axes
from marvel_gen.synthesis.tuning import Tuner

_ITERATIONS, _PATIENCE = 60, 4
_DIVERGENCE = 0.02  # at first, with noise as large as the commands' own spread
_RIDGE = 0.1  # keeps a knob that no command feels within a part of its size
_PERIODS, _LEAST_RUNS, _MOST_RUNS = 2000, 4, 32  # for one candidate's reward
_FISHER_SAMPLES = 256
_NUDGE = 1e-2  # of a knob's size
_DIGITS = 4
_KEPT_GAIN = 0.97  # of the reward that was gained, by a shorter program


def proves(tuner: Tuner, candidate: Floats) -> bool:
    """Whether its runs pass and it is proved, with little more work than `tuner.best` took."""
    [grade] = tuner.judge.simulate(candidate[None], everything=True)
    return grade.stage is Stage.UNTRIED and tuner.also_proves(candidate, grade)


class Keeper:
    """Raises the reward of `tuner.best`, which stays proved whenever this is stopped."""

    def __init__(self, tuner: Tuner) -> None:
        self.tuner, judge = tuner, tuner.judge
        self.reward = Reward(judge.problem, judge.simulator.kernel)
        self.simulator = self.reward.simulator
        self._slots = Slots(self.simulator.loop, judge.knobs)
        space = self.simulator.space(self.reward.steps)
        runs = min(max(_PERIODS // self.reward.steps, _LEAST_RUNS), _MOST_RUNS)
        self._scenarios = space.scenarios(np.random.default_rng(0).random((runs, space.size)))
        self.first = self.best = float(self.rewards(tuner.best[None])[0])

    def rewards(self, candidates: Floats) -> Floats:
        """Each one's mean return, on the same runs."""
        runs = self._start(self._scenarios, candidates)
        returns = self.reward.returns(runs.advance(self.reward.steps))
        return np.asarray(returns.reshape(len(candidates), -1).mean(axis=1))

    def run(self) -> None:
        """The trust region grows after a gain, and shrinks after a few steps without one."""
        tuner, divergence, stale = self.tuner, _DIVERGENCE, 0
        point, lagrangian = tuner.best, Lagrangian()
        for _ in range(_ITERATIONS if len(point) else 0):
            before = self.best
            point = self._step(point, divergence, lagrangian)
            stale = 0 if self.best > before else stale + 1
            if stale == _PATIENCE:
                point, divergence, stale = tuner.best, divergence / 4, 0
            elif not stale:
                divergence = min(1.3 * divergence, 4 * _DIVERGENCE)
            if divergence < _DIVERGENCE / 1000:
                break
            tuner.session.record("reward", self.best)

    def keeps_gain(self, candidate: Floats) -> bool:
        """Whether a candidate keeps nearly all that was gained."""
        least = self.first + _KEPT_GAIN * (self.best - self.first) - 1e-3 * abs(self.best)
        return bool(self.rewards(candidate[None])[0] >= least)

    def _step(self, point: Floats, divergence: float, lagrangian: Lagrangian) -> Floats:
        """The next point. On the way, the best probes of the region's edge may become `best`."""
        tuner, count = self.tuner, len(point)
        fisher = self._fisher(point) + _RIDGE * np.eye(count)
        moves = region_axes(fisher, divergence)
        probes = self._tidy(point + tuner.sizes * both_ways(moves))
        rewards, losses = self.rewards(probes), self._losses(np.vstack([probes, tuner.best]))
        # A proof that splits its boxes leaves some loss in the one quick attempt.
        losses = np.maximum(losses[:-1] - losses[-1], 0)
        for index in np.argsort(np.where(losses > 0, np.inf, -rewards), kind="stable")[:2]:
            if rewards[index] > self.best and proves(tuner, probes[index]):
                tuner.best, self.best = probes[index], float(rewards[index])
        gains = (rewards[:count] - rewards[count:-1]) / 2
        return self._tidy(point + tuner.sizes * lagrangian.step(moves, gains, losses))

    def _losses(self, candidates: Floats) -> Floats:
        """Abstract safety losses. A flowpipe that blew up counts as more than any other."""
        untried = [Grade(Stage.UNTRIED, 0.0, 0.0)] * len(candidates)
        grades = self.tuner.judge.enclose(candidates, untried)
        worst = max(g.loss if g.stage <= Stage.ENCLOSED else 0.0 for g in grades) or 1.0
        return np.array(
            [g.loss if g.stage <= Stage.ENCLOSED else worst * (2 + g.loss) for g in grades]
        )

    def _fisher(self, point: Floats) -> Floats:
        """In units of the knobs' sizes, over samples of this candidate's own runs."""
        log = self._start(self._scenarios, point[None]).advance(self.reward.steps, keep_rows=True)
        rows = log.rows[np.cumsum(self.reward.score(log).ended, axis=1) == 0]
        if not len(rows):
            return np.eye(len(point))
        rows = rows[self.tuner.session.random.integers(len(rows), size=_FISHER_SAMPLES)]
        nudged = point + _NUDGE * np.vstack([np.zeros(len(point)), np.diag(self.tuner.sizes)])
        # One period of each nudged candidate, from each of the sampled states.
        same = Scenarios(*(np.repeat(part[:1], len(rows), axis=0) for part in self._scenarios))
        runs = self._start(same, nudged)
        runs.fleet.registers[:, : rows.shape[1]] = np.tile(rows, (len(nudged), 1))
        commands = runs.advance(1, keep_rows=True).rows[:, 0, list(runs.loop.commands.values())]
        commands = np.nan_to_num(commands).reshape(len(nudged), len(rows), -1)
        noise = np.maximum(commands[0].std(axis=0), 0.3 * np.abs(commands).mean(axis=(0, 1)))
        changes = np.moveaxis(commands[1:] - commands[0], 0, -1)
        return fisher_of(changes / (_NUDGE * noise[:, None] + 1e-30))

    def _tidy(self, candidates: Floats) -> Floats:
        return self.tuner.within_ranges(to_digits(candidates, _DIGITS))

    def _start(self, scenarios: Scenarios, candidates: Floats) -> Runs:
        tables = self._slots.tables(self.simulator.constants, candidates)
        return self.simulator.start(scenarios, tables, ACCURACY)
