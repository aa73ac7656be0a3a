"""One batch of a campaign. It depends on no other, so it can be run anywhere."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hil_sim import sampling
from hil_sim.devices.base import DeviceError
from hil_sim.faults import Fault, Injector, fault_of
from hil_sim.findings import Kind, Tally
from hil_sim.runner import Batch, Bench
from hil_sim.sampling import Genomes, Sampled
from hil_sim.scenario import Scenario
from hil_sim.system import TIE, Floats

_RESCUED_RUNS = 4  # of each batch on a device, traced in case it fails
_PARENTS = 3  # for each clause


@dataclass(frozen=True)
class Plan:
    """Runs are numbered from 0: the sampled ones, then the worst-case ones, then those with faults.

    Each worst-case run varies one of those that have come closest to breaking a clause.
    """

    steps: int
    sampled: int
    worst_case: int = 0
    faulty: int = 0
    seed: int = 0
    traced: int = 0  # how many of the first runs

    @property
    def runs(self) -> int:
        return self.sampled + self.worst_case + self.faulty


@dataclass
class Outcome:
    covered: Tally = field(default_factory=Tally)  # the runs that the problem describes
    faulty: Tally = field(default_factory=Tally)
    faults: dict[Fault, list[int]] = field(default_factory=dict)  # runs; those that broke the spec
    margins: dict[str, float] = field(default_factory=dict)  # the least, by clause
    integration_error: float = 0.0  # estimated, relative to the size of the states
    device_error: str = ""
    interrupted: Floats | None = None  # the trace of some runs that the error cut short

    @property
    def passed(self) -> bool:
        """A fault may break the spec, but even then the device must do as the reference does."""
        return not (
            self.covered.failed or self.faulty.failed[Kind.DISAGREEMENT] or self.device_error
        )

    def add(self, later: "Outcome") -> None:
        self.covered.add(later.covered)
        self.faulty.add(later.faulty)
        for fault, counts in later.faults.items():
            self.faults[fault] = np.add(self.faults.get(fault, 0), counts).tolist()
        for clause, margin in later.margins.items():
            self.margins[clause] = min(self.margins.get(clause, margin), margin)
        self.integration_error = max(self.integration_error, later.integration_error)
        self.device_error, self.interrupted = later.device_error, later.interrupted


class Closest(NamedTuple):
    """The runs that came nearest to breaking each clause."""

    genomes: Genomes
    margins: Floats  # [clause, lane]

    def best(self) -> "Closest":
        lanes = np.unique(np.argsort(self.margins, axis=1, kind="stable")[:, :_PARENTS])
        return Closest(self.genomes.pick(lanes), self.margins[:, lanes])

    def join(self, later: "Closest") -> "Closest":
        margins = np.hstack([self.margins, later.margins])
        return Closest(self.genomes.join(later.genomes), margins).best()


class Report(NamedTuple):
    outcome: Outcome
    rows: Floats  # of the traced runs, as far as they came
    margins: Floats  # [clause, lane]
    closest: Closest | None = None


class Order(NamedTuple):
    plan: Plan
    runs: range
    parents: Genomes | None = None  # of worst-case runs

    def run(self, bench: Bench, on_progress: Callable[[float], None]) -> Report:
        (plan, runs, parents), system = self, bench.system
        if parents:
            genomes = sampling.mutate(parents, plan.seed, runs)
        else:
            genomes = sampling.sample(system, plan.seed, runs)
        scenario = Sampled(system, genomes, runs)
        if runs[0] < plan.sampled + plan.worst_case:
            report = run_batch(bench, plan, scenario, plan.steps, on_progress)
            return report._replace(closest=Closest(genomes, report.margins).best())
        steps = min(plan.steps, system.spec.steps)
        faults = Injector(plan.seed, runs, system.sensors.values(), steps)
        return run_batch(bench, plan, scenario, steps, on_progress, faults)


def run_batch(
    bench: Bench,
    plan: Plan,
    scenario: Scenario,
    steps: int,
    on_progress: Callable[[float], None],
    faults: Injector | None = None,
) -> Report:
    traced = max(plan.traced - scenario.runs[0], _RESCUED_RUNS if bench.device else 0)
    batch = Batch(bench, scenario, traced, faults)
    first, share, total = max(scenario.runs[0], 0), len(scenario.runs) / steps, max(plan.runs, 1)
    outcome = Outcome(faulty=batch.monitor.tally) if faults else Outcome(batch.monitor.tally)
    try:
        batch.run(steps, lambda step: on_progress((first + share * step) / total))
    except DeviceError as error:
        outcome.device_error = f"at step {batch.step}, {error}"
        outcome.interrupted = batch.trace.rows()
    else:
        (_count_faults if faults else _measure)(batch, outcome)
    rows, margins = batch.trace.rows(), np.array(list(batch.monitor.margins.values()))
    return Report(outcome, rows[rows[:, 0] < plan.traced], margins)


def _measure(batch: Batch, outcome: Outcome) -> None:
    errors = np.nan_to_num(batch.motion.error[:, ~batch.monitor.failed[Kind.SPEC]])
    outcome.integration_error = float(errors.max(initial=0.0))
    for clause, margins in batch.monitor.margins.items():
        least = np.fmin.reduce(margins, initial=np.inf)
        outcome.margins[clause] = 0.0 if abs(least) <= TIE else float(least)


def _count_faults(batch: Batch, outcome: Outcome) -> None:
    for run, broke in zip(
        batch.scenario.runs, batch.monitor.failed[Kind.SPEC].tolist(), strict=True
    ):
        counts = outcome.faults.setdefault(fault_of(run), [0, 0])
        counts[0] += 1
        counts[1] += broke
