"""How far a solution x, whose inputs w vary, is from y, whose inputs are held at their mean."""

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.sets import intervals
from marvel_gen.verification.sets.forms import (
    ERROR,
    GROWTH,
    ROUNDING,
    UNDERFLOW,
)
from marvel_gen.verification.sets.layout import Ode, StepSpace
from marvel_gen.verification.sets.machine import Machine
from marvel_gen.verification.sets.notes import JACOBIAN, Note, over_guess


@compiled
def _first_effects(machine: Machine, ode: Ode, space: StepSpace, piece: Floats, h: float) -> None:
    """Set SWING, LAG and its generators, and the part of FORCING that does not come from LAG."""
    notes, states = space.notes, len(space.notes)
    for i in range(states):
        swing = lag = forcing = 0.0
        for j in range(ode.varying):
            radius, by_input = piece[ode.inputs[j - ode.varying], ERROR], JACOBIAN + states + j
            gain, unsure = intervals.middle_and_radius(over_guess(machine, ode, space, by_input, i))
            onward = (0.0, 0.0)
            for k in range(states):
                through = intervals.middle_and_radius(over_guess(machine, ode, space, by_input, k))[
                    0
                ]
                coupling = over_guess(machine, ode, space, JACOBIAN + k, i)
                onward = intervals.add(onward, intervals.scale(coupling, through))
            late_gain, late_unsure = intervals.middle_and_radius(onward)
            area = radius * h * h / 3.0 * GROWTH
            space.generators[i, j] = late_gain * area
            swing, lag = swing + abs(gain) * radius, lag + abs(late_gain) * area
            forcing += unsure * radius * h + (late_unsure + ROUNDING * abs(late_gain)) * area
        notes[i, Note.SWING.value], notes[i, Note.LAG.value] = 0.5 * h * swing * GROWTH, lag
        notes[i, Note.FORCING.value] = forcing


@compiled
def bound_variation(machine: Machine, ode: Ode, space: StepSpace, piece: Floats, h: float) -> bool:
    """Split x - y into b*v + c*V + d, and bound the three by SWING, LAG and DRIFT.

    A and B bound the derivatives by the states and by w; b is near B, and c near A*b. v is the
    integral of w - mean(w), and V that of v. For w of radius r, |v| <= r*h/2, and |v| integrates to
    at most r*h^2/3. Then d' = A*d + A*c*V + (A*b - c)*v + (B - b)*(w - mean(w)).
    If F bounds the integral of the last three terms, any D > F + h*|A|*D bounds |d|; a negative
    diagonal entry of A only helps, so it counts as 0.
    """
    notes, states = space.notes, len(space.notes)
    _first_effects(machine, ode, space, piece, h)
    for i in range(states):
        for j in range(states):
            coupling = intervals.magnitude(over_guess(machine, ode, space, JACOBIAN + j, i))
            notes[i, Note.FORCING.value] += coupling * notes[j, Note.LAG.value] * h
        notes[i, Note.DRIFT.value] = 0.0
    for _ in range(states + 30):
        settled = True
        for i in range(states):
            needed = notes[i, Note.FORCING.value]
            for j in range(states):
                entry = over_guess(machine, ode, space, JACOBIAN + j, i)
                coupling = max(entry[1], 0.0) if i == j else intervals.magnitude(entry)
                needed += h * coupling * notes[j, Note.DRIFT.value]
            needed = needed * GROWTH + UNDERFLOW
            if not needed < notes[i, Note.DRIFT.value]:
                notes[i, Note.DRIFT.value], settled = 1.02 * needed, False
        if settled:
            return True
    return False
