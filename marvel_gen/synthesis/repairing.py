"""`repair`: change a controller's numbers, and nothing else, until gate 1 proves it."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import get_args

import numpy as np

from marvel_gen.errors import InputError, suggestion
from marvel_gen.problem.model import Branches, Numbers, Problem, Target
from marvel_gen.program.kernel import Kernel
from marvel_gen.program.loading import loads
from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.synthesis.judging import Judge
from marvel_gen.synthesis.knobs import find_knobs
from marvel_gen.synthesis.obstacles import unsafe_start
from marvel_gen.synthesis.polishing import polish
from marvel_gen.synthesis.results import Repair
from marvel_gen.synthesis.rewriting import marked_unproved, retuned
from marvel_gen.synthesis.tuning import Iteration, Method, Session, Tuner
from marvel_gen.verification.verifier import verify

DEFAULT_TIMEOUT = 120.0  # seconds
GENERATIONS = 3000
_LAST_LOOK = 2.0  # seconds for the verdict on an attempt that the search could not prove


def repair(
    problem: Problem,
    *,
    method: Method = "evolution",
    seed: int = 0,
    target: Target | None = None,
    numbers: Numbers | None = None,
    branches: Branches | None = None,
    timeout: float | None = None,
    progress: Callable[[Iteration], None] | None = None,
) -> Repair:
    """The nearest proved controller that is found, or else the best attempt. Writes no file.

    A timeout or an interrupt (Ctrl-C) ends the search, and the result says so.
    """
    if method not in get_args(Method):
        raise InputError(f"`{method}` is not a method", suggestion(method, get_args(Method)))
    kernel = lower(problem, choose_build(problem, target, numbers, branches))
    job = Job(problem, kernel, seed, timeout, progress)
    return job.run(lambda: job.tuner.search(method, GENERATIONS))


class Job:
    """One search, from the problem as given to the verdict on the text that comes out."""

    def __init__(
        self,
        problem: Problem,
        kernel: Kernel,
        seed: int,
        timeout: float | None,
        progress: Callable[[Iteration], None] | None,
    ) -> None:
        if seed < 0:
            raise InputError("the seed is negative", "Use 0 or more.")
        self.problem, self.kernel, self.knobs = problem, kernel, find_knobs(problem, kernel)
        self.session = Session(np.random.default_rng(seed), math.inf, progress)
        self.tuner = Tuner(Judge(problem, kernel, self.knobs), self.knobs, self.session)
        # From here, so that compiling on first use is not counted.
        self.session.deadline = time.monotonic() + (DEFAULT_TIMEOUT if timeout is None else timeout)

    def run(self, search: Callable[[], object]) -> Repair:
        """`search` leaves its best candidate with `tuner`."""
        if not self.tuner.proved and (start := unsafe_start(self.problem, self.kernel)):
            reason = (
                f"No controller can meet this spec: the initial state {start} is already unsafe."
            )
            return replace(self._conclude(""), reason=reason)
        ending = (
            "The search found no proof" if self.knobs else "No number in the program may change"
        )
        try:
            search()
            if self.tuner.proved:
                polish(self.tuner)
        except TimeoutError:
            ending = "Time ran out"
        except KeyboardInterrupt:
            ending = "The search was interrupted"
        return self._conclude(ending)

    def _conclude(self, ending: str) -> Repair:
        build, values = self.kernel.build, self.tuner.best.tolist()
        text, changes = retuned(self.problem, self.knobs, values, build.branches)
        written = loads(text, self.problem.name)
        timeout = None if self.tuner.proved else _LAST_LOOK
        verdict = verify(written, target=build.target, numbers=build.numbers, timeout=timeout)
        result = Repair(self.problem, written, verdict, changes, self.session.history)
        if verdict.proved:
            return result
        reason = f"{ending}. The best attempt has a loss of {verdict.loss:.3g}. {verdict.reason}"
        return replace(result, problem=loads(marked_unproved(text), written.name), reason=reason)
