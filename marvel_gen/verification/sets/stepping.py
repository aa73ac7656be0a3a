"""One validated step of an ODE, of length h, from a piece.

Let x be a true solution, whose inputs w vary, and y the solution from the same state with w held
at its mean over the step. y is a Taylor polynomial plus Lagrange's remainder, and x - y is bounded
by a differential inequality. Both bounds assume that x and y stay in a guessed box. If the bounds
lie strictly inside that box, neither can be the first to leave it, so the guess was right.

Of a varying row only the ERROR varies within a step; whatever has a symbol is constant.
"""

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.series import ORDER
from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets import intervals, zonotopes
from marvel_gen.verification.sets.forms import (
    CENTRE,
    ERROR,
    GROWTH,
    RADIUS,
    ROUNDING,
    Space,
)
from marvel_gen.verification.sets.intervals import INFINITY, Interval
from marvel_gen.verification.sets.layout import Ode, StepSpace
from marvel_gen.verification.sets.machine import INTERVALS_ONLY, Machine, Outcome, output, run
from marvel_gen.verification.sets.notes import (
    CURVATURE,
    REMAINDER,
    SLOPE,
    Note,
    note,
    over_guess,
    set_note,
)
from marvel_gen.verification.sets.variation import bound_variation

_SCALE_FLOOR = 0.01  # of the widest: a set that shrinks does not get ever smaller steps


@compiled
def _kink_box(piece: Floats, notes: Floats, state: int) -> Interval:
    start = form.bounds(piece, 1 + state)
    reach = intervals.scale(note(notes, state, Note.REACH.value), 1.5)
    slack = 0.01 * (reach[1] - reach[0]) + 1e-11 * intervals.magnitude(start) + 1e-99
    return intervals.widen(intervals.add(start, reach), slack)


@compiled
def load_bounds(boxes: Floats, piece: Floats, elapsed: int, span: Interval) -> None:
    for row in range(len(piece)):
        form.set_bounds(boxes, row, form.bounds(piece, row))
    form.set_bounds(boxes, elapsed, span)


@compiled
def _relax_kinks(
    machine: Machine, ode: Ode, space: StepSpace, piece: Floats, width: int, h: float
) -> int:
    """Set the rows that stand in for kinks and switches, to hold over a guessed box."""
    known = run(machine, ode.field, space.boxes, len(piece), INTERVALS_ONLY, False)[0] == 0
    for state in range(len(space.notes)):
        slope = form.bounds(space.boxes, output(machine, ode.field, state))
        reach = note(space.notes, state, Note.REACH.value)
        reach = intervals.hull(reach, intervals.scale(slope, h)) if known else reach
        set_note(space.notes, state, Note.REACH.value, reach)
    for state in range(len(space.notes)):
        form.set_bounds(space.boxes, 1 + state, _kink_box(piece, space.notes, state))
    outcome = run(machine, ode.kinks, space.boxes, len(piece), INTERVALS_ONLY, False)[0]
    if outcome != Outcome.FINE.value:
        return outcome
    for at in range(ode.kinks.stop, ode.kinks.stop + ode.kinks.outputs):
        value = form.bounds(space.boxes, machine.code[at, 2])
        form.set_interval(piece, machine.code[at, 1], value, width)
        form.set_bounds(space.boxes, machine.code[at, 1], value)
    return outcome


@compiled
def expand(
    machine: Machine, ode: Ode, space: StepSpace, piece: Floats, width: int, h: float
) -> int:
    """Relax the kinks, then find the Taylor coefficients at the step's start.

    `space.boxes` must hold the piece's bounds over the step. Each input's many symbols are replaced
    by one local symbol, so the tape's cost does not grow with their number.
    """
    local, first = space.local, machine.space.first_symbol
    if ode.kinks.outputs > 0:
        outcome = _relax_kinks(machine, ode, space, piece, width, h)
        if outcome != Outcome.FINE.value:
            return outcome
    local_width = local.shape[1]
    for row in range(len(piece)):
        form.copy(local, row, piece, row, space.lumped)
        form.clear(local, row, space.lumped, local_width)
        spread = form.absolute_sum(piece, row, space.lumped, width) + piece[row, ERROR]
        local[row, ERROR] = spread * GROWTH
    for index in range(len(ode.inputs)):
        row = ode.inputs[index]
        local[row, RADIUS] = form.absolute_sum(local, row, form.FIRST_TERM, first) * GROWTH
        form.move_error(local, row, first + index)
    terms = Space(space.products, machine.space.squares, machine.space.variables, first)
    crossing = Machine(machine.code, machine.constants, terms, machine.fences, machine.path)
    return run(crossing, ode.coefficients, local, len(piece), local_width, False)[0]


