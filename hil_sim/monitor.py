"""Watches a batch of runs: the spec, the verifier's claim, and the device against its reference."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hil_sim.devices.base import Answer, Status
from hil_sim.findings import Finding, Kind, Tally, differing, disagreement
from hil_sim.integrator import Integrator, scale_of
from hil_sim.system import TIE, Claim, Flags, Floats, Indices, Scope, System, stacked

_CAUTION = 10  # times the integrator's estimate of its error
GOAL, FINAL = "goal", "final"


class Monitor:
    """A run is `alive` until it meets its goal or breaks the spec.

    `margins` has each run's least margin, by clause. The goal's is in samples to spare.
    """

    def __init__(
        self, system: System, claim: Claim | None, runs: Sequence[int], motion: Integrator
    ) -> None:
        self.system, self.claim, self.runs, self.motion = system, claim, runs, motion
        spec, lanes = system.spec, len(runs)
        self.alive = np.ones(lanes, bool)
        self.failed = {kind: np.zeros(lanes, bool) for kind in Kind}
        self.tally = Tally(lanes)
        self._safe = {
            name if name == "safe" else f"safe.{name}": f for name, f in spec.safe.items()
        }
        targets = {GOAL: spec.goal, FINAL: spec.final}
        clauses = [*self._safe, *(name for name, formula in targets.items() if formula)]
        self.margins = {clause: np.full(lanes, np.inf) for clause in clauses}
        self._covered = np.full(lanes, claim is not None)  # the claim still speaks of this run
        self._waited = np.zeros(lanes)  # samples since the goal last held

    def check_answer(
        self, step: int, lanes: Indices, expected: Answer, answer: Answer | None
    ) -> None:
        time = float(step * self.system.plant.period)
        counts = np.bincount((answer or expected).statuses).tolist()
        self.tally.statuses += Counter(dict(enumerate(counts)))
        if answer and (wrong := np.flatnonzero(differing(answer, expected))).size:
            what = disagreement(answer, expected, list(self.system.actuators), wrong)
            self._report(Kind.DISAGREEMENT, lanes[wrong], step, time, what)
            self._covered[lanes[wrong]] = False  # the claim is about the reference
        statuses = expected.statuses
        if self.claim and statuses.any():
            if self.claim.proved and (flagged := (statuses != 0) & self._covered[lanes]).any():
                status = Status(statuses[flagged][0])
                what = f"status {status.value} ({status.name.lower().replace('_', ' ')})"
                self._report(Kind.STATUS, lanes[flagged], step, time, what)
            self._covered[lanes[statuses == Status.BAD_READING]] = False

    def check_path(self, step: int, lanes: Indices, scope: Scope, states: Floats) -> None:
        """`states` [state, point, lane] and `scope` are points of the period after this sample."""
        self.check_safe(step, lanes, scope)
        if self.claim and step < len(self.claim.segments):
            self._check_bounds(step, lanes, scope["t"], states, self.claim.segments[step])

    def check_sample(self, step: int, lanes: Indices, scope: Scope) -> None:
        """The states on arriving at this sample. `scope` has one point."""
        states = self.motion.states[:, None, lanes]
        if (lost := ~np.isfinite(states).all(axis=(0, 1))).any():
            what = "the plant's state is no longer finite"
            self._report(Kind.SPEC, lanes[lost], step, scope["t"].item(0), what)
        if self.claim:
            for bounds in self.claim.samples[step : step + 1]:
                self._check_bounds(step, lanes, scope["t"], states, bounds)
            for bounds in self.claim.segments[max(step - 1, 0) : step]:
                self._check_bounds(step, lanes, scope["t"], states, bounds)

    def check_arrival(self, step: int, lanes: Indices, scope: Scope, last: bool) -> Flags:
        """Check `goal` and `final` at a sample after the first. Which of the lanes end there?"""
        spec, ends = self.system.spec, np.full(len(lanes), last)
        if spec.goal:
            margin = stacked({GOAL: spec.goal}, scope, (1, len(lanes)))[0]
            waited = self._waited[lanes] + 1
            late = waited >= spec.steps
            met = np.where(late, self._holds(lanes, margin)[0], margin[0] > 0)
            spare = np.where(late & ~met, margin[0], spec.steps - waited)
            self.margins[GOAL][lanes] = np.minimum(self.margins[GOAL][lanes], spare)
            self._waited[lanes] = np.where(met, 0, waited)
            if (missed := late & ~met).any():
                what = f"`goal` has not held for {spec.steps} samples"
                self._report(Kind.SPEC, lanes[missed], step, scope["t"].item(0), what)
            ends |= met & (not spec.forever)
        if spec.final and step == spec.steps:
            margin = stacked({FINAL: spec.final}, scope, (1, len(lanes)))[0]
            self._check_clause(FINAL, step, lanes, scope["t"], margin)
        return ends

    def check_safe(self, step: int, lanes: Indices, scope: Scope) -> None:
        margins = stacked(self._safe, scope, (len(scope["t"]), len(lanes)))
        for clause, margin in zip(self._safe, margins, strict=True):
            self._check_clause(clause, step, lanes, scope["t"], margin)

    def _check_clause(
        self, clause: str, step: int, lanes: Indices, times: Floats, margin: Floats
    ) -> None:
        least = margin.min(axis=0)
        self.margins[clause][lanes] = np.minimum(self.margins[clause][lanes], least)
        if (least > 0).all():
            return
        broken = ~self._holds(lanes, margin) & self.alive[lanes]
        if broken.any():
            column, point = np.argwhere(broken.T)[0]
            time = np.broadcast_to(times, margin.shape)[point, column]
            depth = -least[column]
            fails = f"fails by {depth:.3g}" if depth > TIE else "fails"
            how = "has no value" if np.isnan(depth) else fails
            self._report(Kind.SPEC, lanes[broken.any(axis=0)], step, time, f"`{clause}` {how}")

    def _slack(self, lanes: Indices) -> Floats:
        """[state, lane]: how far from the true solution the simulated one may be."""
        error = self.motion.error[:, lanes] + np.finfo(float).eps
        slack: Floats = _CAUTION * error * scale_of(self.motion.sizes[:, lanes])
        return slack

    def _holds(self, lanes: Indices, margin: Floats) -> Flags:
        """A miss within the simulator's own error is no evidence against a proof. A tie is."""
        if not (self.claim and self.claim.proved):
            return margin > 0
        excused = (margin < -TIE) & (margin > -self._slack(lanes).max(axis=0))
        holds: Flags = (margin > 0) | excused
        return holds

    def _check_bounds(
        self, step: int, lanes: Indices, times: Floats, states: Floats, bounds: Floats
    ) -> None:
        excess = np.maximum(bounds[:, :1, None] - states, states - bounds[:, 1:, None])
        if not (excess > 0).any():
            return
        outside = (excess > self._slack(lanes)[:, None]) & self._covered[lanes]
        if outside.any():
            column, point, state = np.argwhere(outside.T)[0]
            name, (low, high) = list(self.system.plant.dynamics)[state], bounds[state]
            value = states[state, point, column]
            what = f"{name} = {value:.12g} is outside [{low:.12g}, {high:.12g}]"
            time = np.broadcast_to(times, states.shape[1:])[point, column]
            self._report(Kind.FLOWPIPE, lanes[outside.any(axis=(0, 1))], step, time, what)

    def _report(self, kind: Kind, lanes: Indices, step: int, time: float, what: str) -> None:
        """`what` describes the first of the lanes."""
        self.failed[kind][lanes] = True
        self.tally.failed[kind] = int(self.failed[kind].sum())
        finding = Finding(kind, self.runs[lanes[0]], step, float(time), what)
        self.tally.first.setdefault(kind, finding)
        if kind is Kind.SPEC:
            self.alive[lanes] = False
