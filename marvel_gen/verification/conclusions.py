"""From attempts to what the user is told: the flowpipe, the margins and the argument."""

from collections.abc import Sequence

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification import logs
from marvel_gen.verification.attempts import Attempt
from marvel_gen.verification.boxes import FLIP, hull_of
from marvel_gen.verification.model import STEP, Model
from marvel_gen.verification.results import Flowpipe, Verification
from marvel_gen.verification.sets.forms import HIGH, LOW
from marvel_gen.verification.sets.layout import Aim


def flowpipe(model: Model, attempts: Sequence[Attempt]) -> Flowpipe:
    """The hull of the attempts' flows, as far as that holds every run that has not ended."""
    initial = [attempt for attempt in attempts if attempt.claim.initial]
    states, length = len(model.loop.states), max(len(attempt.log) for attempt in initial)
    if initial[0].claim.collects:
        length = model.problem.spec.steps
    elif model.problem.spec.forever:
        length = min(_before_any_drop(attempt, model) for attempt in initial)
    lows = np.full((length + 1, 2 * states, 2), np.inf)  # each period's entry, after sample 0's
    for attempt in attempts:
        part, first = attempt.log[:, : 2 * states] * FLIP, 1
        if attempt.claim.initial:
            np.minimum(lows[0, :states], attempt.start * FLIP, out=lows[0, :states])
        elif attempt.claim.collects:  # it may start at any sample from its earliest on
            first += int(attempt.claim.box.ranges[STEP, LOW])
            part = np.minimum.accumulate(part)[np.arange(length).clip(max=len(part) - 1)]
        else:
            continue
        covered = lows[first : first + len(part)]
        np.minimum(covered, part[: len(covered)], out=covered)
    bounds = lows * FLIP
    return Flowpipe(model.problem.states, bounds[:, :states], bounds[1:, states:])


def _before_any_drop(attempt: Attempt, model: Model) -> int:
    """Runs go on for ever, but a flow that aims to arrive forgets them at the goal."""
    if attempt.claim.aim is not Aim.ARRIVE:
        return len(attempt.log)
    return int(np.argmax(attempt.log[:, model.columns.goal, HIGH] >= 0)) + 1


def proved(model: Model, proof: Sequence[Attempt]) -> Verification:
    spec = model.problem.spec
    seen = [attempt.log for attempt in proof] + [a.recurrence.steady for a in proof if a.recurrence]
    bounds = hull_of(np.concatenate(seen))
    readings = logs.readings(model, bounds[None])[0].tolist()
    margins = dict(zip(spec.safe, logs.safe_margins(model, bounds[None])[0].tolist(), strict=True))
    if spec.goal or spec.final:
        margins["goal" if spec.goal else "final"] = min(_goal_margin(model, a) for a in proof)
    return Verification(
        "proved",
        model.kernel.covering(readings, None if spec.forever else spec.steps),
        loss=0.0,
        argument=_argument(model, proof),
        margins={clause: margin + 0.0 for clause, margin in margins.items()},
        flowpipe=flowpipe(model, proof),
    )


def _goal_margin(model: Model, attempt: Attempt) -> float:
    """How far inside the goal every run is sure to get, as often as the spec asks."""
    margins = logs.goal_margins(model, attempt.log)
    if attempt.claim.collects:
        return 0.0
    if attempt.recurrence is None:
        # Runs that had ended before the last sample may have only just met the goal.
        some_ended = (attempt.log[:-1, model.columns.goal, HIGH] >= 0).any()
        return 0.0 if some_ended else float(margins[-1])
    steady = logs.goal_margins(model, attempt.recurrence.steady).min()
    half = (model.problem.spec.steps + 1) // 2  # a stretch of `steps` holds a block
    padded = np.concatenate((margins, np.full(half - len(margins) % half, steady)))
    return max(0.0, float(min(padded.reshape(-1, half).max(axis=1).min(), steady)))


def _argument(model: Model, proof: Sequence[Attempt]) -> str:
    parts = f" in {len(proof)} parts" if len(proof) > 1 else ""
    recurrences = [attempt.recurrence for attempt in proof if attempt.recurrence]
    if recurrences:
        boxes = [box.ranges for recurrence in recurrences for box in recurrence.cover]
        entered = max(recurrence.entered for recurrence in recurrences)
        returns = max(recurrence.returns for recurrence in recurrences)
        return (
            f"Reachability{parts} and induction: by sample {entered} every run is in a set that it "
            f"returns to at least every {returns} samples. Drawn with room to spare, "
            f"that set lies within {_box(model, boxes)}."
        )
    around = [attempt.claim.box.ranges for attempt in proof if not attempt.claim.initial]
    if proof[0].claim.collects:
        parameter = next(iter(model.loop.timers))
        return (
            f"Reachability{parts} and induction over the jumps of {parameter}: "
            f"after any one, every run is within {_box(model, around)}."
        )
    if around:
        return (
            f"Reachability{parts} and induction: every run reaches the goal in time, and does so "
            f"again from anywhere in {_box(model, around)}."
        )
    return f"Reachability{parts}: every run is enclosed, at the samples and between them."


def _box(model: Model, boxes: list[Floats]) -> str:
    """The states and the user's memory, in real units."""
    hull = dict(zip(model.system.rows.merged.tolist(), hull_of(boxes).tolist(), strict=True))
    bounds = {name: hull[row] for name, row in model.loop.states.items()}
    declared = model.problem.controller.memory if model.problem.controller else {}
    for memory in model.kernel.memory:
        if (row := model.loop.memory[memory.name]) in model.carried and memory.name in declared:
            real = memory.scaling.real if memory.scaling else float
            bounds[memory.name] = [float(real(end)) for end in hull[row]]
    return ", ".join(f"{name} in [{low:.4g}, {high:.4g}]" for name, (low, high) in bounds.items())
