"""A Kernel in doubles, rewritten in integers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from marvel_gen.errors import located
from marvel_gen.problem.expressions import Operator
from marvel_gen.problem.model import Problem
from marvel_gen.program import sigmoid
from marvel_gen.program.counts import FIXED, LARGEST, Scaling
from marvel_gen.program.dead_branches import without_dead_branches
from marvel_gen.program.discrete import possible_values
from marvel_gen.program.fixed.signals import counted_command, counted_input
from marvel_gen.program.fixed.sums import Sum, common_grid
from marvel_gen.program.fixed.survey import Extent, Samples, Survey, exponent_above
from marvel_gen.program.fixed.variables import LEAST_COUNTS, Storage, decimal, storage_of
from marvel_gen.program.fixed.words import WORD, Word, apply, saturated, whole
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

_BITS = FIXED.bits - 1  # besides the sign
_DIVISOR_HEADROOM = 4


def in_fixed_point(problem: Problem, kernel: Kernel, build: Build, samples: Samples) -> Kernel:
    """The samples only choose scales and saturations: poor ones cost precision, not soundness."""
    with located(file=problem.source):
        live = without_dead_branches(kernel)
        return _Conversion(problem, live, Survey(live, samples)).kernel(build)


class _Conversion:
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
        self.pool = NamePool({*self.storage, *problem.sensors})
        self.names = {name: name for name in self.storage}
        self.known: dict[str, Bounds] = {}  # of each variable at this point, by its new name
        self.out: list[Statement] = []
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

    def named(self, word: Word, wish: str = "term") -> Word:
        if not isinstance(word.value, Operation):
            return word
        self.out.append(Assign(name := self.pool.fresh(wish), word.value))
        return Word(Variable(name), word.bounds)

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
        word, unit = self.fitted(replace(gap, constant=Fraction(0)), _BITS)
        threshold = _threshold(relation, -gap.constant / unit, unit)
        return Comparison(relation, self.as_it_comes.get(word, word.value), Constant(threshold))

    def counts(self, value: Value, scaling: Scaling) -> Word:
        """A clip is made in the unit that is wanted, so that its result is not rounded again."""
        if isinstance(value, Operation) and value.opcode in (Opcode.MIN, Opcode.MAX):
            return apply(value.opcode, *(self.counts(part, scaling) for part in value.operands))
        return self.in_unit(self.sum(value) - Sum(scaling.offset), scaling.scale)

    def in_unit(self, real: Sum, unit: Fraction) -> Word:
        return real.times(1 / unit).rounded(self.named)

    def fitted(self, real: Sum, bits: int) -> tuple[Word, Fraction]:
        word = self.in_unit(real, unit := real.unit(bits))
        return saturated(word, Bounds(1 - 2**bits, 2**bits - 1)), unit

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
        first, second = self.sum(value.operands[0]), Sum()
        if len(value.operands) > 1:
            second = self.sum(value.operands[1])
        match value.opcode:
            case Opcode.ADD:
                return first + second
            case Opcode.SUBTRACT:
                return first - second
            case Opcode.NEGATE:
                return first.times(-1)
            case Opcode.MULTIPLY:
                return self.product(first, second)
            case Opcode.DIVIDE:
                return self.product(first, self.reciprocal(second, value))
            case Opcode.ABS:
                word, unit = self.fitted(first, _BITS - 2)
                return Sum.of(apply(Opcode.ABS, word), unit)
            case Opcode.SIGMOID:
                word = self.in_unit(first, Fraction(1, sigmoid.ARGUMENT_COUNTS))
                return Sum.of(apply(Opcode.SIGMOID, word), Fraction(1, sigmoid.WHOLE))
        return self.extreme(value.opcode, first, second)

    def extreme(self, opcode: Opcode, first: Sum, second: Sum) -> Sum:
        """A constant far beyond the other operand saturates, and does not choose the unit."""
        if not (first.gains or second.gains):
            return Sum((min if opcode is Opcode.MIN else max)(first.constant, second.constant))
        side = 1 if opcode is Opcode.MIN else -1
        sized = [
            a
            for a, b in ((first, second), (second, first))
            if a.gains or side * a.constant < b.size
        ]
        size, unit = max(real.size for real in sized), common_grid(*(r.grid for r in sized))
        if size > unit * 2 ** (_BITS - 2):
            unit = Fraction(2) ** (exponent_above(size) - _BITS + 2)
        return Sum.of(apply(opcode, self.in_unit(first, unit), self.in_unit(second, unit)), unit)

    def product(self, first: Sum, second: Sum) -> Sum:
        """The factor with fewer bits gets up to half of the word, and the other the rest."""
        narrow, wide = sorted(
            (first, second), key=lambda real: (bool(real.gains), real.size / real.grid)
        )
        if not narrow.gains:
            return wide.times(narrow.constant)
        if first == second:
            word, unit = self.fitted(first, _BITS // 2)
            word = self.named(word)
            return Sum.of(apply(Opcode.MULTIPLY, word, word), unit * unit)
        is_short = narrow.size <= narrow.grid * sigmoid.WHOLE
        a, a_unit = self.fitted(narrow, _BITS // 2 + is_short)
        b, b_unit = self.fitted(wide, _BITS - exponent_above(a.bounds.magnitude))
        return Sum.of(apply(Opcode.MULTIPLY, a, b), a_unit * b_unit)

    def reciprocal(self, divisor: Sum, division: Operation) -> Sum:
        """The divisor's size saturates well away from the sampled sizes, and so never is 0."""
        if not divisor.gains:
            return Sum(1 / divisor.constant if divisor.constant else Fraction(0))
        seen = self.survey.divisors[id(division)]
        least, most = Extent().including(np.abs(seen))
        top = exponent_above(most if most > 0 else 1.0) + _DIVISOR_HEADROOM // 2
        bottom = (
            exponent_above(least) - 1 - _DIVISOR_HEADROOM // 2 if 0 < least <= most else -math.inf
        )
        unit = Fraction(2) ** (top - 16)
        sizes = Bounds(2 ** int(max(bottom - top + 16, 4)), 2**16)
        word = self.named(self.in_unit(divisor, unit), "divisor")
        size = saturated(apply(Opcode.ABS, word), sizes)
        inverse = self.named(apply(Opcode.DIVIDE, whole(2**29), size), "inverse")
        if word.bounds.low < 0 and isinstance(inverse.value, Variable):
            negated = apply(Opcode.NEGATE, inverse)
            is_negative = Comparison(Operator.LESS, word.value, Constant(0))
            self.out.append(Branch(is_negative, (Assign(inverse.value.name, negated.value),), ()))
            inverse = Word(inverse.value, Bounds.around(*inverse.bounds, *negated.bounds))
        return Sum.of(inverse, 1 / (2**29 * unit))


def _threshold(relation: Operator, exact: Fraction, unit: Fraction) -> float:
    """Exact for counts of a coarse unit. In a fine binary one it is rounded as readings are."""
    is_binary = unit <= Scaling().scale and unit.numerator == unit.denominator.bit_count() == 1
    if is_binary or relation in (Operator.EQUAL, Operator.NOT_EQUAL):
        count = round(exact)
    else:
        count = math.floor(exact) if relation.value in ("<=", ">") else math.ceil(exact)
    return limited(count, (-LARGEST, LARGEST))
