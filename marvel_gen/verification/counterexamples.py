"""A failing run, confirmed and put in the problem's own words.

A run that a search found counts only if it fails in the same way, and by nearly the same amount,
when it is integrated far more finely and when every inexact number in it is shaken. So neither
integration error nor a tie that rounding decided can pass for a violation.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from marvel_gen.dynamics.margins import NEGLIGIBLE, margins
from marvel_gen.dynamics.scenarios import Scenarios
from marvel_gen.dynamics.simulator import Runs, Simulator
from marvel_gen.dynamics.stepping import Accuracy, Fate
from marvel_gen.dynamics.tape import HIGH, LOW
from marvel_gen.program.kernel import Build
from marvel_gen.verification import causes
from marvel_gen.verification.results import Verdict

Kind = Literal["safe", "goal", "final", "escape", "bad reading", "undefined"]
_TOLERANCES = 1e-10, 1e-9, 1e-9, 1e-8, 1e-8, 1e-8
_SHAKE = 2.0**-46
_AGREEMENT = 0.02  # the runs' margins may differ by this share
_FAR = -1e12  # a run that escapes with a margin below this has left the spec behind


class _Failure(NamedTuple):
    kind: Kind
    step: int
    margin: float | None = None  # None if the spec itself is not broken
    clause: str | None = None
    onset: int = 0  # the first period in which `safe` fails
    phase: float = 0.0  # periods after `step`


@dataclass(frozen=True)
class Counterexample:
    """`verdict` is "unknown" for a run that rules out a proof, yet does not break the spec."""

    verdict: Verdict
    summary: str
    failure: Kind
    clause: str | None
    step: int
    time: float
    margin: float | None
    build: Build
    scenario: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def confirm(
    simulator: Simulator, scenario: Scenarios, steps: int, looks: int
) -> Counterexample | None:
    """The worst failure of one scenario that stands up, if any does."""
    replays = _replays(simulator, scenario, steps, looks)
    first = standing = next(replays)
    while standing and (others := next(replays, None)) is not None:
        standing = [one for one in standing if any(_agree(one, other) for other in others)]
    # A chaotic run may be reproducible only up to its first failure.
    unsafe = first and first[0].kind == "safe" and first[0].onset + 2 < steps
    if unsafe and not (standing and standing[0].margin):
        return confirm(simulator, scenario, first[0].onset + 2, looks)
    return _described(simulator, scenario, standing, steps, looks) if standing else None


def _replays(
    simulator: Simulator, scenario: Scenarios, steps: int, looks: int
) -> Iterator[list[_Failure]]:
    random = np.random.default_rng(0)
    inexact = simulator.table[:, LOW] != simulator.table[:, HIGH]
    for index, tolerance in enumerate(_TOLERANCES):
        shake = _SHAKE * index
        # Opposite pairs, so that each constant is seen from both sides.
        if index % 2 or not index:
            signs = random.choice([-1.0, 1.0], len(inexact))
        table = simulator.constants * (1 + shake * inexact * signs * (-1) ** index)
        accuracy = Accuracy(tolerance, looks, effort=20_000.0, shake=shake)
        yield list(_failures(simulator, simulator.start(scenario, table[None], accuracy), steps))


def _failures(simulator: Simulator, runs: Runs, steps: int) -> Iterator[_Failure]:
    """Those that break the spec come first."""
    spec, log = simulator.problem.spec, runs.advance(steps)
    met = margins(spec, log)
    safe, goal, lasted = met.safe[0], float(met.goal[0]), int(met.lasted[0])
    fate = Fate.RUNNING if met.finished[0] and lasted < steps else runs.fates[0]
    undefined = np.flatnonzero(safe == -np.inf)
    safe = safe[: undefined[0]] if len(undefined) else safe
    if len(unsafe := np.flatnonzero(safe < -NEGLIGIBLE)):
        step = int(safe.argmin())
        side, clause = np.argwhere([log.during[0, step], log.after[0, step]] == safe[step])[0]
        phase = 1.0 if side else float(np.nan_to_num(log.worst_phase[0, step]))
        name = list(spec.safe)[clause]
        yield _Failure("safe", step, float(safe[step]), name, int(unsafe[0]), phase)
    if -np.inf < goal < -NEGLIGIBLE and (fate == Fate.RUNNING or met.goal_step[0] < lasted):
        yield _Failure("final" if spec.final else "goal", int(met.goal_step[0]), goal)
    if fate == Fate.ESCAPED:
        there = [*log.after[0, lasted - 1], *log.goal[0, lasted - 1]]
        broken = any(-np.inf < margin < _FAR for margin in there)
        yield _Failure("escape", lasted - 1, _FAR if broken else None)
    if met.bad_readings[0]:
        yield _Failure("bad reading", int(np.argmax(log.bad_reading[0] == 1)))
    if fate == Fate.UNDEFINED or len(undefined) or goal == -np.inf:
        yield _Failure("undefined", min(len(safe), max(lasted - 1, 0)))


def _agree(one: _Failure, other: _Failure) -> bool:
    if one.kind != other.kind or (one.margin is None) != (other.margin is None):
        return False
    if one.margin is None or other.margin is None or one.kind == "escape":
        return abs(one.step - other.step) <= 1
    close = abs(one.margin - other.margin) <= _AGREEMENT * abs(one.margin)
    return close and abs(one.onset - other.onset) <= 1 + one.onset // 1000


def _what_happens(simulator: Simulator, scenario: Scenarios, failure: _Failure, looks: int) -> str:
    period, step = simulator.wiring.period, failure.step
    when, by = f"t = {(step + failure.phase) * period:.6g} s (step {step})", -(failure.margin or 0)
    match failure.kind:
        case "safe":
            by = causes.depth(simulator, scenario, str(failure.clause), step, looks) or by
            clause = "`safe`" if failure.clause == "safe" else f"`safe.{failure.clause}`"
            onset = f", and first soon after t = {failure.onset * period:.6g} s"
            return f"breaks {clause} by {by:.3g} at {when}{onset if failure.onset < step else ''}"
        case "goal":
            samples = simulator.problem.spec.steps
            return f"misses `goal` by {by:.3g} at best in the {samples} samples to {when}"
        case "final":
            return f"misses `final` by {by:.3g} at {when}"
        case "escape":
            return f"escapes to infinity in the period from {when}"
        case "bad reading":
            cause = causes.bad_reading(simulator, scenario, step)
            return f"has an invalid reading at {when}, so the fallbacks apply: {cause}"
    return f"divides by zero or leaves a function's domain at about {when}"


def _described(
    simulator: Simulator, scenario: Scenarios, failures: list[_Failure], steps: int, looks: int
) -> Counterexample:
    """By its first failure, and by any bad reading that came before."""
    failure, *others = failures
    document = _document(simulator, scenario, min(failure.step + 1, steps))
    start = ", ".join(f"{name} = {value:.6g}" for name, value in document["initial"].items())
    told = [failure, *(o for o in others if o.kind == "bad reading" and o.step <= failure.step)]
    what = ". It ".join(_what_happens(simulator, scenario, each, looks) for each in told)
    return Counterexample(
        verdict="unknown" if failure.margin is None else "violated",
        summary=f"The run from {start} {what}.",
        failure=failure.kind,
        clause=failure.clause,
        step=failure.step,
        time=(failure.step + failure.phase) * simulator.wiring.period,
        margin=None if failure.kind == "escape" else failure.margin,
        build=simulator.kernel.build,
        scenario=document,
    )


def _document(simulator: Simulator, scenario: Scenarios, steps: int) -> dict[str, Any]:
    loop = simulator.loop
    first = simulator.start(scenario).values(range(len(loop.rows)))[0].tolist()
    signals = {
        signal.row: {"every": every, "values": _shortest_cycle(levels[: int(steps / every) + 1])}
        for signal, every, levels in zip(
            simulator.signals, scenario.every[0].tolist(), scenario.levels[0].tolist(), strict=True
        )
    }
    return {
        "steps": steps,
        "initial": {name: first[row] for name, row in loop.states.items()},
        "parameters": {name: signals.get(row, first[row]) for name, row in loop.parameters.items()},
        "disturbances": {name: signals[row] for name, row in loop.disturbances.items()},
        "noise": {name: signals[row] for name, row in loop.noises.items()},
        "latency": signals.get(simulator.latency),
    }


def _shortest_cycle(values: list[float]) -> list[float]:
    for length in 1, 2:
        if values == (values[:length] * len(values))[: len(values)]:
            return values[:length]
    return values