@compiled
def validate(
    machine: Machine, ode: Ode, space: StepSpace, piece: Floats, h: float, tolerance: float
) -> float:
    """Guess a box and check it. Returns the step's error over what is tolerated, or infinity.

    `h` is at least the step's length. A failure improves the next guess.
    """
    notes, states = space.notes, len(space.notes)
    for i in range(states):
        moved = (0.0, 0.0)
        for k in range(ORDER - 1, -1, -1):
            coefficient = form.bounds(
                space.local, output(machine, ode.coefficients, k * states + i)
            )
            moved = intervals.hull(
                (0.0, 0.0), intervals.scale(intervals.add(moved, coefficient), h)
            )
        polynomial = intervals.add(form.bounds(piece, 1 + i), moved)
        slack = 0.05 * (moved[1] - moved[0]) + 1.5 * notes[i, Note.SLACK.value]
        slack += 1e-12 * intervals.magnitude(polynomial) + 1e-100
        set_note(notes, i, Note.TUBE.value, polynomial)
        form.set_bounds(space.boxes, 1 + i, intervals.widen(polynomial, slack))
    outcome = run(machine, ode.remainder, space.boxes, len(piece), INTERVALS_ONLY, False)[0]
    if outcome != Outcome.FINE.value:
        return INFINITY
    if ode.varying > 0 and not bound_variation(machine, ode, space, piece, h):
        return INFINITY
    tolerated_drift = 0.05 * tolerance**0.4  # it shrinks as h^2, and the remainder as h^5
    worst, power = 0.0, h ** (ORDER + 1) * GROWTH + intervals.TINY
    for i in range(states):
        remainder = intervals.scale(over_guess(machine, ode, space, REMAINDER, i), power)
        lasting = notes[i, Note.LAG.value] + notes[i, Note.DRIFT.value]
        variation = (notes[i, Note.SWING.value] + lasting) * GROWTH
        beyond = intervals.widen(intervals.hull((0.0, 0.0), remainder), variation)
        tube = intervals.add(note(notes, i, Note.TUBE.value), beyond)
        guess = form.bounds(space.boxes, 1 + i)
        scale = max(guess[1] - guess[0], _SCALE_FLOOR * notes[i, Note.WIDEST.value])
        drift = lasting / tolerated_drift
        error = ((remainder[1] - remainder[0]) / tolerance + drift) / scale
        if ode.kinks.outputs > 0:
            guess = intervals.meet(guess, _kink_box(piece, notes, i))
        worst = max(worst, error) if guess[0] < tube[0] and tube[1] < guess[1] else INFINITY
        start = form.bounds(piece, 1 + i)
        set_note(notes, i, Note.TUBE.value, tube)
        set_note(notes, i, Note.REACH.value, (tube[0] - start[0], tube[1] - start[1]))
        notes[i, Note.SLACK.value] = intervals.magnitude(beyond)
    return worst


@compiled
def _gather_crossings(
    ode: Ode, space: StepSpace, piece: Floats, first: int, width: int, state: int
) -> float:
    """The last register has terms in a variable times a local symbol. Write them as generators:
    that variable times each term that the symbol stands for. Returns a bound on their rounding.
    """
    local, inputs, symbols, error = space.local, len(ode.inputs), width - space.lumped, 0.0
    stop = ode.varying + space.crossed * (symbols + inputs)
    form.clear(space.generators, state, ode.varying, stop)
    for variable in range(space.crossed):
        start = ode.varying + variable * (symbols + inputs)
        for index in range(inputs):
            row = ode.inputs[index]
            coefficient = local[-1, first + (1 + variable) * inputs + index]
            if coefficient != 0.0:
                share = coefficient / local[row, first + index]
                for symbol in range(symbols):
                    space.generators[state, start + symbol] += (
                        share * piece[row, space.lumped + symbol]
                    )
                space.generators[state, start + symbols + index] = share * piece[row, ERROR]
                error += ROUNDING * abs(coefficient)
    return error


