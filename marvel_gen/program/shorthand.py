"""`pid` and `blend`, rewritten in the plain language."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from itertools import islice

from marvel_gen.errors import InputError, located
from marvel_gen.problem.constants import constant_value
from marvel_gen.problem.expressions import (
    Apply,
    Expression,
    Name,
    Number,
    Operator,
    evaluate,
    names_in,
    walk,
)
from marvel_gen.problem.limits import MAX_DELAY, MAX_HISTORY, MAX_TERMS
from marvel_gen.program.names import NamePool
from marvel_gen.program.syntax import Assignment, If, SourceStatement, assigned_names, at_line

ZERO, ONE = Number(Fraction(0)), Number(Fraction(1))


def _apply(operator: Operator, *operands: Expression) -> Expression:
    return Apply(operator, operands)


def _sum(terms: Iterable[Expression]) -> Expression:
    return reduce(partial(_apply, Operator.ADD), terms)


def _entries(listed: Expression) -> tuple[Expression, ...]:
    assert isinstance(listed, Apply)
    return listed.operands


def once(flag: str, statements: Sequence[SourceStatement], line: int) -> If:
    """Runs the statements in the first step only. `flag` is memory that starts at 0."""
    waiting = _apply(Operator.EQUAL, Name(flag), ZERO)
    return If(waiting, (*statements, Assignment(flag, ONE, line)), (), line, always_hard=True)


class Expander:
    """Expands a program; `memory` collects the variables that this adds, which all start at 0."""

    def __init__(self, constants: Mapping[str, Fraction], pool: NamePool) -> None:
        self.constants, self.pool = constants, pool
        self.memory: list[str] = []
        self.before: list[SourceStatement] = []
        self.assigned_inside: set[str] = set()
        self.primitives: set[Expression] = set()
        self.line = self.blended_terms = 0

    def program(self, statements: Sequence[SourceStatement]) -> list[SourceStatement]:
        expanded: list[SourceStatement] = []
        for statement in statements:
            # A history advances every step, so it is kept outside the `if` that uses it.
            self.before = expanded
            is_branch = isinstance(statement, If)
            self.assigned_inside = set(assigned_names([statement])) if is_branch else set()
            expanded.append(self.statement(statement))
        return expanded

    def statement(self, statement: SourceStatement) -> SourceStatement:
        self.line = statement.line
        with located(key=at_line(statement.line)):
            if isinstance(statement, Assignment):
                return replace(statement, value=self.expression(statement.value))
            condition = self.expression(statement.condition)
        then = tuple(map(self.statement, statement.then))
        otherwise = tuple(map(self.statement, statement.otherwise))
        return replace(statement, condition=condition, then=then, otherwise=otherwise)

    def expression(self, expression: Expression) -> Expression:
        names: dict[str, Expression] = {name: Name(name) for name in names_in(expression)}
        return evaluate(expression, names, lambda number: number, self.apply)

    def apply(self, operator: Operator, *operands: Expression) -> Expression:
        if operator is Operator.PID:
            window = self.window(operands[-1])
            channels = zip(*map(_entries, operands[:-1]), strict=True)
            return _sum(self.pid_channel(window, *channel) for channel in channels)
        if operator is Operator.BLEND:
            return self.blend(_entries(operands[0]), _entries(operands[1]), operands[2])
        return Apply(operator, operands)

    def window(self, written: Expression) -> int:
        fixed = names_in(written) <= self.constants.keys()
        length = constant_value(written, self.constants) if fixed else Fraction(0)
        if length.denominator != 1 or not 1 <= length <= MAX_DELAY:
            raise InputError(f"the window of `pid` must be a whole number from 1 to {MAX_DELAY}")
        return length.numerator

    def pid_channel(
        self,
        window: int,
        signal: Expression,
        target: Expression,
        kp: Expression,
        ki: Expression,
        kd: Expression,
    ) -> Expression:
        """Equation 4 of Wang and Zhu (2022), with an empty history at the start."""
        if early := (names_in(signal) | names_in(target)) & self.assigned_inside:
            cause = f"`pid` needs `{min(early)}` in every step, but it is assigned under this `if`"
            raise InputError(cause, "Assign it before the `if`.")
        stem = next((node.name for node in walk(signal) if isinstance(node, Name)), "pid")
        error = self.assign(f"{stem}_error", _apply(Operator.SUBTRACT, target, signal))
        history = [self.remember(f"{stem}_error{age + 1}") for age in range(window)]
        total = self.assign(f"{stem}_integral", _sum(history))
        last = self.remember(f"{stem}_last")
        started = self.remember(f"{stem}_started")
        self.before.append(
            once(started.name, [Assignment(last.name, signal, self.line)], self.line)
        )
        fall = self.assign(f"{stem}_fall", _apply(Operator.SUBTRACT, last, signal))
        shifts = zip([last, *history], [signal, error, *history], strict=False)
        self.before += [Assignment(to.name, old, self.line) for to, old in reversed(list(shifts))]
        terms = zip((kp, ki, kd), (error, total, fall), strict=True)
        return _sum(_apply(Operator.MULTIPLY, gain, term) for gain, term in terms)

    def blend(
        self, primitives: Sequence[Expression], weights: Sequence[Expression], heat: Expression
    ) -> Expression:
        if names_in(heat) <= self.constants.keys() and constant_value(heat, self.constants) <= 0:
            raise InputError("the temperature of `blend` must be above 0", "The default is 1.")

        self.primitives.update(primitives)

        def share(own: Expression) -> Expression:
            """1/sum(exp(other - own)), capped so that it cannot overflow."""
            gaps = (
                _apply(Operator.DIVIDE, _apply(Operator.SUBTRACT, other, own), heat)
                for other in weights
            )
            capped = (_apply(Operator.MIN, gap, Number(Fraction(600))) for gap in gaps)
            return _apply(Operator.DIVIDE, ONE, _sum(_apply(Operator.EXP, gap) for gap in capped))

        pairs = zip(weights, primitives, strict=True)
        total = _sum(_apply(Operator.MULTIPLY, share(weight), law) for weight, law in pairs)
        self.blended_terms += sum(1 for _ in islice(walk(total), MAX_TERMS + 1))
        if self.blended_terms > MAX_TERMS:
            cause = f"`blend` expands to more than {MAX_TERMS:,} terms"
            raise InputError(cause, "Name the weights in [controller.constants], or use fewer.")
        return total

    def assign(self, wish: str, value: Expression) -> Name:
        self.before.append(Assignment(name := self.pool.fresh(wish), value, self.line))
        return Name(name)

    def remember(self, wish: str) -> Name:
        if len(self.memory) == MAX_HISTORY:
            cause = f"`pid` needs more than {MAX_HISTORY} memory variables"
            raise InputError(cause, "Use shorter windows.")
        self.memory.append(name := self.pool.fresh(wish))
        return Name(name)
