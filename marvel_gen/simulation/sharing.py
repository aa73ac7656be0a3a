"""A large campaign's batches, each on a device of its own, so that any core can take one."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from hil_sim.batches import Order, Report
from hil_sim.runner import Bench
from hil_sim.system import Claim
from marvel_gen.parallel.crew import Crew
from marvel_gen.parallel.stopping import checkpoint
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Kernel
from marvel_gen.simulation.arithmetic import Arithmetic
from marvel_gen.simulation.coverage import guards_of
from marvel_gen.simulation.firmware import Firmware
from marvel_gen.simulation.reference import BatchKernel
from marvel_gen.simulation.translation import system_of

if TYPE_CHECKING:  # it brings both gates, which would take a worker a second to load
    from marvel_gen.simulation.session import Session

_WORTH_SHARING = 2.0  # seconds that are left to do; other processes take a while to start


class _Kit(NamedTuple):
    """All that it takes to set up the session's bench again."""

    problem: Problem
    kernel: Kernel
    rounded: Arithmetic
    claim: Claim | None
    firmware: Firmware | None

    def run(
        self, order: Order, on_progress: Callable[[float], None] = lambda _: checkpoint()
    ) -> tuple[Order, Report, list[int]]:
        """The order, its report, and how often each of the Kernel's arms was taken."""
        reference = BatchKernel(self.kernel)
        reference.rounded = self.rounded
        with ExitStack() as stack:
            device = self.firmware.start(stack) if self.firmware else None
            bench = Bench(system_of(self.problem, self.kernel), reference, device, self.claim)
            report = order.run(bench, on_progress)
        return order, report, [reference.arms[arm] for arm in _arms(self.kernel)]


def _arms(kernel: Kernel) -> list[tuple[int, bool]]:
    """Their keys differ from process to process, but not their order."""
    return [(guard, holds) for guard in guards_of(kernel) for holds in (True, False)]


class Sharing:
    """A Campaign's `elsewhere`. It calls in the crew once the rest looks like taking long."""

    def __init__(
        self, session: "Session", crew: Crew, on_progress: Callable[[float], None]
    ) -> None:
        subject, self._reference = session.subject, session.reference
        rounded, claim = session.reference.rounded, session.bench.claim
        self._kit = _Kit(subject.problem, subject.kernel, rounded, claim, session.firmware)
        self._crew, self._on_progress = crew, on_progress
        self._start, self._shares = time.monotonic(), False

    def __call__(self, orders: Iterator[Order]) -> Iterator[Report]:
        for order, report, counts in self._answers(orders):
            self._reference.arms.update(dict(zip(_arms(self._kit.kernel), counts, strict=True)))
            self._on_progress(order.runs.stop / order.plan.runs)
            yield report

    def _answers(self, orders: Iterator[Order]) -> Iterable[tuple[Order, Report, list[int]]]:
        for order in orders:
            done, taken = order.runs[0], time.monotonic() - self._start
            seconds_left = taken * (order.plan.runs - done) / done
            self._shares |= seconds_left > _WORTH_SHARING
            if self._shares and self._crew.helps:
                jobs = (partial(self._kit.run, each) for each in chain([order], orders))
                yield from self._crew.results(jobs)
            else:
                yield self._kit.run(order, self._on_progress)
