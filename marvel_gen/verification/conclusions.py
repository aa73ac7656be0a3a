"""From attempts to what the user is told: the flowpipe, the margins, the argument or the reason."""

from collections.abc import Sequence

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification import logs
from marvel_gen.verification.attempts import Attempt
from marvel_gen.verification.model import Model
from marvel_gen.verification.results import Flowpipe, Verification
from marvel_gen.verification.sets.forms import HIGH, LOW
from marvel_gen.verification.sets.layout import Aim
from marvel_gen.verification.sets.machine import Outcome

_FLIP = np.array([1.0, -1.0])  # makes a high bound a low one, so that one minimum takes a hull
_OBSTACLES = {
    Outcome.UNDEFINED: "a division by zero or a domain error could not be ruled out",
    Outcome.OVERFLOW: "an overflow in the controller could not be ruled out",
    Outcome.TOO_MANY_PATHS: "the set straddles too many branches",
    Outcome.STEP_FAILED: "no integration step could be validated (the sets grew too fast, or the "
    "plant is too stiff or not smooth there)",
    Outcome.UNBOUNDED: "the sets grew without bound",
}


def flowpipe(model: Model, attempts: Sequence[Attempt]) -> Flowpipe:
    """The hull of the attempts' flows, as far as that holds every run that has not ended."""
    lengths = [len(attempt.log) for attempt in attempts]
    length = max(lengths)
    if model.problem.spec.forever:
        length = min(map(_before_any_drop, attempts, [model] * len(attempts)))
    states = len(model.loop.states)
    log, start = attempts[0].log[:length, : 2 * states], attempts[0].start
    if len(attempts) > 1:
        lows = np.full((length, 2 * states, 2), np.inf)
        for attempt in attempts:
            part = attempt.log[:length, : 2 * states] * _FLIP
            np.minimum(lows[: len(part)], part, out=lows[: len(part)])
        log, start = lows * _FLIP, np.min([a.start * _FLIP for a in attempts], axis=0) * _FLIP
    samples = np.concatenate((start[None], log[:, :states]))
    return Flowpipe(model.problem.states, samples, log[:, states:])


def _before_any_drop(attempt: Attempt, model: Model) -> int:
    """Runs go on for ever, but a flow that aims to arrive forgets them at the goal."""
    if attempt.claim.aim is not Aim.ARRIVE:
        return len(attempt.log)
    return int(np.argmax(attempt.log[:, model.columns.goal, HIGH] >= 0)) + 1


def proved(model: Model, proof: Sequence[Attempt]) -> Verification:
    spec = model.problem.spec
    seen = [attempt.log for attempt in proof] + [a.recurrence.steady for a in proof if a.recurrence]
    bounds = (np.concatenate(seen) * _FLIP).min(axis=0) * _FLIP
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
        flowpipe=flowpipe(model, [attempt for attempt in proof if attempt.claim.initial]),
    )


def _goal_margin(model: Model, attempt: Attempt) -> float:
    """How far inside the goal every run is sure to get, as often as the spec asks."""
    margins = logs.goal_margins(model, attempt.log)
    if attempt.recurrence is None:
        # Runs that had ended before the last sample may have only just met the goal.
        some_ended = attempt.claim.aim is Aim.ARRIVE and attempt.several_pieces
        return 0.0 if some_ended else float(margins[-1])
    steady = logs.goal_margins(model, attempt.recurrence.steady).min()
    half = (model.problem.spec.steps + 1) // 2  # a stretch of `steps` holds a block
    padded = np.concatenate((margins, np.full(half - len(margins) % half, steady)))
    return max(0.0, float(min(padded.reshape(-1, half).max(axis=1).min(), steady)))


def _argument(model: Model, proof: Sequence[Attempt]) -> str:
    parts = f" in {len(proof)} parts" if len(proof) > 1 else ""
    recurrences = [attempt.recurrence for attempt in proof if attempt.recurrence]
    if recurrences:
        boxes = [box.ranges for recurrence in recurrences for box in recurrence.boxes]
        entered = max(recurrence.entered for recurrence in recurrences)
        returns = max(recurrence.returns for recurrence in recurrences)
        return (
            f"Reachability{parts} and induction: by sample {entered} every run is in a set that it "
            f"returns to at least every {returns} samples. It lies within {_box(model, boxes)}."
        )
    if model.problem.spec.forever:
        around = [attempt.claim.ranges for attempt in proof if not attempt.claim.initial]
        return (
            f"Reachability{parts} and induction: every run reaches the goal in time, and does so "
            f"again from anywhere in {_box(model, around)}."
        )
    return f"Reachability{parts}: every run is enclosed, at the samples and between them."


def _box(model: Model, boxes: Sequence[Floats]) -> str:
    hull = (np.array(boxes) * _FLIP).min(axis=0) * _FLIP
    shown = {*model.loop.states.values(), *model.carried}
    return ", ".join(
        f"{model.loop.rows[row].name} in [{low:.4g}, {high:.4g}]"
        for row, (low, high) in zip(model.system.rows.merged, hull, strict=True)
        if row in shown
    )


def reason(model: Model, attempt: Attempt) -> str:
    """Why this attempt, from the whole initial box, proved nothing."""
    log, period = attempt.log, float(model.problem.plant.period)
    failures = np.flatnonzero(logs.unproved(model, log, attempt.claim.aim))
    if len(failures):
        at = int(failures[0])
        obstacle = _unproved_part(model, log[at : at + 1])
    elif attempt.outcome:
        at, obstacle = len(log), _OBSTACLES.get(attempt.outcome, "no run could be enclosed")
    elif attempt.claim.forever:
        at, obstacle = (
            len(log),
            "the spec holds so far, but no safe set that runs return to was found",
        )
    else:
        miss = -logs.goal_margins(model, log)[-1 if attempt.claim.aim is Aim.FINAL else 0 :].max()
        name = "final" if attempt.claim.aim is Aim.FINAL else "goal"
        at, obstacle = len(log), f"the enclosure reaches {miss:.3g} outside `{name}`"
    return f"At sample {at} (t = {at * period:.6g}) {obstacle}.{_growth(model, attempt, at)}"


def _unproved_part(model: Model, entry: Floats) -> str:
    margins = zip(model.problem.spec.safe, logs.safe_margins(model, entry)[0], strict=True)
    for clause, margin in margins:
        if margin == -np.inf:
            return f"`{clause}` may be undefined or unbounded"
        if not margin >= 0:
            return f"the enclosure reaches {-margin:.3g} outside `{clause}`"
    for sensor, invalid in zip(
        model.problem.sensors, logs.invalid_readings(model, entry)[0], strict=True
    ):
        if invalid:
            return f"the reading `{sensor}` may be outside its `valid` range"
    return f"the goal may not have held for {model.problem.spec.steps} samples"


def _growth(model: Model, attempt: Attempt, at: int) -> str:
    """Names the state whose bounds have widened most."""
    samples = flowpipe(model, [attempt]).samples[: at + 2]
    widths = samples[..., HIGH] - samples[..., LOW]
    early = widths[: max(len(widths) // 10, 2)].max(axis=0)
    state = int(np.argmax(widths[-1] / np.maximum(early, 1e-300)))
    if not widths[-1, state] > 1.5 * early[state]:
        return ""
    name = model.problem.states[state]
    return (
        f" The bounds on {name} had grown from {early[state]:.3g} to {widths[-1, state]:.3g} wide."
    )
