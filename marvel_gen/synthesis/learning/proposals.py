"""Programs that are worth repairing: cheap guesses, and the results of structure search."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Build
from marvel_gen.synthesis.learning import starts
from marvel_gen.synthesis.learning.languages import Language
from marvel_gen.synthesis.learning.leaves import Affine, Remembering
from marvel_gen.synthesis.learning.policies import Grammar, Policy
from marvel_gen.synthesis.learning.regulators import Regulators
from marvel_gen.synthesis.learning.sketches import Sketch
from marvel_gen.synthesis.learning.training import Trainer
from marvel_gen.synthesis.learning.worlds import ProblemWorld, name_pool
from marvel_gen.synthesis.tuning import Session

_RUNS = 32  # in a batch
# A longer horizon gets fewer updates and guesses: their count times its steps is about the first.
_TRAINING_STEPS, _LEAST_UPDATES, _MOST_UPDATES = 6000, 4, 60
_GUESSING_PERIODS, _LEAST_GUESSES, _MOST_GUESSES = 60_000, 48, 512
_SOFTER = 0.5, 0.25, 0.1  # factors on a random program that passes
_MOST_SUMS = 2  # choices of errors to sum, with one error a command in each


class Proposer:
    """`plain` has the leaves that were asked for. `remembering` adds memory, if that may help."""

    def __init__(
        self, problem: Problem, language: Language, build: Build, session: Session
    ) -> None:
        self.problem, self.depth, self.build = problem, language.depth, build
        self.world, self.random = ProblemWorld(problem), session.random
        self.trainer = Trainer(self.world, session, _RUNS)
        commands = starts.command_frame(self.world, starts.felt_sizes(self.world))
        regulators = Regulators(self.world, commands, self.random)
        self._demonstrations = starts.demonstrations(self.world, regulators, self.random)
        wandering = starts.wandering(self.world, commands, _RUNS, self.random)
        readings = starts.reading_frame(self.world, [*self._demonstrations, wandering])
        self.plain = language.grammar(self.world, readings, commands)
        self.remembering = self._with_memory(regulators) if language.leaves == "auto" else []
        self._sketches: dict[tuple[int, int], Sketch] = {}

    def sketch(self, shape: Policy) -> Sketch:
        if (key := (id(shape.grammar), shape.depth)) not in self._sketches:
            build = self.build if shape.depth else replace(self.build, branches="hard")
            self._sketches[key] = Sketch(self.problem, shape, build)
        return self._sketches[key]

    def guesses(self, imitate: bool) -> Iterator[Policy]:
        """The plain one, and then those with memory: first the simplest that passes."""
        yield self.guess(self.plain, 0, imitate)
        guesses = [self.guess(grammar, 0, imitate) for grammar in self.remembering]
        yield from sorted(guesses, key=lambda g: self.sketch(g).simulated(g.parameters)[:2])

    def trained(self, imitate: bool) -> Policy:
        """By structure search, from a guess without guards."""
        updates = min(max(_TRAINING_STEPS // self.world.steps, _LEAST_UPDATES), _MOST_UPDATES)
        return self.trainer.search(self.guess(self.plain, 0, imitate), self.depth, updates).policy

    def flattened(self, program: Policy) -> Policy | None:
        """If a guard looks at no reading, the nearest program without it."""
        idle = np.flatnonzero(np.abs(program.parts.guards[:, :-1]).max(axis=1) < 1e-9)
        if not len(idle):
            return None
        inputs = self.trainer.inputs_under(program)
        return program.without_guard(idle[0]).fitted(inputs, program.as_written().mean(inputs), 8)

    def guess(self, grammar: Grammar, depth: int, imitate: bool) -> Policy:
        """With `imitate`, a fit to a regulator. Unless that passes, a random program may win."""
        shape = grammar.random_policy(depth, self.random)
        sketch, leaders = self.sketch(shape), []
        if imitate:
            fits = starts.imitations(grammar, self._demonstrations, self.random)
            leaders.append(sketch.best_of(np.array([policy.parameters for policy in fits])))
            if sketch.passes(leaders[0]):
                return shape.moved_to(leaders[0])
        count = min(max(_GUESSING_PERIODS // self.world.steps, _LEAST_GUESSES), _MOST_GUESSES)
        draws = self.random.standard_normal((count, len(shape.parameters)))
        draws *= 10 ** self.random.uniform(-1, 0.7, (count, 1))
        if not depth:
            laws = starts.single_error_laws(grammar, count, self.world.steps, self.random)
            draws = np.vstack([draws, laws])
        leaders.append(sketch.best_of(draws))
        if sketch.passes(leaders[-1]):  # it won by its margin, which favours high gains
            leaders += list(np.outer(_SOFTER, leaders[-1]))
        return shape.moved_to(sketch.best_of(np.array(leaders)))

    def _with_memory(self, regulators: Regulators) -> list[Grammar]:
        """Changes alone come first: a sum that is not needed only makes a proof harder."""
        if not isinstance(plain := self.plain.leaves, Affine):
            return []
        errors, hidden = regulators.measured_errors(), regulators.hidden_states
        count, pace = len(self.world.commands), max(self.problem.spec.steps / 10, 5)
        sums = [errors[first : first + count] for first in range(0, len(errors), count)]
        choices = [errors[:0], *sums[:_MOST_SUMS]] if hidden else sums[:_MOST_SUMS]
        leaves = (Remembering(plain, hidden, e, pace, name_pool(self.problem)) for e in choices)
        return [replace(self.plain, leaves=each) for each in leaves]
