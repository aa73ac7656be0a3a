"""What a simulation answers, as text, JSON and JUnit XML."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from marvel_gen.program.kernel import Status
from marvel_gen.simulation.coverage import Coverage

_SHOWN_ARMS = 5
_ROUGH = 1e-5
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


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
        return "\n".join(
            [
                f"{self.problem} on {self.device} ({proof})",
                f"{self.runs:,} run{'s' * (self.runs != 1)}, {self.steps:,} steps",
                *(
                    f"  {'ok' if c.passed else 'FAILED':6} {c.name}: {c.detail}"
                    for c in self.checks
                ),
                *self._notes(),
                "Passed." if self.passed else "Failed.",
            ]
        )

    def _notes(self) -> Iterator[str]:
        if self.margins:
            shown = (
                f"{clause} {margin:.4g}{' samples to spare' * (clause == 'goal' and margin >= 0)}"
                for clause, margin in self.margins.items()
            )
            yield f"Least margins: {', '.join(shown)}"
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
        return asdict(self) | {
            "passed": self.passed,
            "proved": self.proved,
            "steps": self.steps,
            "checks": [check._asdict() for check in self.checks],
            "rescued_trace": self.rescued_trace and str(self.rescued_trace),
        }

    def to_junit(self) -> str:
        root, name = ElementTree.Element("testsuites"), f"{self.problem}.{self.device}"
        failures = sum(not check.passed for check in self.checks)
        counts = {"tests": str(len(self.checks)), "failures": str(failures), "errors": "0"}
        suite = ElementTree.SubElement(root, "testsuite", counts, name=name)
        for check in self.checks:
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=check.name)
            if not check.passed:
                ElementTree.SubElement(case, "failure", message=check.detail)
        ElementTree.SubElement(suite, "system-out").text = str(self)
        ElementTree.indent(root)
        text = ElementTree.tostring(root, "unicode")
        return f'<?xml version="1.0" encoding="utf-8"?>\n{_NOT_XML.sub("?", text)}\n'
