"""What one count of each variable stands for, and where the variable saturates."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from marvel_gen.problem.model import Range
from marvel_gen.program import sigmoid
from marvel_gen.program.counts import Scaling
from marvel_gen.program.fixed.sums import common_grid
from marvel_gen.program.fixed.survey import Survey, exponent_above
from marvel_gen.program.intervals import Bounds
from marvel_gen.program.kernel import (
    Assign,
    Constant,
    Kernel,
    Opcode,
    Operation,
    Reading,
    Value,
    Variable,
    walk,
)

LEAST_COUNTS = 2**15  # either side of a signal, so that nothing of 15 bits is ever saturated
_EXACT_BITS, _ROUNDED_BITS = 24, 28  # of a variable's room
Grid = Fraction | None  # 0: the value is always 0; None: any real


class Storage(NamedTuple):
    scaling: Scaling
    bounds: Bounds


def decimal(value: float) -> Fraction:
    """The number that was written, which the double only comes near."""
    return Fraction(repr(value))


def storage_of(
    kernel: Kernel, survey: Survey, readings: Mapping[str, Scaling]
) -> dict[str, Storage]:
    """A variable on a coarse enough grid, such as a mode, a timer or an error, stays exact."""
    names = [signal.name for signal in survey.extents if isinstance(signal, Variable)]
    rooms = {name: _room(survey, name, Fraction(0)) for name in names}
    assignments = [Assign(memory.name, Constant(memory.initial)) for memory in kernel.memory]
    assignments += [node for node in walk(kernel.body) if isinstance(node, Assign)]
    storage = {}
    for name, grid in _grids(assignments, readings, rooms).items():
        room = rooms[name]
        if grid is None:
            unit = Fraction(2) ** (exponent_above(max(map(abs, room))) - _ROUNDED_BITS)
        else:
            unit = grid or Fraction(1)
            room = _room(survey, name, unit * LEAST_COUNTS / 2)
        bounds = Bounds(math.floor(room.low / unit), math.ceil(room.high / unit))
        storage[name] = Storage(Scaling(unit), bounds)
    return storage


def _room(survey: Survey, name: str, least: Fraction) -> Range:
    """Twice a reading's, so that a copy of a reading needs no saturating."""
    low, high = survey.room(Variable(name), least)
    return Range(low - (high - low) / 2, high + (high - low) / 2)


def _grids(
    assignments: Sequence[Assign], readings: Mapping[str, Scaling], rooms: Mapping[str, Range]
) -> dict[str, Grid]:
    grids: dict[str, Grid] = dict.fromkeys(rooms, Fraction(0))
    before = None
    while before != grids:
        before = dict(grids)
        for assignment in assignments:
            name = assignment.name
            grid = _shared(grids[name], _grid(assignment.value, grids, readings))
            is_too_fine = grid and max(map(abs, rooms[name])) > grid * 2**_EXACT_BITS
            grids[name] = None if is_too_fine else grid
    return grids


def _shared(*grids: Grid) -> Grid:
    known = [grid for grid in grids if grid is not None]
    return common_grid(*known) if len(known) == len(grids) else None


def _grid(value: Value, variables: Mapping[str, Grid], readings: Mapping[str, Scaling]) -> Grid:
    if isinstance(value, Constant):
        return abs(decimal(value.value))
    if isinstance(value, Reading):
        return common_grid(readings[value.name].scale, readings[value.name].offset)
    if not isinstance(value, Operation):
        return variables[value.name]
    grids = [_grid(operand, variables, readings) for operand in value.operands]
    match value.opcode, value.operands, grids:
        case Opcode.MULTIPLY, _, [Fraction() as a, Fraction() as b]:
            return a * b
        case Opcode.DIVIDE, (_, Constant()), [Fraction() as a, Fraction() as b]:
            return a / b
        case Opcode.SIGMOID, _, _:
            return Fraction(1, sigmoid.WHOLE)
        case Opcode.MULTIPLY | Opcode.DIVIDE, _, _:
            return None
    return _shared(*grids)
