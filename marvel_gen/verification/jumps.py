"""Proofs for a parameter that jumps, by induction over its jumps.

Following every time at which it may have jumped takes a piece for each. Instead, flows here stop
following a run one sample after a jump, and collect it in a box J. If the flows from the initial
states and from J are safe, and both collect only what is in J, every run is covered, as long as
its parameter stays still no longer than those flows last.

A longer stillness is covered too. After L periods, at least the hold, the flows let the timer be
as late as it likes. Staying still is a jump to the same value, so a still run is in
J every L + 1 samples, and each later period is like one of periods L to 2L of the flow from J.

The induction is over the first such parameter. The jumps of any other are followed, in pieces.
"""

import math

import numpy as np

from marvel_gen.problem.expressions import names_in, since
from marvel_gen.verification.attempts import Attempt, Claim, Solver, all_proved
from marvel_gen.verification.boxes import holds, hull, padded
from marvel_gen.verification.model import STEP, WAITED, Model
from marvel_gen.verification.sets.forms import HIGH
from marvel_gen.verification.sets.layout import Aim
from marvel_gen.verification.tasks import Working

_PADDINGS = 0.002, 0.01, 0.03, 0.1, 0.1  # one for each try at J


def suits(model: Model) -> bool:
    """The spec must be one that holds all along, and only `safe` may read the timer."""
    spec = model.problem.spec
    if not model.loop.timers or spec.final:
        return False
    parameter = next(iter(model.loop.timers))
    if not spec.forever:
        return (
            spec.goal is None
            and model.settling(parameter) < spec.steps * model.problem.plant.period
        )
    return spec.goal is None or since(parameter) not in names_in(spec.goal)


def by_jumps(model: Model, initial: Claim, solve: Solver) -> Working[list[Attempt]]:
    parameter, *others = model.loop.timers
    settled = math.ceil(model.settling(parameter) / model.problem.plant.period) + 1  # L
    # This first flow only finds J's shear, which all later ones must share.
    probe = yield from solve(initial._replace(periods=settled + 1, collects=True), False)
    if probe[0].collected is None:
        return [probe[0]._replace(proved=False)]
    initial = initial._replace(
        periods=2 * settled + 1, collects=True, shear=probe[0].collected.shear
    )
    first = later = yield from solve(initial, True)
    if not all_proved(first):
        return first
    box = None
    for padding in _PADDINGS:
        box = padded(model, hull([box, *(attempt.collected for attempt in later)]), padding)
        for bounds in box.residuals, box.ranges:
            bounds[STEP - len(others) : WAITED, HIGH] = np.inf  # the others' timers lead STEP
            if initial.aim is not Aim.RECUR:
                bounds[WAITED, HIGH] = np.inf
        later = yield from solve(initial._replace(box=box, initial=False), True)
        if not all_proved(later) or all(holds(box, attempt.collected) for attempt in later):
            return first + later
    return [*first, later[0]._replace(proved=False)]
