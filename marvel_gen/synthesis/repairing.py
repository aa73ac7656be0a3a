"""`repair`: change a controller's numbers, and nothing else, until gate 1 proves it."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from marvel_gen.dynamics.scaling import build_kernel
from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import InputError
from marvel_gen.problem.model import Branches, Numbers, Problem, Target
from marvel_gen.program.kernel import Build, Kernel
from marvel_gen.program.loading import loads
from marvel_gen.program.lowering import choose_build, lower, require_choice
from marvel_gen.synthesis.judging import Judge, Stage
from marvel_gen.synthesis.knobs import find_knobs
from marvel_gen.synthesis.learning.keeping import Keeper
from marvel_gen.synthesis.obstacles import unsafe_start
from marvel_gen.synthesis.polishing import polish
from marvel_gen.synthesis.results import Repair
from marvel_gen.synthesis.rewriting import marked_unproved, retuned
from marvel_gen.synthesis.tuning import Iteration, Method, Session, Tuner
from marvel_gen.verification.reachability import Prover
from marvel_gen.verification.results import Verification
from marvel_gen.verification.verifier import decide

DEFAULT_TIMEOUT = 120.0  # seconds
GENERATIONS = 3000
# Gate 1's work on the controller as given, on a failed attempt, and on one that was proved.
_UNCHANGED_WORK, _FAILED_WORK, _PROVED_WORK = 1e9, 1e8, 1e10
_LAST_LOOK = 0.5  # seconds past the deadline, for the verdict on a failed attempt


def repair(
    problem: Problem,
    *,
    method: Method = "evolution",
    keep_reward: bool = False,
    seed: int = 0,
    target: Target | None = None,
    numbers: Numbers | None = None,
    branches: Branches | None = None,
    timeout: float | None = None,
    progress: Callable[[Iteration], None] | None = None,
    executor: Executor | None = None,
) -> Repair:
    """The nearest proved controller that is found, or else the best attempt. Writes no file.

    With `keep_reward` it goes on from there, to the proved controller with the most reward.
    A timeout or an interrupt (Ctrl-C) ends the search, and the result says so. The search uses
    all cores, or else the `executor`; the result is the same.
    """
    require_choice(method, Method)
    build = choose_build(problem, target, numbers, branches)
    kernel = tuning_kernel(problem, build)
    repairer = Repairer(problem, kernel, build, seed, timeout, progress, executor)
    return repairer.run(lambda: repairer.tuner.search(method, GENERATIONS), keep_reward)


def tuning_kernel(problem: Problem, build: Build) -> Kernel:
    """Fixed point picks its scales for given constants, so its search runs in floats."""
    fixed = build.numbers == "fixed"
    return lower(problem, replace(build, target="c", numbers="float32") if fixed else build)


class Repairer:
    """One search, from the problem as given to the verdict on the text that comes out."""

    def __init__(
        self,
        problem: Problem,
        kernel: Kernel,
        build: Build,
        seed: int,
        timeout: float | None,
        progress: Callable[[Iteration], None] | None,
        executor: Executor | None,
    ) -> None:
        if seed < 0:
            raise InputError("the seed is negative", "Use 0 or more.")
        self.problem, self.kernel, self.knobs = problem, kernel, find_knobs(problem, kernel)
        self.build = build  # what the result is proved for; `kernel` is what the search runs
        self.executor = executor
        judge = Judge(problem, kernel, self.knobs, executor)
        judge.prover.warm_up()
        deadline = time.monotonic() + (DEFAULT_TIMEOUT if timeout is None else timeout)
        self.session = Session(np.random.default_rng(seed), deadline, progress)
        self.tuner = Tuner(judge, self.knobs, self.session)

    def run(self, search: Callable[[], object], keep_reward: bool = False) -> Repair:
        """`search` leaves its best candidate with `tuner`."""
        tuner = self.tuner
        ending = "The search found no proof" if self.knobs else "No number may change"
        unpolished = keeper = None
        try:
            if tuner.grade.stage < Stage.FAILING and not keep_reward:
                unchanged = self._judged(tuner.origin, _UNCHANGED_WORK, self.session.deadline)
                if unchanged.proved:
                    return unchanged
            if start := unsafe_start(self.problem, self.kernel):
                reason = f"No controller can meet this spec: it is unsafe at t = 0 from {start}."
                return unproved(self._last_look(tuner.origin), reason)
            search()
            if tuner.proved:
                unpolished = tuner.best
                polish(tuner)
            if tuner.proved and keep_reward:
                keeper = Keeper(tuner)
                keeper.run()
        except TimeoutError:
            ending = "Time ran out"
        except KeyboardInterrupt:
            ending, self.session.deadline = "The search was interrupted", time.monotonic()
        result = self._final(unpolished, keeper)
        return result if result.proved else unproved(result, _reason(ending, result.verification))

    def _final(self, unpolished: Floats | None, keeper: Keeper | None) -> Repair:
        """Gate 1 on the best values or, if it refuses those, on the first that were proved."""
        if not self.tuner.proved:
            return self._last_look(self.tuner.rounded(6))
        result = self._judged(self.tuner.best, _PROVED_WORK)
        if result.proved:
            return replace(result, rewards=(keeper.first, keeper.best)) if keeper else result
        return result if unpolished is None else self._judged(unpolished, _PROVED_WORK)

    def _last_look(self, values: Floats) -> Repair:
        deadline = max(self.session.deadline, time.monotonic()) + _LAST_LOOK
        return self._judged(values, _FAILED_WORK, deadline)

    def _judged(self, values: Floats, work: float, deadline: float = math.inf) -> Repair:
        """Gate 1 on the text that these values give. Nothing of the search's is trusted."""
        build = self.build
        text, changes = retuned(self.problem, self.knobs, values.tolist(), build.branches)
        written = loads(text, self.problem.name)
        kernel = build_kernel(written, choose_build(written, build.target, build.numbers))
        verdict = decide(Prover(written, kernel), work, deadline, self.executor)
        return Repair(self.problem, written, verdict, changes, self.session.history)


def _reason(ending: str, verdict: Verification) -> str:
    if verdict.reason.startswith(ending):
        return verdict.reason
    if not math.isfinite(verdict.loss):
        return f"{ending}. {verdict.reason}"
    return f"{ending}. The best attempt has a loss of {verdict.loss:.3g}. {verdict.reason}"


def unproved(result: Repair, reason: str) -> Repair:
    marked = loads(marked_unproved(result.problem.text), result.problem.name)
    return replace(result, problem=marked, reason=reason)
