"""Proved controllers for microcontrollers.

>>> import marvel_gen
>>> marvel_gen.verify(marvel_gen.load("oscillator")).verdict
'proved'
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from marvel_gen.errors import InputError as InputError
    from marvel_gen.errors import MissingToolError as MissingToolError
    from marvel_gen.gate import Check as Check
    from marvel_gen.gate import Emission as Emission
    from marvel_gen.gate import check as check
    from marvel_gen.gate import emit as emit
    from marvel_gen.gate.arduino import emit_arduino as emit_arduino
    from marvel_gen.problem.files import new_problem as new_problem
    from marvel_gen.problem.model import Problem as Problem
    from marvel_gen.program.loading import load as load
    from marvel_gen.program.loading import loads as loads
    from marvel_gen.program.state_space import from_state_space as from_state_space
    from marvel_gen.reporting.page import report as report
    from marvel_gen.simulation.boards import write_harness as write_harness
    from marvel_gen.simulation.campaigns import simulate as simulate
    from marvel_gen.simulation.footprint import Footprint as Footprint
    from marvel_gen.simulation.footprint import footprint as footprint
    from marvel_gen.simulation.replays import replay as replay
    from marvel_gen.simulation.results import Simulation as Simulation
    from marvel_gen.synthesis.extraction.extracting import extract as extract
    from marvel_gen.synthesis.extraction.fitting import import_tree as import_tree
    from marvel_gen.synthesis.extraction.oracles import load_oracle as load_oracle
    from marvel_gen.synthesis.extraction.reading import tree_of as tree_of
    from marvel_gen.synthesis.extraction.results import Extraction as Extraction
    from marvel_gen.synthesis.extraction.robustness import Robustness as Robustness
    from marvel_gen.synthesis.extraction.stability import (
        region_of_attraction as region_of_attraction,
    )
    from marvel_gen.synthesis.hardening import harden as harden
    from marvel_gen.synthesis.learning.environments import make_env as make_env
    from marvel_gen.synthesis.learning.pipeline import learn as learn
    from marvel_gen.synthesis.learning.trained import TrainedProgram as TrainedProgram
    from marvel_gen.synthesis.learning.unproved import train as train
    from marvel_gen.synthesis.repairing import repair as repair
    from marvel_gen.synthesis.results import Repair as Repair
    from marvel_gen.verification.batches import verify_all as verify_all
    from marvel_gen.verification.results import Verification as Verification
    from marvel_gen.verification.verifier import verify as verify

# Imported on first use: numba and Z3 take longer to load than `--help` may.
_HOMES = {
    "InputError": "errors",
    "MissingToolError": "errors",
    "Problem": "problem.model",
    "load": "program.loading",
    "loads": "program.loading",
    "Verification": "verification.results",
    "verify": "verification.verifier",
    "emit": "gate",
    "check": "gate",
    "Emission": "gate",
    "Check": "gate",
    "simulate": "simulation.campaigns",
    "replay": "simulation.replays",
    "Simulation": "simulation.results",
    "write_harness": "simulation.boards",
    "emit_arduino": "gate.arduino",
    "make_env": "synthesis.learning.environments",
    "repair": "synthesis.repairing",
    "Repair": "synthesis.results",
    "harden": "synthesis.hardening",
    "new_problem": "problem.files",
    "from_state_space": "program.state_space",
    "report": "reporting.page",
    "learn": "synthesis.learning.pipeline",
    "train": "synthesis.learning.unproved",
    "TrainedProgram": "synthesis.learning.trained",
    "extract": "synthesis.extraction.extracting",
    "Extraction": "synthesis.extraction.results",
    "load_oracle": "synthesis.extraction.oracles",
    "import_tree": "synthesis.extraction.fitting",
    "tree_of": "synthesis.extraction.reading",
    "Robustness": "synthesis.extraction.robustness",
    "region_of_attraction": "synthesis.extraction.stability",
    "footprint": "simulation.footprint",
    "Footprint": "simulation.footprint",
    "verify_all": "verification.batches",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]
