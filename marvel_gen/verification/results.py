"""What gate 1 answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from marvel_gen.dynamics.tape import Floats
from marvel_gen.program.kernel import Kernel

Verdict = Literal["proved", "violated", "unknown"]


@dataclass(frozen=True)
class Flowpipe:
    """Bounds on every run that has not ended, indexed [sample, state, low or high].

    `segments[k]` covers samples k and k + 1 and all between.
    """

    states: tuple[str, ...]
    samples: Floats
    segments: Floats

    def to_json(self) -> dict[str, Any]:
        return {
            "states": list(self.states),
            "samples": self.samples.tolist(),
            "segments": self.segments.tolist(),
        }


class Witness(Protocol):
    """A concrete run of the Kernel that breaks the spec."""

    @property
    def summary(self) -> str:
        """What fails, when, and by how much."""

    def to_json(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Verification:
    """When `verdict` is "proved", `kernel` knows the readings and the steps that were covered."""

    verdict: Verdict
    kernel: Kernel
    loss: float  # the abstract safety loss; it guides searches, and decides nothing
    reason: str = ""  # unless proved: what stood in the way, and what to try
    argument: str = ""  # if proved: how, in a sentence
    margins: Mapping[str, float] = field(default_factory=dict)  # by clause; at least this much
    flowpipe: Flowpipe | None = None
    counterexample: Witness | None = None

    @property
    def proved(self) -> bool:
        return self.verdict == "proved"

    @property
    def margins_in_words(self) -> str:
        return ", ".join(f"{clause} {margin:.3g}" for clause, margin in self.margins.items())

    def to_json(self) -> dict[str, Any]:
        details: dict[str, Any] = {"reason": self.reason}
        if self.proved:
            details = {"argument": self.argument, "margins": dict(self.margins)}
        if self.counterexample:
            details["counterexample"] = self.counterexample.to_json()
        return {"verdict": self.verdict, "loss": self.loss, **details}
