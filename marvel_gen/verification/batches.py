"""Many problems at once."""

import time
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

from marvel_gen.parallel.crew import Crew
from marvel_gen.problem.model import Problem
from marvel_gen.verification.results import Verification
from marvel_gen.verification.verifier import verify

_ALONE = 1.5  # seconds, which is more than other processes take to start


def verify_all(
    problems: Sequence[Problem], *, executor: Executor | None = None, **options: Any
) -> list[Verification]:
    """`verify` on each, with its options. Once that takes a while, each core takes a problem."""
    results: list[Verification] = []
    enough = time.monotonic() + _ALONE
    with Crew(executor, in_processes=True) as crew:
        for index, problem in enumerate(problems):
            rest = problems[index:]
            if len(rest) > 1 and time.monotonic() > enough and crew.helps:
                return [*results, *crew.results(partial(verify, p, **options) for p in rest)]
            results.append(verify(problem, executor=executor, **options))
    return results
