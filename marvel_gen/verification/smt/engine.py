"""The search for an exact proof. `induction` decides; all else here only proposes."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction

import numpy as np

from marvel_gen.dynamics.loop import Loop
from marvel_gen.dynamics.tape import round_down, round_up
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Kernel
from marvel_gen.verification.results import Verification
from marvel_gen.verification.smt.candidates import Candidates, as_points
from marvel_gen.verification.smt.claims import Claim
from marvel_gen.verification.smt.encoding import Encoding
from marvel_gen.verification.smt.graph import UnsuitableError
from marvel_gen.verification.smt.induction import Unrolling
from marvel_gen.verification.smt.runs import Simulator
from marvel_gen.verification.smt.solver import Budget, GaveUpError
from marvel_gen.verification.smt.system import System
from marvel_gen.verification.smt.templates import Templates
from marvel_gen.verification.smt.wording import describe

_RUNS, _PERIODS = 128, 100  # simulated before the search
_FOLLOWERS, _FOLLOWED_PERIODS = 8, 16  # simulated from each state that Z3 adds
_ATTEMPT_EFFORT, _TOTAL_EFFORT = 3_000_000, 7_000_000  # in Z3's resource units
_HEADROOM = 64  # how far above the simulated states a rounded value may be in a whole run
_SHORT_RUN = 16  # so few steps are quicker to unroll than to find an invariant for
_MAX_UNROLLED_NODES = 10_000
_SHORT_STRIDES = 4  # so many rises overshoot a gauge by 8% at most


class _ReachableFaultError(Exception):
    """Some run of the model has this fault, so no attempt can succeed."""


def prove_exactly(
    problem: Problem, kernel: Kernel, deadline: float | None = None
) -> Verification | None:
    """A proof or "unknown"; None unless the loop is discrete and piecewise affine.

    `deadline` is a reading of `time.monotonic`.
    """
    if problem.plant.continuous:
        return None
    try:
        with np.errstate(all="ignore"):
            return _Search(System(Loop(problem, kernel, for_points=False)), kernel, deadline).run()
    except (UnsuitableError, OverflowError):
        return None
    except _ReachableFaultError as fault:
        reason = f"with the noise and rounding that are allowed, a run can end in {fault}"
        return Verification("unknown", kernel, math.inf, reason)


class _Search:
    def __init__(self, system: System, kernel: Kernel, deadline: float | None) -> None:
        self.system, self.kernel, self.spec = system, kernel, system.spec
        self.simulator = Simulator(system)
        # Where runs end at the goal, few may last long enough to show much.
        count = _RUNS * (8 if self.spec.goal and not self.spec.forever else 1)
        self.runs = self.simulator.run(self.simulator.first_states(count), _PERIODS)
        if self.runs.fault:
            raise _ReachableFaultError(self.runs.fault)
        self.encoding, self.budget = Encoding(system), Budget(deadline)
        self.obstacle = "a fault"

    def run(self) -> Verification:
        left = _TOTAL_EFFORT
        for depth, digits in self._attempts():
            if left <= 0 or self.budget.is_out_of_time:
                break
            if depth * len(self.system.period_nodes) > _MAX_UNROLLED_NODES:
                continue
            self.budget.left = allowed = min(left, _ATTEMPT_EFFORT)
            with suppress(GaveUpError):
                if proof := self._by_induction(depth, digits) if digits else self._by_unrolling():
                    return proof
            left -= allowed - self.budget.left
        reason = f"the exact engine found no invariant that rules out {self.obstacle}"
        return Verification("unknown", self.kernel, math.inf, reason)

    def _attempts(self) -> list[tuple[int, int | None]]:
        """How many periods to look at, and how many digits bounds have (None: no invariant)."""
        attempts: list[tuple[int, int | None]] = [(1, 2), (1, 3), *((2**n, 2) for n in range(1, 6))]
        if not self.spec.forever:
            attempts.insert(0 if self.spec.steps <= _SHORT_RUN else 2, (self.spec.steps, None))
        return attempts

    def _by_unrolling(self) -> Verification | None:
        size = 2.0 ** math.frexp(_HEADROOM * np.abs(self.runs.points).max(initial=1))[1]
        coarse = Encoding(System(self.system.loop, size))
        whole = Unrolling(coarse, self.budget, self.spec.steps, from_start=True)
        if trace := whole.counterexample([]):
            self.obstacle = trace.fault or self.obstacle
            return None
        return self._proof([whole], [], f"Z3 checked every run of {self.spec.steps} steps")

    def _by_induction(self, depth: int, digits: int) -> Verification | None:
        base = Unrolling(self.encoding, self.budget, depth, from_start=True)
        step = Unrolling(self.encoding, self.budget, depth, from_start=False)
        candidates = Candidates(Templates(self.system, self.runs, digits > 2), digits)
        while True:
            claims = candidates.claims
            if trace := step.counterexample(claims):
                if candidates.exclude(trace.states[:depth]):
                    continue
                if trace.fault:
                    self.obstacle = trace.fault
                    return None
            elif not (trace := base.counterexample(claims)):
                break
            elif trace.fault:
                raise _ReachableFaultError(trace.fault)
            # An invariant that holds this state holds all that follow from it.
            followers = as_points(trace.states[-1:] * _FOLLOWERS)
            runs = self.simulator.run(followers, _FOLLOWED_PERIODS)
            if runs.fault:
                self.obstacle = runs.fault
                return None
            candidates.admit(runs.points, trace.states[-1])
        invariant = describe(claims, [variable.name for variable in self.system.variables])
        method = "induction" if depth == 1 else f"induction over {depth} periods"
        argument = f"Z3 showed by {method} that at every sample: {invariant}"
        return self._proof([step, base], claims, argument)

    def _proof(self, parts: list[Unrolling], claims: list[Claim], argument: str) -> Verification:
        self.budget.left = _ATTEMPT_EFFORT
        count = len(self.system.readings)
        ceilings = self._ceilings(parts, claims, range(count), math.inf)
        readings = [
            (round_down(-low), round_up(high))
            for low, high in zip(ceilings[::2], ceilings[1::2], strict=True)
        ]
        for index, given in enumerate(self.kernel.inputs):
            low, high = given.valid or readings[index]
            readings[index] = max(low, readings[index][0]), min(high, readings[index][1])
        margins = dict.fromkeys([*self.system.shortfalls, *["goal"] * bool(self.spec.goal)], 0.0)
        with suppress(GaveUpError):
            ceilings = self._ceilings(parts, claims, range(count, len(self.system.gauges)), 0)
            margins |= zip(self.system.shortfalls, [round_down(-c) for c in ceilings], strict=True)
        kernel = self.kernel.covering(readings, None if self.spec.forever else self.spec.steps)
        return Verification("proved", kernel, 0.0, argument=argument, margins=margins)

    def _ceilings(
        self, parts: Sequence[Unrolling], claims: list[Claim], gauges: Iterable[int], known: float
    ) -> list[Fraction]:
        """Upper bounds on the gauges, each of which is already known to be at most `known`."""
        # A gauge that no simulated run came to starts from the size of the others.
        seen = self.runs.gauges
        seen = np.where(np.isfinite(seen), seen, -np.abs(seen[np.isfinite(seen)]).max(initial=1))
        reached = {gauge: Fraction(seen[gauge]) for gauge in gauges}
        for _ in range(2):  # after long strides, start again from what they showed to be reached
            ceilings = {gauge: _padded(value, 0) for gauge, value in reached.items()}
            rises = dict.fromkeys(ceilings, 0)
            for part in parts:
                while excess := part.excess(claims, _below(ceilings, known)):
                    gauge, reached[gauge] = excess
                    # Z3 tends to exceed a ceiling by very little, so each stride is longer.
                    ceilings[gauge] = _padded(reached[gauge], rises[gauge])
                    rises[gauge] += 1
            if max(rises.values(), default=0) <= _SHORT_STRIDES:
                break
        return [c if c < known else Fraction(known) for c in ceilings.values()]


def _below(ceilings: dict[int, Fraction], known: float) -> dict[int, Fraction]:
    return {gauge: ceiling for gauge, ceiling in ceilings.items() if ceiling < known}


def _padded(value: Fraction, rises: int) -> Fraction:
    """A short decimal above the value, and further above it after each rise."""
    return Fraction(f"{float(value) + abs(float(value)) * 2**rises / 100:.3g}")
