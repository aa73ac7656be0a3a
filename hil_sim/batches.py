"""One batch of a campaign. It depends on no other, so it can be run anywhere."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hil_sim import sampling
from hil_sim.devices.base import DeviceError
from hil_sim.faults import Injector, fault_of
from hil_sim.findings import Kind
from hil_sim.plans import Outcome, Plan
from hil_sim.runner import Batch, Bench
from hil_sim.sampling import Genomes, Sampled
from hil_sim.scenario import Scenario
from hil_sim.system import TIE, Floats
from hil_sim.traces import RUN

_RESCUED_RUNS = 4  # of each batch on a device, traced in case it fails
_PARENTS = 3  # for each clause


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
    """What came of one batch."""

    outcome: Outcome
    rows: Floats  # of the traced runs, as far as they came
    margins: Floats  # [clause, lane]
    closest: Closest | None = None


class Order(NamedTuple):
    """One batch to be run: some of the runs of a plan."""

    plan: Plan
    runs: range
    parents: Genomes | None = None  # of worst-case runs

    def run(self, bench: Bench, on_progress: Callable[[float], None]) -> Report:
        plan, runs, parents, system = self.plan, self.runs, self.parents, bench.system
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
    done_before, runs_a_step = max(scenario.runs[0], 0), len(scenario.runs) / steps
    outcome = Outcome(faulty=batch.monitor.tally) if faults else Outcome(batch.monitor.tally)

    def on_step(step: int) -> None:
        on_progress((done_before + runs_a_step * step) / max(plan.runs, 1))

    try:
        batch.run(steps, on_step)
    except DeviceError as error:
        outcome.device_error = f"at step {batch.step}, {error}"
        outcome.interrupted = batch.trace.rows()
    else:
        if faults:
            _count_faults(batch, outcome)
        else:
            _measure(batch, outcome)
    rows, margins = batch.trace.rows(), np.array(list(batch.monitor.margins.values()))
    return Report(outcome, rows[rows[:, RUN] < plan.traced], margins)


def _measure(batch: Batch, outcome: Outcome) -> None:
    errors = np.nan_to_num(batch.motion.error[:, ~batch.monitor.failed[Kind.SPEC]])
    outcome.integration_error = float(errors.max(initial=0.0))
    for clause, margins in batch.monitor.margins.items():
        least = np.fmin.reduce(margins, initial=np.inf)
        outcome.margins[clause] = 0.0 if abs(least) <= TIE else float(least)


def _count_faults(batch: Batch, outcome: Outcome) -> None:
    broken = batch.monitor.failed[Kind.SPEC].tolist()
    for run, broke in zip(batch.scenario.runs, broken, strict=True):
        outcome.injected[fault_of(run)] += 1
        outcome.broke_spec[fault_of(run)] += broke