@compiled
def _end_of_state(
    machine: Machine,
    ode: Ode,
    space: StepSpace,
    piece: Floats,
    width: int,
    new_width: int,
    h: float,
    i: int,
) -> None:
    """Sum its Taylor series, and put the piece's symbols back in place of the local ones.

    That leaves its row of `space.after` unsettled, and still without its `space.generators`.
    """
    local, after, notes = space.local, space.after, space.notes
    states, first, total = len(notes), machine.space.first_symbol, len(local) - 1
    first_varying = len(ode.inputs) - ode.varying
    form.copy(local, total, local, 1 + i, local.shape[1])
    error, power = form.rounded_error(local, 1 + i), h
    for k in range(ORDER):
        term = output(machine, ode.coefficients, k * states + i)
        form.add_multiple(local, total, power, term, local.shape[1])
        error += power * form.rounded_error(local, term)
        power *= h
    form.copy(after, i, local, total, first)
    form.clear(after, i, first, new_width)
    mean_column = width
    for index in range(len(ode.inputs)):
        row, coefficient = ode.inputs[index], local[total, first + index]
        share = coefficient / local[row, first + index] if coefficient != 0.0 else 0.0
        for column in range(max(space.lumped, 0), width if share != 0.0 else 0):
            after[i, column] += share * piece[row, column]
        error += ROUNDING * abs(coefficient)
        if index >= first_varying and piece[row, ERROR] > 0.0:
            after[i, mean_column] = share * piece[row, ERROR]
            mean_column += 1
        elif share != 0.0:
            error += abs(share) * piece[row, ERROR]
    remainder = over_guess(machine, ode, space, REMAINDER, i)
    last_power = power / GROWTH, power * GROWTH + intervals.TINY
    error += form.shift(after, i, intervals.multiply(remainder, last_power))
    error += _gather_crossings(ode, space, piece, first, width, i)
    after[i, ERROR] = error + notes[i, Note.DRIFT.value]


@compiled
def advance(
    machine: Machine, ode: Ode, space: StepSpace, piece: Floats, width: int, h: float
) -> int:
    """After a validated step, put its end in `space.after` and narrow its tube. Returns the width.

    `h` is the step's length to within a rounding. The mean of each varying input gets a symbol.
    """
    after, notes, states, new_width = space.after, space.notes, len(space.notes), width
    for index in range(len(ode.inputs) - ode.varying, len(ode.inputs)):
        if piece[ode.inputs[index], ERROR] > 0.0:
            new_width = form.new_column(piece, len(piece), new_width)
    for i in range(states):
        _end_of_state(machine, ode, space, piece, width, new_width, h, i)
    crossings = ode.varying + space.crossed * (width - space.lumped + len(ode.inputs))
    widest = zonotopes.add_zonotope(after, new_width, space.generators, crossings)
    while new_width < widest:
        new_width = form.new_column(piece, len(piece), new_width)
    for i in range(states):
        tube = note(notes, i, Note.TUBE.value)
        form.settle(after, i, after[i, ERROR], tube, new_width, machine.space.squares)
        _narrow_tube(machine, ode, space, form.bounds(piece, 1 + i), i, h)
    return new_width


@compiled
def _narrow_tube(
    machine: Machine, ode: Ode, space: StepSpace, start: Interval, i: int, h: float
) -> None:
    """y leaves its chord by -y''/2 * s*(h - s) at time s; a monotone x stays within its ends."""
    notes, slope = space.notes, over_guess(machine, ode, space, SLOPE, i)
    end = form.bounds(space.after, i)
    end = intervals.meet(
        end, intervals.add(start, intervals.multiply(slope, (h / GROWTH, h * GROWTH)))
    )
    form.set_bounds(space.after, i, end)
    sag = intervals.multiply(
        over_guess(machine, ode, space, CURVATURE, i), (-0.25 * h * h * GROWTH, 0.0)
    )
    lasting = notes[i, Note.LAG.value] + notes[i, Note.DRIFT.value]
    sag = intervals.widen(sag, (notes[i, Note.SWING.value] + 2.0 * lasting) * GROWTH)
    notes[i, Note.BEND.value] = intervals.magnitude(sag)
    tube = intervals.hull(start, end)
    if slope[0] < 0.0 < slope[1]:
        tube = intervals.add(tube, sag)
    set_note(notes, i, Note.TUBE.value, intervals.meet(note(notes, i, Note.TUBE.value), tube))


@compiled
def sweep(machine: Machine, space: StepSpace, piece: Floats, registers: Floats, width: int) -> None:
    """Put forms of the states over the whole step in the registers, which hold the piece.

    The last column is an unused symbol. It becomes the time, from -1 at the start to 1 at the end.
    """
    after = space.after
    for i in range(len(after)):
        row, error = 1 + i, 0.0
        for column in range(CENTRE, width - 1):
            registers[row, column] = 0.5 * (piece[row, column] + after[i, column])
            error += 0.5 * abs(after[i, column] - piece[row, column]) if column > CENTRE else 0.0
        registers[row, width - 1] = 0.5 * (after[i, CENTRE] - piece[row, CENTRE])
        error += max(piece[row, ERROR], after[i, ERROR]) + space.notes[i, Note.BEND.value]
        error += ROUNDING * (form.size(piece, row) + form.size(after, i))
        tube = note(space.notes, i, Note.TUBE.value)
        form.settle(registers, row, error, tube, width, machine.space.squares)
