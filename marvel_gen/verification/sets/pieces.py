"""Running a stage on every piece."""

from marvel_gen.dynamics.jit import compiled
from marvel_gen.dynamics.tape import Floats, Integers, Tape
from marvel_gen.verification.sets import forms as form
from marvel_gen.verification.sets import sheared
from marvel_gen.verification.sets.fences import approximate, tighten
from marvel_gen.verification.sets.forms import HIGH, LOW, Space
from marvel_gen.verification.sets.layout import Pool, Stage, Tally
from marvel_gen.verification.sets.machine import Machine, Outcome, next_path, run
from marvel_gen.verification.sets.reduction import reduce_symbols
from marvel_gen.verification.sets.sheared import ShearedBox

MAX_PATHS = 4096
_FINE, _EMPTY = Outcome.FINE.value, Outcome.EMPTY.value


@compiled
def copy_rows(target: Floats, source: Floats, rows: int, width: int) -> None:
    for row in range(rows):
        form.copy(target, row, source, row, width)


@compiled
def move_piece(pool: Pool, to: int, piece: int) -> None:
    copy_rows(pool.pieces[to], pool.pieces[piece], pool.pieces.shape[1], pool.widths[piece])
    pool.widths[to] = pool.widths[piece]


@compiled
def drop_piece(pool: Pool, piece: int) -> None:
    """The last piece takes its place, so a loop that drops must run backward."""
    pool.tallies[Tally.PIECES.value] -= 1
    move_piece(pool, piece, pool.tallies[Tally.PIECES.value])


@compiled
def make_room(pool: Pool, piece: int, space: Space) -> None:
    width = pool.widths[piece]
    if width + pool.room > pool.pieces.shape[2]:
        pool.tallies[Tally.WORK.value] += width * pool.keep * (len(pool.tracked) + 8) // 4
        pool.widths[piece] = reduce_symbols(
            pool.pieces[piece], width, pool.keep, pool.tracked, space, pool.folding
        )


