"""`learn`: from a problem alone to a short program that gate 1 proves."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Literal

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import InputError
from marvel_gen.problem.model import Branches, Numbers, Problem, Target
from marvel_gen.program.kernel import Build
from marvel_gen.program.loading import loads
from marvel_gen.program.lowering import choose_build, controller_of, require_choice
from marvel_gen.synthesis import rewriting
from marvel_gen.synthesis.judging import Stage
from marvel_gen.synthesis.learning.ensembles import Primitive
from marvel_gen.synthesis.learning.keeping import Keeper, proves
from marvel_gen.synthesis.learning.languages import DEFAULT_DEPTH, Language, LeafKind
from marvel_gen.synthesis.learning.policies import Policy
from marvel_gen.synthesis.learning.proposals import Proposer
from marvel_gen.synthesis.learning.sketches import MOST_DIGITS, Sketch
from marvel_gen.synthesis.learning.training import in_time
from marvel_gen.synthesis.obstacles import unsafe_start
from marvel_gen.synthesis.repairing import DEFAULT_TIMEOUT, unproved
from marvel_gen.synthesis.results import Repair
from marvel_gen.synthesis.tuning import Iteration, Session, Tuner
from marvel_gen.verification.verifier import verify

Method = Literal["auto", "reinforcement"]
_ROUNDS = 12
# Repair's effort on each proposal of the first round. Later rounds get more.
_REPAIR_PERIODS, _LEAST_GENERATIONS, _MOST_GENERATIONS = 15_000, 15, 200
_INSISTING_WORK = 1_000_000_000  # a few seconds
_LAST_LOOK = 0.4  # seconds for the verdict on an attempt that the search could not prove


def learn(
    problem: Problem,
    *,
    leaves: LeafKind = "auto",
    depth: int = DEFAULT_DEPTH,
    primitives: Mapping[str, Primitive] | None = None,
    method: Method = "auto",
    seed: int = 0,
    target: Target | None = None,
    numbers: Numbers | None = None,
    branches: Branches | None = None,
    timeout: float | None = None,
    progress: Callable[[Iteration], None] | None = None,
) -> Repair:
    """The problem with a new, proved controller, or else with the best attempt. Writes no file.

    Any controller that it has is dropped. A timeout or Ctrl-C ends the search, and the result
    says so.
    """
    language = Language(leaves, depth, primitives or {})
    require_choice(method, Method)
    if networks := [name for name, law in language.primitives.items() if not isinstance(law, str)]:
        cause = f"the primitive `{networks[0]}` is no formula, so it cannot be proved or emitted"
        raise InputError(cause, "Use `train`, or make it a program with `marvel-gen extract`.")
    if seed < 0:
        raise InputError("the seed is negative", "Use 0 or more.")
    discrete = any(actuator.values for actuator in problem.actuators.values())
    build = choose_build(problem, target, numbers, branches or ("hard" if discrete else "smooth"))
    session = Session(np.random.default_rng(seed), math.inf, progress)
    job = _Job(problem, language, build, session)
    # From here, so that compiling on first use is not counted.
    session.deadline = time.monotonic() + (DEFAULT_TIMEOUT if timeout is None else timeout)
    return job.run(method == "reinforcement")


def without_controller(problem: Problem) -> Problem:
    try:
        return loads(rewriting.without_controller(problem), problem.name)
    except InputError as error:
        fix = "It names memory of the controller that `learn` replaces. Use `repair` to keep that."
        raise InputError(error.cause, fix, file=problem.source, key=error.key) from error


class _Job:
    """Rounds of proposals, until one is proved."""

    def __init__(self, given: Problem, language: Language, build: Build, session: Session) -> None:
        self.given, self.build, self.session = given, build, session
        self.proposer = Proposer(without_controller(given), language, build, session)
        self.attempts: list[tuple[Sketch, Tuner]] = []
        # Any program will do here: there must be an attempt to give, however soon this is stopped.
        sketch, _ = self._attempt(self.proposer.plain.random_policy(0, session.random))
        self._unsafe_start = unsafe_start(sketch.judge.problem, sketch.judge.simulator.kernel)
        sketch.judge.prover.warm_up()

    def run(self, reinforce: bool) -> Repair:
        if start := self._unsafe_start:
            ending = f"No controller can meet this spec: it is unsafe at t = 0 from {start}"
            return self._stopped(ending)
        try:
            with in_time(self.session):
                for number in range(_ROUNDS):
                    work = (1 + number) * _INSISTING_WORK
                    for policy, generations in self._round(number, reinforce):
                        if result := self._proved(policy, generations, work):
                            return result
        except TimeoutError:
            return self._stopped("Time ran out")
        except KeyboardInterrupt:
            return self._stopped("The search was interrupted")
        return self._stopped("The search found no proof")

    def _round(self, number: int, reinforce: bool) -> Iterator[tuple[Policy, int]]:
        """Proposals, each with its generations of repair.

        Over a long horizon a new one gets few, and the best attempt so far gets many.
        """
        affordable = min(_REPAIR_PERIODS // self.attempts[0][0].judge.steps, _MOST_GENERATIONS)
        few, many = (1 + number) * affordable, (1 + number) * max(affordable, _LEAST_GENERATIONS)
        imitate, proposer = number % 3 == 0, self.proposer
        # A reward of the user's own comes first: a guess would meet the spec and ignore it.
        if reinforce or (number == 0 and self.given.training.reward):
            yield proposer.trained(imitate), many
        if not reinforce:
            yield from ((guess, few) for guess in proposer.guesses(imitate))
            yield self._leader(), many
            yield proposer.trained(imitate), few
            if depth := proposer.depth:
                yield proposer.guess(proposer.plain, 1 + number % depth, imitate=False), few
        yield self._leader(), many

    def _best_attempt(self) -> tuple[Sketch, Tuner]:
        return min(self.attempts, key=lambda attempt: attempt[1].grade)

    def _leader(self) -> Policy:
        sketch, tuner = self._best_attempt()
        return sketch.shape.moved_to(tuner.best)

    def _attempt(self, policy: Policy) -> tuple[Sketch, Tuner]:
        sketch = self.proposer.sketch(policy)
        self.attempts.append((sketch, sketch.tuner(policy.parameters, self.session)))
        return self.attempts[-1]

    def _proved(self, policy: Policy, generations: int, work: int) -> Repair | None:
        """The proposal, repaired and shortened, if that ends in a proof."""
        sketch, tuner = self._attempt(policy)
        if not tuner.search("evolution", generations):
            return self._insisted(sketch, tuner, work)
        as_good: Callable[[Floats], bool]
        if self.given.training.reward:
            keeper = Keeper(tuner)
            keeper.run()
            as_good = keeper.keeps_gain
        else:
            as_good = sketch.margin_test(tuner.best)

        def holds(candidate: Floats) -> bool:
            self.session.record("polish", 0.0)
            return as_good(candidate) and proves(tuner, candidate)

        short, digits = sketch.shortened(tuner.best, holds)
        flatter = self.proposer.flattened(sketch.shape.moved_to(short))
        if flatter and (result := self._proved(flatter, generations, work)):
            return result
        return self._confirmed(sketch, tuner, (short, digits), (tuner.best, MOST_DIGITS))

    def _insisted(self, sketch: Sketch, tuner: Tuner, work: int) -> Repair | None:
        """A long try at a program whose runs pass: some proofs need far more than repair gives.

        It is shortened first, by simulation alone, so that the long proof is not made many times.
        """
        roomiest = min(tuner.start, tuner.best, key=sketch.simulated)
        if not sketch.passes(roomiest):
            return None
        short, digits = sketch.shortened(roomiest, sketch.margin_test(roomiest))
        if sketch.judge.prove(short, work, self.session.deadline) is None:
            return None
        tuner.best, tuner.grade = short, tuner.grade._replace(stage=Stage.PROVED, loss=0.0)
        return self._confirmed(sketch, tuner, (short, digits))

    def _confirmed(
        self, sketch: Sketch, tuner: Tuner, *versions: tuple[Floats, int]
    ) -> Repair | None:
        """The first version whose text gate 1 proves. If there is none, the attempt is dropped."""
        for parameters, digits in versions:
            if (result := self._judged(sketch.written(parameters, digits), None)).proved:
                return result
        self.attempts.remove((sketch, tuner))
        return None

    def _stopped(self, ending: str) -> Repair:
        """The best attempt, with `ending` as the reason unless it is proved."""
        self.session.deadline = time.monotonic()
        if trained := self.proposer.trainer.best:
            self._attempt(trained.policy)
        sketch, tuner = self._best_attempt()
        written = sketch.written(tuner.best, MOST_DIGITS if tuner.proved else 6)
        if (result := self._judged(written, None if tuner.proved else _LAST_LOOK)).proved:
            return result
        loss, why = result.verification.loss, result.verification.reason
        return unproved(result, f"{ending}. The best attempt has a loss of {loss:.3g}. {why}")

    def _judged(self, written: Problem, timeout: float | None) -> Repair:
        """Gate 1 on the very text. Nothing of the search's is trusted."""
        target, numbers = self.build.target, self.build.numbers
        verdict = verify(written, target=target, numbers=numbers, timeout=timeout)
        program = controller_of(written).program
        return Repair(self.given, written, verdict, [], self.session.history, program=program)
