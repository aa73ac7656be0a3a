"""How well simulated runs met the spec, from their log."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marvel_gen.dynamics.stepping import Log
from marvel_gen.dynamics.tape import Floats, Integers
from marvel_gen.problem.model import Spec

NEGLIGIBLE = 1e-12  # a margin that is less negative than this may be rounding alone


class Margins(NamedTuple):
    """By run. A margin is infinite if nothing was asked, and minus infinity if undefined."""

    safe: Floats  # by period too: the least of all clauses, and infinite once the run has ended
    goal: Floats  # of `final`, or of `goal` at its best in the worst stretch of `steps` samples
    goal_step: Integers  # the sample by which that was due
    lasted: Integers  # periods, until the run ended or was dropped
    finished: NDArray[np.bool_]  # it met its goal or got to the end of the log
    bad_readings: Integers

    @property
    def least(self) -> Floats:
        return np.asarray(np.minimum(self.safe.min(axis=1), self.goal))


def margins(spec: Spec, log: Log) -> Margins:
    runs, periods = log.bad_reading.shape
    everyone = np.arange(runs)
    lasted = np.isfinite(log.bad_reading).sum(axis=1)
    finished = np.asarray(~np.isnan(np.hstack([log.after[:, -1], log.goal[:, -1]])).any(axis=1))
    if spec.goal and not spec.forever:
        met = log.goal[:, :, 0] >= -NEGLIGIBLE
        finished |= (arrived := met.any(axis=1))
        lasted = np.where(arrived, met.argmax(axis=1) + 1, lasted)
    alive = np.arange(periods) < lasted[:, None]
    safe = np.where(alive, _least_clause(log.during), np.inf)
    if not spec.forever:
        ended = np.flatnonzero(finished & ((lasted < periods) | (periods == spec.steps)))
        last = ended, lasted[ended] - 1
        safe[last] = np.minimum(safe[last], _least_clause(log.after[last]))
    goal, goal_step = np.full(runs, np.inf), np.full(runs, spec.steps)
    if log.goal.shape[2] and periods >= spec.steps:
        width = 1 if spec.final else spec.steps
        stretches = _greatest_of(log.goal[:, spec.steps - width :, 0], width)
        if spec.goal and not spec.forever:
            stretches[arrived, 0] = np.fmax.reduce(log.goal[arrived, :, 0], axis=1)
        stretches[np.isnan(stretches)] = np.inf
        worst = stretches.argmin(axis=1)
        goal, goal_step = stretches[everyone, worst], goal_step + worst
    bad_readings = (alive & (log.bad_reading == 1)).sum(axis=1)
    return Margins(safe, goal, goal_step, lasted, finished, bad_readings)


def _least_clause(clauses: Floats) -> Floats:
    return np.asarray(np.fmin.reduce(clauses, axis=-1, initial=np.inf))


def _greatest_of(values: Floats, width: int) -> Floats:
    """The maximum of every `width` neighbours, by doubling."""
    if width == values.shape[1]:
        return np.asarray(values.max(axis=1, keepdims=True))
    covered = 1
    while covered < width:
        shift = min(covered, width - covered)
        values, covered = np.maximum(values[:, shift:], values[:, :-shift]), covered + shift
    return values
