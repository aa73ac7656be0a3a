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
def _run_piece(machine: Machine, stage: Stage, pool: Pool, piece: int, cuts: bool) -> int:
    """Where the piece forks, a first pass over the paths counts them and takes their moments.

    A second pass makes each path a piece, or joins them: the piece then keeps its own rows, and
    each output becomes its regression on them plus what is left over on any path. Both passes
    start from the same piece, so they meet the same paths. An empty `machine.path` means no fork.
    """
    tape, registers, tallies = stage.tape, pool.registers, pool.tallies
    forms, rows, space = pool.pieces[piece], pool.pieces.shape[1], machine.space
    box = ShearedBox(stage.joined, pool.box.shear, pool.box.residuals, pool.box.ranges)
    paths, tried, first_pass, apart = 0, 0, True, False
    machine.path[0] = 0
    while True:
        outcome, width = run(machine, tape, registers, rows, load(pool, piece), cuts)
        tallies[Tally.WORK.value] += work_of(tape, width)
        tried += first_pass
        if outcome > Outcome.EMPTY.value or tried > MAX_PATHS:
            return outcome if tried <= MAX_PATHS else Outcome.TOO_MANY_PATHS.value
        if outcome == Outcome.FINE.value:
            if machine.path[0] == 0 or apart:
                to = tallies[Tally.PIECES.value] if apart else piece
                tallies[Tally.PIECES.value] += apart
                pool.widths[to] = _store(machine.code, tape, pool.pieces[to], registers, width)
                if not apart:
                    return Outcome.FINE.value
            elif first_pass:
                approximate(registers, tape.registers, machine.fences, width)
                sheared.add_moments(pool.moments, paths, registers, box.rows, width)
                paths += 1
            else:
                sheared.cover(box, registers, width, machine)
        if next_path(machine.path):
            continue
        if not first_pass or paths == 0:
            break
        tallies[Tally.FORKS.value] += 1
        first_pass = False
        apart = cuts and paths <= len(pool.pieces) - tallies[Tally.PIECES.value]
        sheared.fit(box, pool.moments, paths, stage.regressors, len(box.rows), 0.0)
    if apart or paths == 0:
        return Outcome.EMPTY.value
    width = load(pool, piece)
    for i in range(stage.regressors, len(box.rows)):
        width = form.new_column(registers, tape.registers, width)
        sheared.rebuild_row(box, i, registers, width - 1, width, space)
    pool.widths[piece] = _store(machine.code, tape, forms, registers, width)
    return Outcome.FINE.value


@compiled
def run_stage(machine: Machine, stage: Stage, pool: Pool, cuts: bool) -> int:
    for piece in range(pool.tallies[Tally.PIECES.value] - 1, -1, -1):
        make_room(pool, piece, machine.space)
        outcome = _run_piece(machine, stage, pool, piece, cuts)
        if outcome == Outcome.EMPTY.value:
            drop_piece(pool, piece)
        elif outcome != Outcome.FINE.value:
            return outcome
    return Outcome.FINE.value
