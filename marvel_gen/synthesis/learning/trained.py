"""What `train` gives: a program to read, run, save and load."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import tomlkit

from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import InputError
from marvel_gen.outputs import write_text
from marvel_gen.synthesis.learning.ensembles import Primitive
from marvel_gen.synthesis.learning.frames import Frame
from marvel_gen.synthesis.learning.languages import Language
from marvel_gen.synthesis.learning.numerals import to_digits
from marvel_gen.synthesis.learning.policies import Policy
from marvel_gen.synthesis.learning.worlds import Command
from marvel_gen.synthesis.rewriting import program_value
from marvel_gen.synthesis.tuning import Iteration

_HEADING = "# UNPROVED: learned from sampled runs, which prove nothing.\n"
_DIGITS = 5


@dataclass(frozen=True)
class TrainedProgram:
    """It has no proof, and nothing that emits code takes it."""

    language: Language
    policy: Policy
    reward: float  # the mean over runs without exploration noise
    model_loss: float | None  # with `safe`: the safety loss on the fitted model
    history: Sequence[Iteration]

    @property
    def program(self) -> str:
        literals = to_digits(self.policy.literals(), _DIGITS)
        return "\n".join(self.policy.write(literals).lines) + "\n"

    @property
    def text(self) -> str:
        """A [controller] table. With a plant and a spec added, `repair` can seek its proof."""
        smooth = self.policy.depth and not self.policy.grammar.discrete
        branches = {"branches": "smooth"} if smooth else {}
        table = {**branches, "program": program_value(self.program)}
        return _HEADING + tomlkit.dumps({"controller": table})

    def controller(self) -> Callable[[Floats], Floats]:
        """For one run: a function from each sample's readings to its commands."""
        policy, observe = self.policy.as_written(), self.policy.grammar.observer()

        def step(readings: Floats) -> Floats:
            inputs = observe(np.reshape(readings, (1, -1)))
            return np.asarray(policy.grammar.actual(policy.mean(inputs))[0])

        return step

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON, with the names of the primitives but not what they compute."""
        policy, grammar = self.policy, self.policy.grammar
        document = {
            "sensors": grammar.sensors,
            "commands": grammar.commands,
            "leaves": self.language.leaves,
            "primitives": list(self.language.primitives),
            "frames": [np.array(f).tolist() for f in (grammar.readings, grammar.leaves.commands)],
            "guards": policy.depth,
            "parameters": policy.parameters.tolist(),
            "reward": self.reward,
            "model_loss": self.model_loss,
        }
        write_text(path, json.dumps(document) + "\n")

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], primitives: Mapping[str, Primitive] | None = None
    ) -> "TrainedProgram":
        """What `save` wrote, given the primitives that it was trained with. It has no history."""
        try:
            saved, given = json.loads(Path(path).read_bytes()), primitives or {}
            if missing := [name for name in saved["primitives"] if name not in given]:
                fix = "Give it in `primitives`."
                raise InputError(f"it needs the primitive `{missing[0]}`", fix, file=str(path))
            named = {name: given[name] for name in saved["primitives"]}
            language = Language(saved["leaves"], saved["guards"], named)
            commands = {name: Command(*entry) for name, entry in saved["commands"].items()}
            signals = SimpleNamespace(sensors=tuple(saved["sensors"]), commands=commands)
            grammar = language.grammar(signals, *(Frame(*np.array(f)) for f in saved["frames"]))
            policy = grammar.random_policy(language.depth, np.random.default_rng(0))
            policy.parameters[:] = saved["parameters"]
            return cls(language, policy, saved["reward"], saved["model_loss"], [])
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError) as error:
            cause = f"it cannot be read as a trained program: {error}"
            raise InputError(cause, "Name a file that `save` wrote.", file=str(path)) from error
