"""What a campaign is to run, and what came of it."""

from collections import Counter
from dataclasses import dataclass, field

from hil_sim.faults import Fault
from hil_sim.findings import Kind, Tally
from hil_sim.system import Floats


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
    injected: Counter[Fault] = field(default_factory=Counter)  # runs
    broke_spec: Counter[Fault] = field(default_factory=Counter)  # of those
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
        self.injected += later.injected
        self.broke_spec += later.broke_spec
        for clause, margin in later.margins.items():
            self.margins[clause] = min(self.margins.get(clause, margin), margin)
        self.integration_error = max(self.integration_error, later.integration_error)
        self.device_error, self.interrupted = later.device_error, later.interrupted
