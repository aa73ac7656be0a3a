"""One trial of the soundness campaign: gate 1 against the simulator, on a random problem.

1. Verify the problem, and enclose it by some chosen methods as well. No simulated run may leave a
   flowpipe or a proved range of readings, or come closer to failing than a reported margin.
2. Tighten a clause to just short of what the runs did, so that a proof takes refining. Check that.
3. Tighten it to just past what they did. Now nothing may prove it.
"""

import math
import random
from collections import Counter

import marvel_gen
from hil_sim.findings import Kind
from marvel_gen.dynamics.scaling import build_kernel
from marvel_gen.program.lowering import choose_build
from marvel_gen.verification.falsifier import falsify
from marvel_gen.verification.reachability import Prover
from marvel_gen.verification.results import Verification
from marvel_gen.verification.verifier import decide
from support.cross_check import cross_check
from support.methods import EFFORTS, WORK, answers_of, intersection
from support.random_problems import random_problem
from support.tightening import tightened, with_spec

_RUNS = 48
_ENDLESS_STEPS = 80  # past the generator's latest change
_NEAR_SHARE = 0.25
_ARGUMENTS = "parts", "returns", "jumps", "reaches the goal"  # words that tell proofs apart


def run_trial(seed):
    trial = Trial(seed)
    trial.run()
    return trial


class Trial:
    """`counts` says what was exercised. Any of `faults` is a fault in gate 1 or the simulator."""

    def __init__(self, seed):
        self.seed, self.counts, self.faults = seed, Counter(), []
        self.problem = marvel_gen.loads(random_problem(seed), f"random_{seed}")
        self.dice = random.Random(f"trial {seed}")
        self.methods = [*self.dice.sample(sorted(EFFORTS), 2), "exact"]

    def run(self):
        problem = self.problem
        try:
            self.kernel = build_kernel(problem, choose_build(problem))
        except marvel_gen.InputError:
            if problem.emit.numbers != "fixed":
                raise
            self.counts["unfit for fixed point"] += 1
            return
        prover = Prover(problem, self.kernel)
        verification = decide(prover, WORK)
        self.counts[verification.verdict] += 1
        answers = {"verify": verification} | answers_of(prover, self.methods, splitting=False)
        outcome = self.check(problem, answers)
        if self.faults or Kind.SPEC in outcome.covered.first:
            return
        clause, truth = self.dice.choice(sorted(_margins(outcome).items()))
        if clause == "goal":
            self.tighten_goal(answers, samples_to_spare=int(truth))
            return
        if verification.proved and self.dice.random() < _NEAR_SHARE:
            self.check_near(clause, self.dice.uniform(verification.margins[clause], truth))
        amount = truth + _tolerance(outcome)
        self.require_refusal(tightened(problem, clause, amount), f"{clause} less {amount!r}")

    def check(self, problem, answers):
        """One simulation serves for all the answers, unless it refutes one."""
        for method, answer in answers.items():
            self.counts["flowpipes"] += answer.flowpipe is not None
            self.counts[f"proofs by {method}"] += answer.proved
            self.counts.update(
                f"with {words!r}" for words in _ARGUMENTS if words in answer.argument
            )
        together = intersection(list(answers.values()))
        if together.proved and any(answer.counterexample for answer in answers.values()):
            self.faults.append("both proved and violated")
        if _refutations(together, outcome := self.simulate(problem, together)):
            for method, answer in answers.items():
                alone = _refutations(answer, self.simulate(problem, answer))
                self.faults += [f"{method}: {refutation}" for refutation in alone]
        return outcome

    def simulate(self, problem, answer):
        steps = problem.spec.steps
        if problem.spec.forever:
            steps = _ENDLESS_STEPS if answer.proved else 2 * steps
        outcome = cross_check(problem, answer, runs=_RUNS, seed=self.seed, steps=steps)
        self.counts["simulated steps"] += outcome.covered.steps
        return outcome

    def proofs_of(self, problem):
        methods = ["search", *self.methods[1:]]
        answers = answers_of(Prover(problem, self.kernel), methods, splitting=True)
        return {method: answer for method, answer in answers.items() if answer.proved}

    def check_near(self, clause, amount):
        """The falsifier joins in, since it finds worse runs than the simulator's random ones."""
        problem = tightened(self.problem, clause, amount)
        if proofs := self.proofs_of(problem):
            self.check(problem, proofs)
            if found := falsify(problem, self.kernel):
                self.faults.append(f"{', '.join(proofs)}: proved, but: {found.summary}")
        self.faults = [f"with {clause} less {amount!r}, {fault}" for fault in self.faults]

    def require_refusal(self, problem, change):
        self.counts["false specs"] += 1
        for method in self.proofs_of(problem):
            self.faults.append(f"{method}: proved with {change}, which a simulated run breaks")

    def tighten_goal(self, answers, samples_to_spare):
        """The simulator measures a goal's margin in samples, and gate 1 as a distance."""
        if (steps := self.problem.spec.steps - samples_to_spare - 1) > 0:
            self.require_refusal(with_spec(self.problem, steps=steps), f"{steps} steps")
        margin, method = max((a.margins.get("goal", 0), method) for method, a in answers.items())
        if margin > 1e-6:
            smaller = with_spec(tightened(self.problem, "goal", margin - 1e-7), safe={})
            outcome = self.simulate(smaller, Verification("unknown", self.kernel, math.inf))
            if finding := outcome.covered.first.get(Kind.SPEC):
                self.faults.append(f"{method}: the goal's margin is not {margin!r}: {finding}")


def _margins(outcome):
    return {clause.removeprefix("safe."): margin for clause, margin in outcome.margins.items()}


def _tolerance(outcome):
    """How far a simulated margin may be from the true one."""
    return 1e-10 + 1e3 * outcome.integration_error


def _refutations(answer, outcome):
    found = [
        f"{kind.value}: {finding}"
        for kind, finding in outcome.covered.first.items()
        if answer.proved or kind is not Kind.SPEC
    ]
    for clause, seen in _margins(outcome).items():
        reported = answer.margins.get(clause, -math.inf)
        if clause != "goal" and reported > seen + _tolerance(outcome):
            found.append(f"the reported margin of `{clause}` is {reported!r}, and a run's {seen!r}")
    return found