@compiled
def load(pool: Pool, piece: int) -> int:
    """Copy a piece into the registers, and return its width."""
    copy_rows(pool.registers, pool.pieces[piece], pool.pieces.shape[1], pool.widths[piece])
    pool.tallies[Tally.WORK.value] += pool.pieces.shape[1] * (8 + pool.widths[piece] // 4)
    return int(pool.widths[piece])


@compiled
def tighten_states(machine: Machine, pool: Pool, states: int) -> None:
    """Narrow the states' bounds by the fences, and drop the pieces that this shows empty."""
    for piece in range(pool.tallies[Tally.PIECES.value] - 1 if machine.fences.rows else -1, -1, -1):
        width, empty = load(pool, piece), False
        for row in range(1, 1 + states):
            tighten(pool.registers, row, machine.fences, width, machine.space.squares)
            form.set_bounds(pool.pieces[piece], row, form.bounds(pool.registers, row))
            empty = empty or pool.registers[row, LOW] > pool.registers[row, HIGH]
        if empty:
            drop_piece(pool, piece)


@compiled
def work_of(tape: Tape, width: int) -> int:
    return (tape.longest + 4) * (15 + width // 2)


@compiled
def _store(code: Integers, tape: Tape, piece: Floats, registers: Floats, width: int) -> int:
    """Copy the registers into a piece, with the tape's outputs in their rows. Returns its width."""
    copy_rows(piece, registers, len(piece), width)
    for at in range(tape.stop, tape.stop + tape.outputs):
        form.copy(piece, code[at, 1], registers, code[at, 2], width)
    for at in range(tape.stop, tape.stop + tape.outputs):
        width = form.name_error(piece, code[at, 1], width)
    return width


@compiled
def _run_path(machine: Machine, tape: Tape, pool: Pool, piece: int, cuts: bool) -> tuple[int, int]:
    """Along `machine.path`, and leaving the piece as it is. Returns the outcome and the width."""
    outcome, width = run(
        machine, tape, pool.registers, pool.pieces.shape[1], load(pool, piece), cuts
    )
    pool.tallies[Tally.WORK.value] += work_of(tape, width)
    return outcome, width


@compiled
def _survey_paths(
    machine: Machine, stage: Stage, pool: Pool, piece: int, cuts: bool, outcome: int, width: int
) -> tuple[int, int]:
    """Take the moments of the path just run, and of all later ones. Counts those that runs take."""
    paths = 0
    for _ in range(MAX_PATHS):
        if outcome > _EMPTY:
            return outcome, paths
        if outcome == _FINE:
            approximate(pool.registers, stage.tape.registers, machine.fences, width)
            sheared.add_moments(pool.moments, paths, pool.registers, stage.joined, width)
            paths += 1
        if not next_path(machine.path):
            return (_FINE if paths else _EMPTY), paths
        outcome, width = _run_path(machine, stage.tape, pool, piece, cuts)
    return Outcome.TOO_MANY_PATHS.value, paths


@compiled
def _cut(machine: Machine, tape: Tape, pool: Pool, piece: int) -> int:
    """Add a piece for each path. That leaves this one EMPTY."""
    while True:
        outcome, width = _run_path(machine, tape, pool, piece, True)
        if outcome == _FINE:
            new = pool.tallies[Tally.PIECES.value]
            pool.tallies[Tally.PIECES.value] += 1
            pool.widths[new] = _store(machine.code, tape, pool.pieces[new], pool.registers, width)
        if outcome > _EMPTY or not next_path(machine.path):
            return max(outcome, _EMPTY)


@compiled
def _join(machine: Machine, stage: Stage, pool: Pool, piece: int, cuts: bool, paths: int) -> int:
    """Each output becomes its regression on the piece's rows, plus what any path leaves over."""
    tape, registers = stage.tape, pool.registers
    box = ShearedBox(stage.joined, pool.box.shear, pool.box.residuals, pool.box.ranges)
    sheared.fit(box, pool.moments, paths, stage.regressors, len(box.rows), 0.0)
    more = True
    while more:
        outcome, width = _run_path(machine, tape, pool, piece, cuts)
        if outcome > _EMPTY:
            return outcome
        if outcome == _FINE:
            sheared.cover(box, registers, width, machine)
        more = next_path(machine.path)
    width = load(pool, piece)
    for i in range(stage.regressors, len(box.rows)):
        width = form.new_column(registers, tape.registers, width)
        sheared.rebuild_row(box, i, registers, width - 1, width, machine.space)
    pool.widths[piece] = _store(machine.code, tape, pool.pieces[piece], registers, width)
    return _FINE


@compiled
def _run_piece(machine: Machine, stage: Stage, pool: Pool, piece: int, cuts: bool) -> int:
    """A piece that forks is cut or joined. Both meet the very paths that the survey did."""
    machine.path[0] = 0
    outcome, width = _run_path(machine, stage.tape, pool, piece, cuts)
    if machine.path[0] == 0:
        if outcome == _FINE:
            forms = pool.pieces[piece]
            pool.widths[piece] = _store(machine.code, stage.tape, forms, pool.registers, width)
        return outcome
    outcome, paths = _survey_paths(machine, stage, pool, piece, cuts, outcome, width)
    if outcome != _FINE:
        return outcome
    pool.tallies[Tally.FORKS.value] += 1
    if cuts and paths <= len(pool.pieces) - pool.tallies[Tally.PIECES.value]:
        return _cut(machine, stage.tape, pool, piece)
    return _join(machine, stage, pool, piece, cuts, paths)


@compiled
def run_stage(machine: Machine, stage: Stage, pool: Pool, cuts: bool) -> int:
    for piece in range(pool.tallies[Tally.PIECES.value] - 1, -1, -1):
        make_room(pool, piece, machine.space)
        outcome = _run_piece(machine, stage, pool, piece, cuts)
        if outcome == _EMPTY:
            drop_piece(pool, piece)
        elif outcome != _FINE:
            return outcome
    return _FINE
