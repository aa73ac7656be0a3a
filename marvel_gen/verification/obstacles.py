"""Why reachability proved nothing, and what to try."""

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification import logs
from marvel_gen.verification.attempts import Attempt
from marvel_gen.verification.model import Model
from marvel_gen.verification.sets.forms import HIGH, LOW
from marvel_gen.verification.sets.layout import Aim
from marvel_gen.verification.sets.machine import Outcome

_OBSTACLES = {
    Outcome.UNDEFINED: "a division by zero or a domain error could not be ruled out",
    Outcome.OVERFLOW: "an overflow in the controller could not be ruled out",
    Outcome.TOO_MANY_PATHS: "the set straddles too many branches",
    Outcome.STEP_FAILED: "no integration step could be validated (the sets grew too fast, or the "
    "plant is too stiff or not smooth there)",
    Outcome.UNBOUNDED: "the sets grew without bound",
}


def reason(model: Model, attempts: list[Attempt], exhausted: bool) -> str:
    """`attempts` are the first, quick ones. Unless the search was `exhausted`, time may help."""
    if not attempts:
        return "Time ran out before the first enclosure was complete. Try a longer --timeout."
    failed = next(attempt for attempt in attempts if not attempt.proved)
    at, obstacle = _obstacle(model, failed)
    when = f"At sample {at} (t = {at * float(model.problem.plant.period):.6g})"
    if not failed.claim.initial:
        when = f"{at} samples after a jump"
    more_time = "" if exhausted else "more time (--timeout), "
    return (
        f"{when} {obstacle}.{_growth(model, failed, at)} Refining gave no proof, and no "
        f"counterexample was found. Try {more_time}a spec with more margin, narrower ranges, or "
        "`marvel-gen repair`."
    )


def _obstacle(model: Model, attempt: Attempt) -> tuple[int, str]:
    log, aim = attempt.log, attempt.claim.aim
    if len(failures := np.flatnonzero(logs.unproved(model, log, aim))):
        return int(failures[0]), _unproved_part(model, log[failures])
    if attempt.outcome:
        return len(log), _OBSTACLES.get(attempt.outcome, "no run could be enclosed")
    if attempt.claim.forever or attempt.claim.collects:
        return len(log), "the spec holds so far, but no safe set that runs return to was found"
    miss = -logs.goal_margins(model, log)[-1 if aim is Aim.FINAL else 0 :].max()
    name = "final" if aim is Aim.FINAL else "goal"
    return len(log), f"the enclosure reaches {miss:.3g} outside `{name}`"


def _unproved_part(model: Model, entries: Floats) -> str:
    """What fails in the first of these entries, and how badly in the worst."""
    by_clause = logs.safe_margins(model, entries).T
    for clause, margins in zip(model.problem.spec.safe, by_clause, strict=True):
        if margins[0] == -np.inf:
            return f"`{clause}` may be undefined or unbounded"
        if not margins[0] >= 0:
            return f"the enclosure leaves `{clause}`, in the end by up to {-margins.min():.3g}"
    invalid = logs.invalid_readings(model, entries)[0]
    if invalid.any():
        sensor = list(model.problem.sensors)[invalid.argmax()]
        return f"the reading `{sensor}` may be outside its `valid` range"
    return f"the goal may not have held for {model.problem.spec.steps} samples"


def _growth(model: Model, attempt: Attempt, at: int) -> str:
    """Names the state whose bounds have widened most."""
    samples = np.concatenate((attempt.start[None], attempt.log[: at + 1, : len(attempt.start)]))
    widths = samples[..., HIGH] - samples[..., LOW]
    early = widths[: max(len(widths) // 10, 2)].max(axis=0)
    state = int(np.argmax(widths[-1] / np.maximum(early, 1e-300)))
    if not widths[-1, state] > 1.5 * early[state]:
        return ""
    name = model.problem.states[state]
    return (
        f" The bounds on {name} had grown from {early[state]:.3g} to {widths[-1, state]:.3g} wide."
    )
