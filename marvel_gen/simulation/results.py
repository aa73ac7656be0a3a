"""What a simulation answers, as text, JSON and JUnit XML."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

from hil_sim.system import Floats
from marvel_gen.junit import Check, to_junit
from marvel_gen.program.kernel import Kernel, Status
from marvel_gen.simulation.coverage import Coverage
from marvel_gen.verification.results import Flowpipe

_SHOWN_ARMS = 5
_ROUGH = 1e-5


class Traces(NamedTuple):
    """Every sample of the first few runs, with the bounds that they were held to."""

    columns: list[str]
    rows: Floats  # the first column numbers the runs; a counterexample's number is negative
    flowpipe: Flowpipe | None
    kernel: Kernel  # what the readings and commands mean


@dataclass(frozen=True)
class Simulation:
    problem: str
    device: str
    reason: str  # why the code is not proved; empty if it is
    runs: int  # without those that had faults injected
    statuses: Mapping[int, int]  # how many of their steps gave each status
    checks: tuple[Check, ...]
    coverage: Coverage
    margins: Mapping[str, float] = field(default_factory=dict)  # the least seen, by clause
    integration_error: float = 0.0  # estimated, relative to the size of a state
    faults: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # runs, broke_spec
    instructions: Mapping[str, float] | None = None  # a step's mean and most, of so many steps
    rescued_trace: Path | None = None  # where the trace is, if the device failed
    traces: Traces | None = field(default=None, repr=False, compare=False)

    @property
    def proved(self) -> bool:
        return not self.reason

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def steps(self) -> int:
        return sum(self.statuses.values())

    def __str__(self) -> str:
        proof = "proved" if self.proved else f"NOT PROVED: {self.reason}"
        lines = [
            f"{self.problem} on {self.device} ({proof})",
            f"{self.runs:,} {'run' if self.runs == 1 else 'runs'}, {self.steps:,} steps",
            *(f"  {'ok' if c.passed else 'FAILED':6} {c.name}: {c.detail}" for c in self.checks),
            *self._notes(),
            "Passed." if self.passed else "Failed.",
        ]
        return "\n".join(lines)

    def _notes(self) -> Iterator[str]:
        if self.margins:
            yield f"Least margins: {', '.join(starmap(_margin_in_words, self.margins.items()))}"
        if self.integration_error > _ROUGH:
            error = f"{self.integration_error:.0e} of a state's size"
            yield f"The plant is hard to integrate: these checks are only good to about {error}"
        names = {status.value: status.name.lower().replace("_", " ") for status in Status}
        for status, count in sorted(self.statuses.items()):
            if status:
                yield f"Status {status} ({names.get(status, 'unknown')}): {count:,} steps"
        if arms := self.coverage.arms:
            yield f"Branch coverage: {self.coverage.taken} of {arms} arms"
            yield from (f"  {missed}" for missed in self.coverage.missed[:_SHOWN_ARMS])
        if self.instructions:
            line = "Instructions a step: mean {mean:.0f}, most {most}, over {steps} counted steps"
            yield line.format_map(self.instructions)
        if self.faults:
            yield "Injected faults, which no proof covers:"
        for fault, counts in self.faults.items():
            yield f"  {fault}: the spec failed in {counts['broke_spec']} of {counts['runs']} runs"
        if self.rescued_trace:
            yield f"The trace so far is in {self.rescued_trace}"

    def to_json(self) -> dict[str, Any]:
        document = asdict(replace(self, traces=None))
        del document["traces"]
        return document | {
            "passed": self.passed,
            "proved": self.proved,
            "steps": self.steps,
            "checks": [check._asdict() for check in self.checks],
            "rescued_trace": self.rescued_trace and str(self.rescued_trace),
        }

    def to_junit(self) -> str:
        return to_junit(f"{self.problem}.{self.device}", self.checks, str(self))


def _margin_in_words(clause: str, margin: float) -> str:
    unit = " samples to spare" if clause == "goal" and margin >= 0 else ""
    return f"{clause} {margin:.4g}{unit}"
