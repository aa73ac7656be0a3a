"""The arrays that compiled code works on. Python allocates them all; compiled code never does."""

from enum import IntEnum
from typing import NamedTuple

from marvel_gen.dynamics.tape import Floats, Integers, Tape
from marvel_gen.verification.sets.sheared import Moments, ShearedBox


class Aim(IntEnum):
    """What a flow does about the goal tape."""

    NONE = 0
    FINAL = 1  # it must hold at the last sample
    ARRIVE = 2  # a run ends where it holds
    RECUR = 3  # runs go on, and the samples since it last held are counted


class Effort(NamedTuple):
    """How hard a flow tries. No setting affects soundness."""

    tolerance: float  # of a step's error, relative to the width of its enclosure
    coarsest: int  # a period has at least 2^coarsest steps
    headroom: int  # halvings beyond the first step's, before giving up
    refinements: int  # halvings to show a step safe
    symbols: int  # kept for each tracked row
    pieces: int  # above this many, pieces are merged
    cuts: bool  # at a fork, keep the parts apart rather than join them
    facets: int = 0  # of a merged piece, beside its box's


class Stage(NamedTuple):
    """A tape that stores rows. To join its paths, the registers that hold its outputs are
    regressed on the rows that it reads: `joined` lists those rows, then those registers.
    """

    tape: Tape
    joined: Integers
    regressors: int


class Rows(NamedTuple):
    """The states are rows 1 to `states`."""

    states: int
    first_reading: int
    readings: int
    elapsed: int
    pending: int
    arrived: int  # 1 in a part that was cut off inside the goal
    waited: int  # its HIGH bounds the samples since the goal held
    parameters: int  # so many lead `merged`
    sheared: int  # so many of `merged` vary continuously; the rest are clocks and modes
    merged: Integers
    forgotten: Integers  # rows that no later sample depends on
    defaults: Floats  # each row's first bounds
    # For each of `merged`: the distance that any difference adds, and a value to cap it at.
    likeness: Floats


class Jumps(NamedTuple):
    rows: Integers  # each jumping parameter's row and its timer's
    earliest: Floats  # from this value of its timer, it may jump within the period
    period: float  # rounded up
    settled: Floats  # at least its hold; from this value, a timer may as well be any later one


class Ode(NamedTuple):
    field: Tape
    kinks: Tape
    coefficients: Tape
    remainder: Tape
    inputs: Integers  # the rows that get a local symbol: the states first, the varying ones last
    varying: int
    # For each part of a period: low and high of its start, its length, and `pending`.
    phases: Floats


class System(NamedTuple):
    rows: Rows
    start: Stage
    sense: Stage
    control: Stage
    update: Stage  # of a discrete plant, which has no phases
    tick: Stage
    cut_at_goal: Stage
    safe: Tape
    goal: Tape
    ode: Ode
    jumps: Jumps
    safe_relates: bool  # it does more than compare rows with constants


class Tally(IntEnum):
    """The entries of `Pool.tallies`."""

    PIECES = 0
    WORK = 1  # about a nanosecond each, but the same on every machine
    FORKS = 2
    FIRST_LEVEL = 3  # of the first step, or -1
    COLLECTED = 4  # periods in which jumps were collected
    LEVELS = 5  # one entry for each phase: its steps are its length over 2^level


class Pool(NamedTuple):
    """The pieces, whose union holds every run, and room to work on them."""

    pieces: Floats  # [piece, row, column]
    widths: Integers
    tallies: Integers
    registers: Floats
    keep: int  # symbols left by a reduction
    tracked: Integers  # rows whose errors may get symbols at any time: no jumping parameter
    room: int  # columns that any one stage or step may add
    folding: Floats
    box: ShearedBox
    facets: Floats
    moments: Moments
    least_explained: float  # share of a row's variance, for a box to be sheared by a parameter
    clusters: Integers
    distances: Floats


class StepSpace(NamedTuple):
    """Room for one integration step."""

    local: Floats  # registers over the polynomial and one symbol for each of `Ode.inputs`
    products: Integers  # of `local`'s columns
    crossed: int  # so many variables have a column in `local` for their product with each symbol
    lumped: int  # from this column on, a piece's terms are left to the local symbols
    generators: Floats  # of what a step adds that has a direction, a row for each state
    boxes: Floats  # registers that hold intervals only
    after: Floats  # the states at the end of the step
    notes: Floats  # a row for each state; see `notes.Note`
