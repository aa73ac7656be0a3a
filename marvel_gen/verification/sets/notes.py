"""What is known of each state during one step of an ODE."""

from enum import IntEnum

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets.intervals import Interval
from marvel_gen.verification.sets.layout import Ode, StepSpace
from marvel_gen.verification.sets.machine import Machine, output

SLOPE, CURVATURE, REMAINDER, JACOBIAN = range(4)  # the blocks of the remainder tape's outputs


class Note(IntEnum):
    """The columns of `StepSpace.notes`, with x and y as in `stepping`. An interval takes two."""

    TUBE = 0  # bounds on x over the whole step
    REACH = 2  # how far the last tube went beyond its start
    SLACK = 4  # how far the last tube went beyond its polynomial part
    SWING = 5  # bounds |x - y| to first order, which is 0 again at the end of the step
    LAG = 6  # bounds it to second order
    DRIFT = 7  # bounds the rest of it
    FORCING = 8
    BEND = 9  # bounds x's distance from the line between its ends
    WIDEST = 10  # of all tubes so far
    COLUMNS = 11


@compiled
def note(notes: Floats, state: int, column: int) -> Interval:
    return notes[state, column], notes[state, column + 1]


@compiled
def set_note(notes: Floats, state: int, column: int, value: Interval) -> None:
    notes[state, column], notes[state, column + 1] = value


@compiled
def over_guess(machine: Machine, ode: Ode, space: StepSpace, block: int, state: int) -> Interval:
    """An output of the remainder tape, over the guessed box."""
    register = output(machine, ode.remainder, block * len(space.notes) + state)
    return form.bounds(space.boxes, register)
