"""What `extract` answers."""

from dataclasses import dataclass
from typing import Any

from marvel_gen.outputs import Location, require_apart, write_text
from marvel_gen.problem.model import Problem
from marvel_gen.synthesis.extraction.trees import Tree
from marvel_gen.verification.results import Verification

SCOPE = "The proof covers the tree, not the network."


@dataclass(frozen=True)
class Extraction:
    """Rewards and agreement are means over episodes that the search never saw.

    `given`, `problem` and `verification` are None for a Gymnasium environment.
    """

    tree: Tree
    text: str  # of the file to write
    reward: float
    oracle_reward: float
    agreement: float  # the share of the tree's own states in which the oracle would do the same
    keeps_reward: bool
    reason: str  # unless proved: why not
    given: Problem | None = None
    problem: Problem | None = None
    verification: Verification | None = None

    @property
    def proved(self) -> bool:
        return bool(self.verification and self.verification.proved)

    def save(self, path: Location) -> None:
        """Unless it is proved, the file's first line says that it is not."""
        require_apart([self.given.path if self.given else None], [path])
        write_text(path, self.text)

    def to_json(self) -> dict[str, Any]:
        verdict = self.verification.to_json() if self.verification else {"verdict": "unknown"}
        return {
            **verdict,
            **({"scope": SCOPE} if self.proved else {"reason": self.reason}),
            "nodes": self.tree.size,
            "reward": self.reward,
            "oracle_reward": self.oracle_reward,
            "keeps_reward": self.keeps_reward,
            "agreement": self.agreement,
            "program": self.tree.program(),
        }
