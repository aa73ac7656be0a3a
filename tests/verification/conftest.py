import math

import pytest

from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.verification.reachability import Prover, Search


@pytest.fixture
def reachability():
    """The proof that reachability finds with no falsifier to stop it first, or None."""

    def search(problem):
        prover = Prover(problem, lower(problem, choose_build(problem)))
        return Search(prover, prover.model.constants, math.inf).run(work=200_000_000)

    return search
