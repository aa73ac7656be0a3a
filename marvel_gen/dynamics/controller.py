"""A Kernel's body recorded on a tape, with every rounding in its place."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from fractions import Fraction

from marvel_gen.dynamics import conditions
from marvel_gen.dynamics.tape import ONE, Op, Recorder, Test
from marvel_gen.dynamics.terms import Term
from marvel_gen.program import sigmoid
from marvel_gen.program.counts import FIXED, Scaling
from marvel_gen.program.formats import Rounding
from marvel_gen.program.kernel import (
    Assign,
    Comparison,
    Condition,
    Constant,
    Input,
    Kernel,
    Opcode,
    Operation,
    Reading,
    Statement,
    Value,
    Variable,
    walk,
)


def as_read(kernel: Kernel, given: Input, value: Term, grid: Fraction | None) -> int:
    """A real value as the code is given it. If `grid` is set, it is a multiple of that."""
    if (scaling := given.scaling) is None:
        return record_rounding(value.tape, value.stored(), kernel.rounding(Reading(given.name)))
    scaled = Term(value.tape, value.scaled(1 / scaling.scale).stored())
    count = scaled - value.constant(scaling.offset / scaling.scale)
    is_whole = grid and grid % scaling.scale == 0 == scaling.offset % scaling.scale
    return (count if is_whole else count.apply(Op.NEAREST)).stored()


def as_real(number: Term, scaling: Scaling | None) -> Term:
    """What a command or a memory stands for."""
    return number.scaled(scaling.scale) + number.constant(scaling.offset) if scaling else number


def _rounded_down(count: Term, divisor: int) -> Term:
    """The quotient of whole numbers. Centred thus, no quotient is a tie."""
    centred = count - count.constant(Fraction(divisor - 1, 2))
    return centred.scaled(Fraction(1, divisor)).apply(Op.NEAREST)


def record_rounding(tape: Recorder, register: int, rounding: Rounding | None) -> int:
    if rounding is None:
        return register
    return tape.emit(Op.ROUND, register, c=tape.constants.exact(*map(Fraction, astuple(rounding))))


class KernelRecorder:
    """For points the tape gives the Kernel's very bits. For sets it gives bounds on them.

    `slots` says where each constant that has a source went, so that a search can change it in the
    table of constants without recording anything again.
    """

    def __init__(
        self, tape: Recorder, kernel: Kernel, readings: Mapping[str, int], for_points: bool
    ) -> None:
        self.tape, self.kernel, self.readings, self.for_points = tape, kernel, readings, for_points
        self.slots: list[tuple[int, Constant]] = []

    def run(self, statements: Sequence[Statement], variables: Mapping[str, int]) -> dict[str, int]:
        """The register of each variable after the statements."""
        after = dict(variables)
        for statement in statements:
            if isinstance(statement, Assign):
                after[statement.name] = self.value(statement.value, after)
            else:
                after |= self.branch(
                    statement.condition, statement.then, statement.otherwise, after
                )
        return after

    def branch(
        self,
        condition: Condition,
        then: Sequence[Statement],
        otherwise: Sequence[Statement],
        variables: Mapping[str, int],
    ) -> dict[str, int]:
        assigned = {node.name for node in walk([*then, *otherwise]) if isinstance(node, Assign)}
        return self.tape.branch(
            self.test(condition, variables),
            lambda: self.run(then, variables),
            lambda: self.run(otherwise, variables),
            sorted(assigned),
        )

    def test(self, condition: Condition, variables: Mapping[str, int]) -> Test:
        if not isinstance(condition, Comparison):
            parts = [self.test(operand, variables) for operand in condition.operands]
            return conditions.logic(self.tape, condition.operator, *parts)
        left, right = condition.left, condition.right
        return conditions.comparison(
            self.tape,
            condition.operator,
            lambda: (self.value(left, variables), self.value(right, variables)),
        )

    def value(self, value: Value, variables: Mapping[str, int]) -> int:
        if isinstance(value, Constant):
            return self.tape.emit(Op.SCALE, ONE, c=self.slot(value))
        if isinstance(value, Reading):
            return self.readings[value.name]
        if isinstance(value, Variable):
            return variables[value.name]
        exact = self.operation(value, variables)
        return record_rounding(self.tape, exact, self.kernel.rounding(value))

    def slot(self, constant: Constant) -> int:
        exact = Fraction(constant.value)
        if constant.source is None:
            return self.tape.constants.exact(exact)
        self.slots.append((slot := self.tape.constants.add(exact, exact), constant))
        return slot

    def operation(self, operation: Operation, variables: Mapping[str, int]) -> int:
        match operation.opcode, operation.operands:
            case Opcode.MULTIPLY, (Constant() as gain, other) | (other, Constant() as gain):
                return self.tape.emit(Op.SCALE, self.value(other, variables), c=self.slot(gain))
            case Opcode.SHIFT, (count, Constant(places)):
                whole = Term(self.tape, self.value(count, variables))
                return _rounded_down(whole, 2 ** int(places)).stored()
            case Opcode.LOW_BITS, (count, Constant(mask)):
                whole, divisor = Term(self.tape, self.value(count, variables)), int(mask) + 1
                return (whole - _rounded_down(whole, divisor).scaled(divisor)).stored()
        first, *rest = [Term(self.tape, self.value(o, variables)) for o in operation.operands]
        match operation.opcode:
            case Opcode.ADD:
                result = first + rest[0]
            case Opcode.SUBTRACT:
                result = first - rest[0]
            case Opcode.MULTIPLY:
                result = first * rest[0]
            case Opcode.DIVIDE if self.kernel.format is FIXED:
                half = first.constant(Fraction(1, 2))  # floor(a/b) is nearest (a + 1/2)/b - 1/2
                result = (self.quotient(first + half, rest[0]) - half).apply(Op.NEAREST)
            case Opcode.DIVIDE:
                result = self.quotient(first, rest[0])
            case Opcode.NEGATE:
                result = -first
            case Opcode.ABS:
                result = first.maximum(-first).fresh()
            case Opcode.MIN:
                result = first.minimum(rest[0]).fresh()
            case Opcode.MAX:
                result = first.maximum(rest[0]).fresh()
            case Opcode.SIGMOID:
                return self.sigmoid(first)
            case Opcode.ENTRY:
                return self.entry(first, range(len(sigmoid.TABLE)))
        return result.stored()

    def quotient(self, dividend: Term, divisor: Term) -> Term:
        if self.for_points:
            return Term(self.tape, self.tape.emit(Op.DIVIDE, dividend.stored(), divisor.stored()))
        return dividend * divisor.apply(Op.RECIPROCAL)

    def entry(self, index: Term, places: range) -> int:
        """By bisection. Only points come here: sets bound the whole sigmoid instead."""
        if len(places) == 1:
            return index.constant(sigmoid.TABLE[places[0]]).stored()
        half = len(places) // 2
        middle = index.constant(places[half]).stored()
        return self.tape.branch(
            lambda label: self.tape.skip_unless_at_most(middle, index.register, label),
            lambda: {"": self.entry(index, places[half:])},
            lambda: {"": self.entry(index, places[:half])},
            [""],
        )[""]

    def sigmoid(self, argument: Term) -> int:
        if self.for_points:
            routine = sigmoid.sigmoid_routine(self.kernel.format)
            return self.run(routine, {sigmoid.ARGUMENT: argument.register})[sigmoid.RESULT]
        half, error = Fraction(1, 2), Fraction(self.kernel.format.sigmoid_error)
        is_fixed = self.kernel.format is FIXED
        counts, whole = (sigmoid.ARGUMENT_COUNTS, sigmoid.WHOLE) if is_fixed else (1, 1)
        swing = argument.scaled(half / counts).apply(Op.TANH).scaled(half * whole).stored()
        middle = self.tape.constants.add((half - error) * whole, (half + error) * whole)
        return self.tape.fresh(self.tape.emit(Op.ADD_SCALED, swing, ONE, middle))
