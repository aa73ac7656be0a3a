"""Many runs, batch after batch, of which only a tally is kept."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from hil_sim.batches import Closest, Order, Report, run_batch
from hil_sim.devices.base import DeviceError
from hil_sim.plans import Outcome, Plan
from hil_sim.runner import Bench
from hil_sim.sampling import Genomes
from hil_sim.scripted import Script, Scripted
from hil_sim.system import Floats
from hil_sim.traces import columns

_TRACED_NUMBERS = 4_000_000  # in memory at once, for each batch
_GENERATIONS = 8  # of worst-case runs; each builds on the last
_GENERATION = 256  # runs, at least


class Campaign:
    """`on_rows` gets the traced runs batch by batch, as far as they came.

    `on_progress` gets the fraction that is done. `elsewhere` may take over batches that could run
    at once, and gives their reports in order. The first batch, and any lone one, stay on the bench.
    """

    def __init__(
        self,
        bench: Bench,
        plan: Plan,
        on_rows: Callable[[Floats], None] = lambda _: None,
        on_progress: Callable[[float], None] = lambda _: None,
        elsewhere: Callable[[Iterator[Order]], Iterable[Report]] | None = None,
    ) -> None:
        self.bench, self.plan, self._on_rows, self._on_progress = bench, plan, on_rows, on_progress
        self._elsewhere = elsewhere
        self.outcome = Outcome()
        self._closest: Closest | None = None

    def run(self, script: Script | None = None) -> Outcome:
        """Make the scripted run, if any, then those of the plan."""
        try:
            if script:
                scenario = Scripted(script, self.bench.system.plant)
                report = run_batch(self.bench, self.plan, scenario, script.steps, self._on_progress)
                self._add(report)
            self._run_plan()
        except DeviceError as error:
            self.outcome.device_error = str(error)
        return self.outcome

    def _run_plan(self) -> None:
        plan = self.plan
        self._run_all(range(plan.sampled))
        worst = range(plan.sampled, plan.sampled + plan.worst_case)
        size = max(math.ceil(len(worst) / _GENERATIONS), _GENERATION)
        for first in range(0, len(worst), size):
            assert self._closest
            self._run_all(worst[first : first + size], self._closest.genomes)
        self._run_all(range(worst.stop, plan.runs))

    def _run_all(self, runs: range, parents: Genomes | None = None) -> None:
        orders = (Order(self.plan, batch, parents) for batch in self._batches(runs))
        for order in orders:
            if self._elsewhere and order.runs[0] > 0 and order.runs != runs:
                for report in self._elsewhere(chain([order], orders)):
                    self._add(report)
            else:
                self._add(order.run(self.bench, self._on_progress))

    def _batches(self, runs: range) -> Iterator[range]:
        """As large as the devices allow, or smaller where their traces would not fit in memory."""
        size = min(each.capacity for each in (self.bench.reference, self.bench.device) if each)
        traceable = max(_TRACED_NUMBERS // (self.plan.steps * len(columns(self.bench.system))), 1)
        while runs:
            most = min(size, traceable) if self.plan.traced - runs[0] > traceable else size
            lanes = math.ceil(len(runs) / math.ceil(len(runs) / most))  # so that they are alike
            yield runs[:lanes]
            runs = runs[lanes:]

    def _add(self, report: Report) -> None:
        outcome = self.outcome
        outcome.add(report.outcome)
        self._on_rows(report.rows)
        if outcome.device_error:
            raise DeviceError(outcome.device_error)
        if report.closest:
            self._closest = self._closest.join(report.closest) if self._closest else report.closest
