"""The `sil` fixture. pytest loads this in every project, so it imports its work late."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from marvel_gen.problem.model import Problem
    from marvel_gen.simulation.results import Simulation

_FILES = ("against", "code", "csv", "replay")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("marvel-gen")
    group.addoption("--sil-device", default="host", help="The `sil` fixture's default device.")
    group.addoption("--sil-record", action="store_true", help="Write each `against` file anew.")


@pytest.fixture
def sil(request: pytest.FixtureRequest) -> Callable[..., "Simulation"]:
    """`sil(problem, **options)` simulates, or with `replay=FILE` replays, and fails the test unless
    that passes. Relative paths start at the test's folder."""
    from marvel_gen.problem.model import Problem
    from marvel_gen.program.loading import load
    from marvel_gen.simulation.campaigns import simulate
    from marvel_gen.simulation.replays import replay

    def run(problem: "Problem | str", **options: Any) -> "Simulation":
        __tracebackhide__ = True
        folder = request.path.parent
        if not isinstance(problem, Problem):
            problem = load(folder / problem if (folder / problem).is_file() else problem)
        options |= {key: folder / options[key] for key in _FILES if options.get(key)}
        options.setdefault("device", request.config.getoption("--sil-device"))
        if request.config.getoption("--sil-record") and "against" in options:
            options["record"] = options.pop("against")
        if path := options.pop("replay", None):
            result = replay(problem, path, **options)
        else:
            result = simulate(problem, **options)
        if not result.passed:
            pytest.fail(str(result), pytrace=False)
        return result

    return run
