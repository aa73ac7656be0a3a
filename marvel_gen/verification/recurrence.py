"""Proofs for all time, by finding a set X that every run comes back to.

Suppose that all runs are in X at sample N, and that the flow from X is inside X again after k
periods. Then all runs are in X at samples N, N + k, N + 2k, ... So for any m, every period from
N + m on is like one of the periods m to m + k - 1 of the flow from X. Only those need be safe. X
may therefore be coarse, even unsafe: by period m the loop has forgotten that.

X is a sheared box for each mode. Its clocks have no upper bound, so it covers all later times.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.problem.limits import MAX_STEPS
from marvel_gen.verification import boxes, logs
from marvel_gen.verification.flows import Flow
from marvel_gen.verification.model import Model
from marvel_gen.verification.sets.forms import HIGH, LOW
from marvel_gen.verification.sets.sheared import ShearedBox
from marvel_gen.verification.tasks import Working

ByMode = dict[bytes, ShearedBox]  # by the bounds of the mode rows
_SHORTEST_LEAD = 16
_PATIENCE = 0.25, 0.5, 1, 2  # for each X, in multiples of N; it then grows, or a later N is tried
_STILL_SHRINKING = 0.9  # of how far the flow from X is unsafe, as it gets half as long again
_PADDING = 0.15  # of a box's width, on each side


class Recurrence(NamedTuple):
    entered: int  # N
    returns: int  # k
    cover: list[ShearedBox]
    steady: Floats  # the log of periods m to m + k - 1


def _grown(cover: ByMode, flow: Flow, onto: ByMode) -> bool:
    """Grow `onto` over the flow's pieces. True if `cover` held them all already."""
    modes: dict[bytes, list[int]] = {}
    for index, piece in enumerate(flow.pieces):
        modes.setdefault((piece[flow.model.modes, : HIGH + 1] + 0.0).tobytes(), []).append(index)
    inside = True
    for mode, members in modes.items():
        inside = inside and mode in cover
        if inside:
            box = boxes.empty_box(flow.model, cover[mode].shear)
            flow.enclose(box, members, refit=False)
            inside = boxes.holds(cover[mode], box)
        refit = mode not in onto
        if refit:
            onto[mode] = boxes.empty_box(flow.model)
        flow.enclose(onto[mode], members, refit)
    return inside and bool(modes)


def _widened(model: Model, box: ShearedBox, parameters: Floats) -> ShearedBox:
    box = boxes.padded(model, box, _PADDING)
    for bounds in box.residuals, box.ranges:
        bounds[: len(parameters)] = parameters
        boxes.open_clocks(model, bounds)
    return box


def _parameter_ranges(flow: Flow) -> Floats:
    """What each parameter is now, over all pieces; or if it jumps, all that it can be."""
    loop, defaults = flow.model.loop, flow.model.system.rows.defaults
    ranges = [
        defaults[row]
        if name in loop.timers
        else (flow.pieces[:, row, LOW].min(), flow.pieces[:, row, HIGH].max())
        for name, row in loop.parameters.items()
    ]
    return np.array(ranges, dtype=np.float64).reshape(-1, 2)


def _returns(flow: Flow, cover: ByMode, onto: ByMode, longest: int) -> Working[int]:
    """After how many periods the flow is back inside the cover, or 0. `onto` gets its late sets."""
    cycle = math.lcm(*flow.model.loop.phases)
    if cycle > MAX_STEPS:
        return 0
    periods = cycle * math.ceil(4 / cycle)
    while periods <= max(longest, cycle) and (yield from flow.extend(periods, stop_early=False)):
        if _grown(cover, flow, onto if 2 * periods >= longest else {}):
            return periods
        periods = cycle * math.ceil(1.5 * periods / cycle)
    return 0


def _safe_stretch(flow: Flow, length: int, lead: int) -> Working[int | None]:
    """The start of `length` proved periods, or None.

    It lies well after the last unproved one, since margins just after that are still near 0.
    """
    shortfall = math.inf
    while True:
        failures = np.flatnonzero(logs.unproved(flow.model, flow.log, flow.aim))
        start = max(2 * (int(failures.max(initial=-1)) + 1), lead // 4)
        if len(flow.log) >= start + length:
            return start
        latest = logs.safe_margins(flow.model, flow.log[-length:])
        before, shortfall = shortfall, -latest.min(initial=0.0)
        if shortfall > _STILL_SHRINKING * before > 0:
            return None
        periods = max(start + length, len(flow.log) * 3 // 2)
        if start > 8 * lead or not (yield from flow.extend(periods, stop_early=False)):
            return None


def find_recurrence(
    lead: Flow, flow_from: Callable[[list[ShearedBox]], Flow], doublings: int
) -> Working[Recurrence | None]:
    """Extends `lead`, the flow from the initial states, which must itself be checked afterwards."""
    model, unsafe_returns = lead.model, 0
    entered = max(model.problem.spec.steps, _SHORTEST_LEAD)
    for _ in range(doublings):
        if not (yield from lead.extend(entered)):
            return None
        entered = len(lead.log)  # it may have been further on already
        reached: ByMode = {}
        _grown({}, lead, reached)
        for patience in _PATIENCE:
            parameters = _parameter_ranges(lead)
            cover = {mode: _widened(model, box, parameters) for mode, box in reached.items()}
            if len(cover) > lead.space.effort.pieces * 2:
                break
            reached = {mode: boxes.copy(box) for mode, box in cover.items()}
            flow = flow_from(list(cover.values()))
            returns = yield from _returns(flow, cover, reached, int(patience * entered))
            if returns:
                start = yield from _safe_stretch(flow, returns, entered)
                if start is not None and (yield from lead.extend(entered + start)):
                    steady = flow.log[start : start + returns]
                    return Recurrence(entered, returns, list(cover.values()), steady)
                unsafe_returns += 1
            if returns or flow.outcome:
                break
        if unsafe_returns > 1:
            return None
        entered *= 2
    return None
