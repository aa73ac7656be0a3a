"""One try at proving the spec from one box, at one effort."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification import logs, spaces
from marvel_gen.verification.boxes import empty_box, wide_entries
from marvel_gen.verification.flows import Flow
from marvel_gen.verification.model import Model
from marvel_gen.verification.recurrence import Recurrence, find_recurrence
from marvel_gen.verification.sets.layout import Aim, Effort, Tally
from marvel_gen.verification.sets.machine import Outcome
from marvel_gen.verification.sets.sheared import ShearedBox
from marvel_gen.verification.tasks import Working
from marvel_gen.verification.workspaces import Workspace, workspace

_AFTER_MERGING = 0.05  # what halving a state is still worth, as merged pieces forget their start


class Claim(NamedTuple):
    """That every run from a box is safe and meets its aim, for so many periods."""

    box: ShearedBox
    aim: Aim
    periods: int
    initial: bool = True  # the box is of initial conditions
    forever: bool = False  # and for ever after those periods
    collects: bool = False  # but a run that jumps is only collected, one sample later
    shear: Floats | None = None  # of the box that collects them; by default it is fitted


class Attempt(NamedTuple):
    claim: Claim
    effort: Effort
    proved: bool
    outcome: Outcome
    start: Floats  # bounds on the states at sample 0
    log: Floats
    forked: bool
    influence: dict[int, float]  # if not proved: how much halving each entry of the box may help
    recurrence: Recurrence | None
    collected: ShearedBox | None


# Tries a claim, splitting its box if it may. If all the attempts are proved, they cover the box.
Solver = Callable[[Claim, bool], Working[list[Attempt]]]


def all_proved(attempts: list[Attempt]) -> bool:
    return bool(attempts) and all(attempt.proved for attempt in attempts)


class Attempter:
    """Makes attempts, from any number of threads. Small workspaces are kept for the next."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._spare: dict[tuple[Effort, int], list[Workspace]] = {}

    def attempt(
        self, claim: Claim, effort: Effort, constants: Floats, whole: bool
    ) -> Working[Attempt]:
        """With `whole`, the flow goes on past a failure, so that its loss means something."""
        model, wide = self.model, wide_entries(self.model, claim.box)
        flow = Flow(model, self._take(effort, len(wide), constants), [claim.box], claim.aim)
        if claim.initial:
            flow.map_to_initial_states()
        if claim.collects:
            flow.collect_jumps(empty_box(model, claim.shear), fit=claim.shear is None)
        start, periods, recurrence = flow.state_bounds(), claim.periods, None
        if whole and claim.forever and claim.aim is Aim.RECUR:
            periods *= 2  # a recurring goal must be seen twice before its rhythm is known
        ends = not model.problem.spec.forever
        proved = yield from flow.extend(periods, ends=ends, stop_early=not whole)
        proved = proved and self._holds(flow)
        if proved and claim.forever:

            def flow_from(boxes: list[ShearedBox]) -> Flow:
                variables = max(len(wide_entries(model, box)) for box in boxes)
                return Flow(model, workspace(model, effort, variables, constants), boxes, claim.aim)

            recurrence = yield from find_recurrence(flow, flow_from, 3 + effort.refinements)
            proved = recurrence is not None and self._holds(flow)
        attempt = Attempt(
            claim,
            effort,
            proved,
            flow.outcome,
            start,
            flow.log,
            forked=bool(flow.tallies[Tally.FORKS]),
            influence={} if proved else self._influence(flow, wide),
            recurrence=recurrence,
            collected=flow.collected if flow.tallies[Tally.COLLECTED] else None,
        )
        if effort.pieces == 1:
            self._spare[effort, len(wide)].append(flow.space)
        return attempt

    def _holds(self, flow: Flow) -> bool:
        if flow.outcome or logs.unproved(self.model, flow.log, flow.aim).any():
            return False
        if (len(flow.pieces) == 0) != (flow.aim is Aim.ARRIVE):  # other runs do not vanish
            return False
        return flow.aim is not Aim.FINAL or bool(logs.goal_margins(self.model, flow.log)[-1] >= 0)

    def _influence(self, flow: Flow, wide: list[int]) -> dict[int, float]:
        weights = spaces.variable_weights(len(wide), self.model.degree(len(wide)))
        influence = np.nan_to_num(weights @ flow.space.influence)
        if flow.space.effort.cuts and flow.tallies[Tally.FORKS]:
            influence[np.array(wide) >= self.model.system.rows.parameters] *= _AFTER_MERGING
        return dict(zip(wide, influence.tolist(), strict=True))

    def _take(self, effort: Effort, variables: int, constants: Floats) -> Workspace:
        try:
            space = self._spare.setdefault((effort, variables), []).pop()
        except IndexError:
            return workspace(self.model, effort, variables, constants)
        if space.machine.constants is constants:
            return space
        return space._replace(machine=space.machine._replace(constants=constants))
