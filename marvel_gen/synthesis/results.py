"""What a search for a controller answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from marvel_gen.outputs import Location, require_apart, write_text
from marvel_gen.problem.model import Problem
from marvel_gen.synthesis.rewriting import Change
from marvel_gen.synthesis.tuning import Iteration
from marvel_gen.verification.results import Verification


@dataclass(frozen=True)
class Repair:
    """`problem` has the new controller, and `verification` is gate 1's answer for its very text."""

    given: Problem
    problem: Problem
    verification: Verification
    changes: Sequence[Change]
    history: Sequence[Iteration]
    reason: str = ""  # unless proved: why the search ended, and how close it came
    operations: tuple[int, int] | None = None  # of `harden`: in the longest step, before and after
    program: str = ""  # of `learn`
    rewards: tuple[float, float] | None = None  # with `keep_reward`: after plain repair, and now

    @property
    def proved(self) -> bool:
        return self.verification.proved

    def save(self, path: Location) -> None:
        """Unless it is proved, the file's first line says that it is not."""
        require_apart([self.given.path], [path])
        write_text(path, self.problem.text)

    def to_json(self) -> dict[str, Any]:
        document = self.verification.to_json()
        if self.reason:
            document["reason"] = self.reason
        if self.operations:
            document["operations"] = dict(zip(("smooth", "hard"), self.operations, strict=True))
        if self.rewards:
            document["rewards"] = dict(zip(("plain", "kept"), self.rewards, strict=True))
        if self.program:
            document["program"] = self.program
        changes = [change._asdict() for change in self.changes]
        return document | {"changes": changes, "iterations": len(self.history)}
