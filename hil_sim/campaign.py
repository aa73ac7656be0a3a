"""Many runs, batch after batch, of which only a tally is kept."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from hil_sim import sampling
from hil_sim.devices.base import DeviceError
from hil_sim.faults import Fault, Injector, fault_of
from hil_sim.findings import Kind, Tally
from hil_sim.runner import Batch, Bench
from hil_sim.sampling import Genomes, Sampled
from hil_sim.scenario import Scenario
from hil_sim.scripted import Script, Scripted
from hil_sim.system import TIE, Floats
from hil_sim.traces import columns

_TRACED_NUMBERS = 4_000_000  # in memory at once
_RESCUED_RUNS = 4  # of each batch on a device, traced in case it fails
_GENERATION = 256  # worst-case runs in a batch, at least; each batch builds on the last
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


class Campaign:
    """`on_rows` gets the traced runs batch by batch, as far as they came.

    `on_progress` gets the fraction that is done.
    """

    def __init__(
        self,
        bench: Bench,
        plan: Plan,
        on_rows: Callable[[Floats], None] = lambda _: None,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> None:
        self.bench, self.plan, self._on_rows, self._on_progress = bench, plan, on_rows, on_progress
        self.outcome = Outcome()
        self._closest: tuple[Genomes, Floats] | None = None  # with their margins [clause, lane]

    def run(self, script: Script | None = None) -> Outcome:
        """Make the scripted run, if any, then those of the plan."""
        try:
            if script:
                self._run_covered(Scripted(script, self.bench.system.plant), script.steps)
            self._run_plan()
        except DeviceError as error:
            self.outcome.device_error = str(error)
        return self.outcome

    def _run_plan(self) -> None:
        system, plan = self.bench.system, self.plan
        for runs in self._batches(0, plan.sampled):
            self._run_genomes(sampling.sample(system, plan.seed, runs), runs)
        for runs in self._batches(
            plan.sampled, plan.worst_case, max(plan.worst_case // 8, _GENERATION)
        ):
            assert self._closest
            self._run_genomes(sampling.mutate(self._closest[0], plan.seed, runs), runs)
        for runs in self._batches(plan.sampled + plan.worst_case, plan.faulty):
            self._run_faulty(runs)

    def _batches(self, first: int, count: int, most: int = sys.maxsize) -> Iterator[range]:
        end, size = first + count, min(most, self.bench.reference.capacity)
        size = min(size, self.bench.device.capacity) if self.bench.device else size
        traceable = max(_TRACED_NUMBERS // (self.plan.steps * len(columns(self.bench.system))), 1)
        while first < end:
            lanes = min(size, traceable) if self.plan.traced - first > traceable else size
            yield range(first, first := min(first + lanes, end))

    def _run_batch(self, scenario: Scenario, steps: int, faults: Injector | None = None) -> Batch:
        traced = max(self.plan.traced - scenario.runs[0], _RESCUED_RUNS if self.bench.device else 0)
        batch = Batch(self.bench, scenario, traced, faults)
        total = max(self.plan.runs, 1)
        first, share = max(scenario.runs[0], 0), len(scenario.runs) / steps
        try:
            batch.run(steps, lambda step: self._on_progress((first + share * step) / total))
        except DeviceError as error:
            self.outcome.interrupted = batch.trace.rows()
            raise DeviceError(f"at step {batch.step}, {error}") from None
        finally:
            (self.outcome.faulty if faults else self.outcome.covered).add(batch.monitor.tally)
            rows = batch.trace.rows()
            self._on_rows(rows[rows[:, 0] < self.plan.traced])
        return batch

    def _run_covered(self, scenario: Scenario, steps: int) -> Floats:
        outcome = self.outcome
        batch = self._run_batch(scenario, steps)
        errors = np.nan_to_num(batch.motion.error[:, ~batch.monitor.failed[Kind.SPEC]])
        outcome.integration_error = float(errors.max(initial=outcome.integration_error))
        for clause, margins in batch.monitor.margins.items():
            least = np.fmin.reduce(margins, initial=outcome.margins.get(clause, np.inf))
            outcome.margins[clause] = 0.0 if abs(least) <= TIE else float(least)
        return np.array(list(batch.monitor.margins.values()))

    def _run_genomes(self, genomes: Genomes, runs: range) -> None:
        margins = self._run_covered(Sampled(self.bench.system, genomes, runs), self.plan.steps)
        if self._closest:
            genomes = self._closest[0].join(genomes)
            margins = np.hstack([self._closest[1], margins])
        lanes = np.unique(np.argsort(margins, axis=1, kind="stable")[:, :_PARENTS])
        self._closest = genomes.pick(lanes), margins[:, lanes]

    def _run_faulty(self, runs: range) -> None:
        system, plan = self.bench.system, self.plan
        steps = min(plan.steps, system.spec.steps)
        scenario = Sampled(system, sampling.sample(system, plan.seed, runs), runs)
        faults = Injector(plan.seed, runs, system.sensors.values(), steps)
        batch = self._run_batch(scenario, steps, faults)
        for run, broke in zip(runs, batch.monitor.failed[Kind.SPEC].tolist(), strict=True):
            counts = self.outcome.faults.setdefault(fault_of(run), [0, 0])
            counts[0] += 1
            counts[1] += broke
