"""A Kernel in doubles, rewritten in integers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from marvel_gen.errors import located
from marvel_gen.problem.expressions import Operator
from marvel_gen.problem.model import Problem
from marvel_gen.program.counts import FIXED, LARGEST, Scaling
from marvel_gen.program.dead_branches import without_dead_branches
from marvel_gen.program.discrete import possible_values, require_listed_values
from marvel_gen.program.fixed.arithmetic import BITS, Arithmetic
from marvel_gen.program.fixed.signals import counted_command, counted_input
from marvel_gen.program.fixed.sums import Sum
from marvel_gen.program.fixed.survey import Samples, Survey
from marvel_gen.program.fixed.variables import LEAST_COUNTS, Storage, decimal, storage_of
from marvel_gen.program.fixed.words import WORD, Word, apply, saturated
from marvel_gen.program.intervals import Bounds, joined
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Build,
    Comparison,
    Condition,
    Constant,
    Input,
    Kernel,
    Logic,
    Memory,
    Opcode,
    Operation,
    Reading,
    Statement,
    Value,
    Variable,
    limited,
)
from marvel_gen.program.names import NamePool
from marvel_gen.program.pruning import pruned, variables_read
from marvel_gen.program.thresholds import MIRRORED


def in_fixed_point(problem: Problem, kernel: Kernel, build: Build, samples: Samples) -> Kernel:
    """The samples only choose scales and saturations: poor ones cost precision, not soundness."""
    with located(file=problem.source):
        live = without_dead_branches(kernel)
        fixed = _Conversion(problem, live, Survey(live, samples)).kernel(build)
        require_listed_values(fixed, problem.actuators)
    return fixed


class _Conversion(Arithmetic):
    def __init__(self, problem: Problem, source: Kernel, survey: Survey) -> None:
        self.source, self.survey = source, survey
        extents = survey.extents
        self.inputs = [counted_input(n, s, extents[Reading(n)]) for n, s in problem.sensors.items()]
        self.commands = [
            counted_command(name, actuator, extents[Variable(name)])
            for name, actuator in problem.actuators.items()
        ]
        for command in source.commands:
            survey.allow(Variable(command.name), command.limits or ())
        self.scalings = {given.name: given.scaling or Scaling() for given in self.inputs}
        self.storage = storage_of(source, survey, self.scalings)
        self.modes = possible_values(source)
        super().__init__(NamePool({*self.storage, *problem.sensors}))
        self.names = {name: name for name in self.storage}
        self.known: dict[str, Bounds] = {}  # of each variable at this point, by its new name
        self.readings = {given.name: self.saturated_reading(given) for given in self.inputs}
        self.as_it_comes = {word: Reading(name) for name, word in self.readings.items()}

    def kernel(self, build: Build) -> Kernel:
        reread = variables_read(*self.source.body) | {memory.name for memory in self.source.memory}
        for command in self.commands:
            if command.name in reread:  # the law goes on with more than the command's precision
                self.names[command.name] = self.pool.fresh(f"{command.name}_fine")
            else:
                self.storage[command.name] = Storage(command.scaling or Scaling(), WORD)
        memory = tuple(map(self.memory, self.source.memory))
        self.block(self.source.body)
        for command in self.commands:
            if command.name in reread:
                word = self.counts(Variable(command.name), command.scaling or Scaling())
                self.out.append(Assign(command.name, word.value))
        for kept in memory:  # a mode's bounds are tighter than its storage's
            word = Word(Variable(kept.name), self.known[kept.name])
            self.out.append(Assign(kept.name, saturated(word, Bounds(*kept.bounds or WORD)).value))
        signals = tuple(self.inputs), tuple(self.commands), memory
        kernel = without_dead_branches(Kernel(build, FIXED, *signals, tuple(self.out)))
        body, _ = pruned(kernel.body, {c.name for c in self.commands} | {m.name for m in memory})
        return replace(kernel, body=tuple(body))

    def memory(self, memory: Memory) -> Memory:
        scaling, bounds = self.storage[memory.name]
        initial = round(scaling.count(decimal(memory.initial)))
        if modes := self.modes[memory.name]:
            counts = (limited(round(scaling.count(decimal(mode))), bounds) for mode in modes)
            bounds = Bounds.around(initial, *counts)
        self.known[self.names[memory.name]] = bounds
        return Memory(self.names[memory.name], initial, scaling, bounds)

    def saturated_reading(self, given: Input) -> Word:
        scaling, valid = self.scalings[given.name], Bounds.around(*given.valid or WORD)
        room = self.survey.room(Reading(given.name), scaling.scale * LEAST_COUNTS)
        low, high = (limited(round(scaling.count(end)), WORD) for end in room)
        word = Word(Reading(given.name), valid)
        if valid.high - valid.low <= 2 * (high - low):
            return word
        return self.named(saturated(word, Bounds.around(low, high)), f"{given.name}_sat")

    def block(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            if isinstance(statement, Branch):
                self.branch(statement)
                continue
            scaling, bounds = self.storage[statement.name]
            word = saturated(self.counts(statement.value, scaling), bounds)
            self.out.append(Assign(self.names[statement.name], word.value))
            self.known[self.names[statement.name]] = word.bounds

    def branch(self, branch: Branch) -> None:
        condition, outer, before = self.condition(branch.condition), self.out, self.known
        arms, known = [], []
        for statements in branch.then, branch.otherwise:
            self.out, self.known = [], dict(before)
            self.block(statements)
            arms.append(tuple(self.out))
            known.append(self.known)
        self.out, self.known = outer, joined(*known)
        self.out.append(Branch(condition, *arms))

    def condition(self, condition: Condition) -> Condition:
        if isinstance(condition, Logic):
            return Logic(condition.operator, tuple(map(self.condition, condition.operands)))
        gap, relation = self.sum(condition.left) - self.sum(condition.right), condition.operator
        if not gap.gains:
            return Comparison(
                relation, Constant(int(gap.constant > 0)), Constant(int(gap.constant < 0))
            )
        if next(iter(gap.gains.values())) < 0:
            gap, relation = gap.times(-1), Operator(MIRRORED[relation.value])
        word, unit = self.fitted(replace(gap, constant=Fraction(0)), BITS)
        if (threshold := _threshold(relation, -gap.constant / unit, unit)) is None:
            return Comparison(relation, Constant(0), Constant(1))
        return Comparison(relation, self.as_it_comes.get(word, word.value), Constant(threshold))

    def counts(self, value: Value, scaling: Scaling) -> Word:
        """A clip is made in the unit that is wanted, so that its result is not rounded again."""
        if isinstance(value, Operation) and value.opcode in (Opcode.MIN, Opcode.MAX):
            return apply(value.opcode, *(self.counts(part, scaling) for part in value.operands))
        return self.in_unit(self.sum(value) - Sum(scaling.offset), scaling.scale)

    def sum(self, value: Value) -> Sum:
        match value:
            case Constant(number):
                return Sum(decimal(number))
            case Reading(name):
                scaling = self.scalings[name]
                return Sum.of(self.readings[name], scaling.scale) + Sum(scaling.offset)
            case Variable(name):
                word = Word(Variable(self.names[name]), self.known[self.names[name]])
                return Sum.of(word, self.storage[name].scaling.scale)
        operands = [self.sum(operand) for operand in value.operands]
        if value.opcode is Opcode.DIVIDE:
            inverse = self.reciprocal(operands[1], self.survey.divisor_sizes[id(value)])
            return self.product(operands[0], inverse)
        return self.operation(value.opcode, *operands)


def _threshold(relation: Operator, exact: Fraction, unit: Fraction) -> float | None:
    """Exact for counts of a coarse unit, and None if `==` or `!=` falls between two of those.

    In a fine binary unit it is rounded, as readings are.
    """
    is_binary = unit <= Scaling().scale and unit.numerator == unit.denominator.bit_count() == 1
    if is_binary or exact.denominator == 1:
        count = round(exact)
    elif relation in (Operator.EQUAL, Operator.NOT_EQUAL):
        return None
    else:
        count = math.floor(exact) if relation.value in ("<=", ">") else math.ceil(exact)
    return limited(count, (-LARGEST, LARGEST))
