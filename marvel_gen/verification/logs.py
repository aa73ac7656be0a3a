"""What a flow's log says about the spec."""

import numpy as np
from numpy.typing import NDArray

from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.model import Model
from marvel_gen.verification.sets.forms import HIGH, LOW
from marvel_gen.verification.sets.layout import Aim

Flags = NDArray[np.bool_]


def readings(model: Model, log: Floats) -> Floats:
    return log[:, model.columns.readings : model.columns.goal]


def safe_margins(model: Model, log: Floats) -> Floats:
    """[period, clause]: how far inside the clause every run is sure to stay."""
    return log[:, model.columns.safe :, LOW]


def goal_margins(model: Model, log: Floats) -> Floats:
    return log[:, model.columns.goal, LOW]


def invalid_readings(model: Model, log: Floats) -> Flags:
    """[period, sensor]: where a bad reading is not ruled out."""
    seen = readings(model, log)
    return ~((seen[..., LOW] >= model.valid[:, LOW]) & (seen[..., HIGH] <= model.valid[:, HIGH]))


def overdue(model: Model, log: Floats) -> Flags:
    """The periods that may end `steps` samples after the goal last held."""
    return ~(log[:, model.columns.waited, HIGH] < model.problem.spec.steps)


def unproved(model: Model, log: Floats, aim: Aim) -> Flags:
    """For each period, whether it may hold a bad reading, an unsafe state or a missed deadline."""
    flags: Flags = ~np.all(safe_margins(model, log) >= 0, axis=1)
    if model.checks_readings:
        flags |= invalid_readings(model, log).any(axis=1)
    return flags | overdue(model, log) if aim is Aim.RECUR else flags


def loss(model: Model, log: Floats, aim: Aim) -> float:
    """Equation 3 of Wang and Zhu (2022), over the periods that the flow got through.

    A goal counts at the sample that comes nearest to it; a recurring one, in its worst stretch.
    """
    total = np.maximum(-safe_margins(model, log).min(axis=1, initial=0.0), 0.0).sum()
    if aim is Aim.NONE or len(log) == 0:
        return float(total)
    misses, steps = np.maximum(-goal_margins(model, log), 0.0), model.problem.spec.steps
    if aim is Aim.RECUR and len(log) > steps:
        stretches = np.lib.stride_tricks.sliding_window_view(misses, steps)
        return float(total + stretches[:: max(steps // 64, 1)].min(axis=1).max())
    return float(total + (misses[-1] if aim is Aim.FINAL else misses.min()))
