"""The arrays of one flow at a time, sized for a model and an effort."""

from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification import spaces
from marvel_gen.verification.model import Model
from marvel_gen.verification.sets import nonlinear, reduction
from marvel_gen.verification.sets.facets import FIRST_WEIGHT, MAX_FACETS
from marvel_gen.verification.sets.fences import Fences
from marvel_gen.verification.sets.forms import MAX_COLUMNS
from marvel_gen.verification.sets.layout import Effort, Pool, StepSpace, Tally
from marvel_gen.verification.sets.machine import Machine
from marvel_gen.verification.sets.notes import Note
from marvel_gen.verification.sets.sheared import Moments, ShearedBox

_MAX_FORKS = 1024
_MAX_CROSSED = 4
# Cuts can make a row seem to depend on a parameter, and a box sheared by that grows at each merge.
_ARTEFACT_OF_CUTS = 0.3


class Workspace(NamedTuple):
    machine: Machine
    effort: Effort
    pool: Pool
    step: StepSpace
    influence: Floats


def workspace(model: Model, effort: Effort, variables: int, constants: Floats) -> Workspace:
    space = spaces.polynomial_space(variables, model.degree(variables))
    fence_rows = max(len(model.fences) - MAX_FACETS + effort.facets, 0) if model.fences else 0
    pool = _pool(model, effort, model.fences.start + fence_rows, space.first_symbol)
    step = _step_space(model, variables, *pool.registers.shape)
    widest = max(pool.registers.shape[1], step.local.shape[1])
    tableau = np.empty((fence_rows + 1, widest + fence_rows))
    fences = Fences(model.fences.start, fence_rows, tableau, pool.tallies[Tally.WORK :])
    machine = Machine(model.code, constants, space, fences, np.zeros(_MAX_FORKS, dtype=np.int64))
    return Workspace(machine, effort, pool, step, np.empty(space.first_symbol))


def _pool(model: Model, effort: Effort, height: int, first_symbol: int) -> Pool:
    rows, capacity = model.system.rows, 4 * effort.pieces
    keep = min(effort.symbols * rows.sheared, MAX_COLUMNS // 8)
    width = first_symbol + 2 * keep + len(model.tracked) + model.room
    registers = max(tape.registers for tape in model.tapes) + nonlinear.SCRATCH_ROWS
    entries = max(len(rows.merged), *(len(stage.joined) for stage in model.stages))
    return Pool(
        pieces=np.empty((capacity, height, width)),
        widths=np.empty(capacity, dtype=np.int64),
        tallies=np.zeros(Tally.LEVELS + len(model.system.ode.phases), dtype=np.int64),
        registers=np.zeros((registers, width)),
        keep=keep,
        tracked=model.tracked,
        room=model.room,
        folding=np.empty((reduction.SCRATCH_ROWS, width)),
        box=ShearedBox(rows.merged, np.empty((entries, entries)), *np.empty((2, entries, 2))),
        facets=np.empty((effort.facets, FIRST_WEIGHT + entries)),
        moments=Moments(np.empty(entries), np.empty(entries), np.empty((entries, entries))),
        least_explained=_ARTEFACT_OF_CUTS if effort.cuts else 0.0,
        clusters=np.empty(capacity, dtype=np.int64),
        distances=np.empty(capacity),
    )


def _step_space(model: Model, variables: int, registers: int, width: int) -> StepSpace:
    """The parameters have the first variables, and unlike a state's theirs never fade."""
    rows, ode, degree = model.system.rows, model.system.ode, model.degree(variables)
    crossed = min(rows.parameters, variables, _MAX_CROSSED) if degree > 1 else 0
    first_symbol = spaces.polynomial_space(variables, degree).first_symbol
    return StepSpace(
        local=np.empty((registers, first_symbol + (1 + crossed) * len(ode.inputs))),
        products=spaces.with_crossings(variables, degree, crossed, len(ode.inputs)),
        crossed=crossed,
        lumped=spaces.polynomial_space(variables, degree - bool(crossed)).first_symbol,
        generators=np.empty((rows.states, ode.varying + crossed * (width + len(ode.inputs)))),
        boxes=np.empty((registers, 2)),
        after=np.empty((rows.states, width)),
        notes=np.empty((rows.states, Note.COLUMNS)),
    )
