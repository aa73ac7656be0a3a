"""The one place that decides to write files: `emit`, `check`, and `prove`, which both rest on."""

from marvel_gen.gate.checking import Check, check
from marvel_gen.gate.emission import Emission, emit, prove

__all__ = ["Check", "Emission", "check", "emit", "prove"]
