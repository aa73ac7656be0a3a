"""Programs that are worth repairing: the simplest and cheapest first, then restarts."""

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
_TRAINING_STEPS, _LEAST_UPDATES, _MOST_UPDATES = 6000, 4, 60  # a batch's steps count once
_GUESSING_PERIODS, _LEAST_GUESSES, _MOST_GUESSES = 100_000, 16, 512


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
        self._shown = starts.demonstrations(self.world, regulators, self.random)
        wandering = starts.wandering(self.world, commands, _RUNS, self.random)
        readings = starts.reading_frame(self.world, [*self._shown, wandering])
        self.plain = language.grammar(self.world, readings, commands)
        self.remembering = self._with_memory(regulators) if language.leaves == "auto" else []
        self._sketches: dict[tuple[int, int], Sketch] = {}

    def sketch(self, shape: Policy) -> Sketch:
        if (key := (id(shape.grammar), shape.depth)) not in self._sketches:
            build = self.build if shape.depth else replace(self.build, branches="hard")
            self._sketches[key] = Sketch(self.problem, shape, build)
        return self._sketches[key]

    def round(self, number: int, reinforce: bool) -> Iterator[Policy]:
        """With `reinforce`, only what structure search finds."""
        guess = self.guess(self.plain, 0, imitate=number % 3 == 0)
        if not reinforce:
            yield guess
            yield from (self.guess(grammar, 0, number % 3 == 0) for grammar in self.remembering)
        updates = min(max(_TRAINING_STEPS // self.world.steps, _LEAST_UPDATES), _MOST_UPDATES)
        yield self.trainer.search(guess, self.depth, updates)
        if self.depth and not reinforce:
            yield self.guess(self.plain, 1 + number % self.depth, imitate=False)

    def guess(self, grammar: Grammar, depth: int, imitate: bool) -> Policy:
        """The best of many random programs and, with `imitate`, of the regulators' likenesses."""
        shape = grammar.drawn(depth, self.random)
        count = min(max(_GUESSING_PERIODS // self.world.steps, _LEAST_GUESSES), _MOST_GUESSES)
        sizes = 10 ** self.random.uniform(-1, 0.7, (count, 1))
        sketch = self.sketch(shape)
        best = sketch.best_of(sizes * self.random.standard_normal((count, len(shape.parameters))))
        if imitate:
            likenesses = starts.imitations(grammar, self._shown, self.random)
            best = sketch.best_of(np.array([best, *(policy.parameters for policy in likenesses)]))
        return shape.moved_to(best)

    def _with_memory(self, regulators: Regulators) -> list[Grammar]:
        leaves, errors = self.plain.leaves, regulators.measured_errors()
        if not isinstance(leaves, Affine) or not (regulators.hidden_states or len(errors)):
            return []
        leaves = Remembering(leaves, regulators.hidden_states, errors, name_pool(self.problem))
        return [replace(self.plain, leaves=leaves)]
