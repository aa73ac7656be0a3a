"""One run of the closed loop on sets, as Python sees it."""

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.model import Model
from marvel_gen.verification.sets import flow as compiled
from marvel_gen.verification.sets.flow import Collecting, Orders
from marvel_gen.verification.sets.forms import HIGH
from marvel_gen.verification.sets.layout import Aim, Tally
from marvel_gen.verification.sets.machine import Outcome
from marvel_gen.verification.sets.sheared import ShearedBox
from marvel_gen.verification.tasks import Working
from marvel_gen.verification.workspaces import Workspace

_FIRST_ENTRIES = 4096
_LEAST_TURN, _LONGEST_TURN = 2_000_000, 100_000_000  # of work, before Python sees the clock again


class Flow:
    """Starts from some boxes. `log` has an entry for each period that it has completed."""

    def __init__(self, model: Model, space: Workspace, boxes: list[ShearedBox], aim: Aim) -> None:
        self.model, self.space, self.aim = model, space, aim
        self.outcome = Outcome.FINE
        self.collecting, self.collected = Collecting.NO, space.pool.box
        self.log: Floats = np.empty((0, model.log_width, 2))
        self.tallies = space.pool.tallies
        self.tallies.fill(0)
        self.tallies[Tally.FIRST_LEVEL] = -1
        space.step.notes.fill(0)
        space.influence.fill(0)
        for box in boxes:
            compiled.seed(space.pool, model.system.rows, box, space.machine)

    @property
    def pieces(self) -> Floats:
        return self.space.pool.pieces[: self.tallies[Tally.PIECES]]

    def map_to_initial_states(self) -> None:
        if self.model.system.start.tape.outputs:
            self._run(self.log, compiled.START, 0, ends=False, stop_early=False)

    def collect_jumps(self, box: ShearedBox, fit: bool) -> None:
        """From now on a run that jumps is put in the box one sample later, and not followed."""
        self.collecting, self.collected = Collecting.FIT if fit else Collecting.GROW, box

    def state_bounds(self) -> Floats:
        """Of the first piece."""
        return self.space.pool.pieces[0, 1 : 1 + self.model.system.rows.states, : HIGH + 1].copy()

    def extend(self, periods: int, *, ends: bool = False, stop_early: bool = True) -> Working[bool]:
        """Go on until the log has so many entries or no piece is left. False if it cannot."""
        log = self.log
        while not self.outcome and len(self.log) < periods and self.tallies[Tally.PIECES]:
            if len(log) == len(self.log):
                log = np.empty((min(periods, 2 * len(log) + _FIRST_ENTRIES), *log.shape[1:]))
                log[: len(self.log)] = self.log
            yield self._run(log, len(self.log), periods, ends, stop_early)
        return not self.outcome and (len(self.log) >= periods or self.aim is Aim.ARRIVE)

    def _run(self, log: Floats, first: int, periods: int, ends: bool, stop_early: bool) -> int:
        """One turn of the compiled flow. Returns the work done."""
        model, space, before = self.model, self.space, int(self.tallies[Tally.WORK])
        pause_at = before + min(max(before // 4, _LEAST_TURN), _LONGEST_TURN)
        steps, collecting = model.problem.spec.steps, self.collecting.value
        orders = Orders(
            self.aim.value, periods, ends, steps, stop_early, pause_at, collecting, self.collected
        )
        outcome, done = compiled.flow(
            space.machine, model.system, space.effort, space.pool, space.step,
            orders, log, first, model.columns, space.influence,
        )  # fmt: skip
        self.outcome, self.log = Outcome(outcome), log[:done]
        return int(self.tallies[Tally.WORK]) - before

    def enclose(self, box: ShearedBox, members: list[int], refit: bool) -> None:
        """Grow the box over these pieces, or with `refit` make it anew for them."""
        pool = self.space.pool
        pool.clusters.fill(0)
        pool.clusters[members] = 1
        compiled.enclose(pool, self.model.system.rows, box, 1, refit, self.space.machine)
