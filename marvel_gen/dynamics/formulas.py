"""Expressions of the plant, the sensors and the spec, recorded on a tape."""

from collections.abc import Callable, Mapping
from fractions import Fraction

from marvel_gen.dynamics import conditions
from marvel_gen.dynamics.tape import ONE, Op, Recorder, Test
from marvel_gen.dynamics.terms import Term
from marvel_gen.problem.expressions import Apply, Expression, Name, Number, Operator, names_in

_PI = Fraction("3.14159265358979323846"), Fraction("3.14159265358979323847")
_LOGIC = Operator.AND, Operator.OR, Operator.NOT
_MAX_WHOLE_EXPONENT = 1 << 20
_OPPOSITES = {
    Operator.LESS: Operator.GREATER_EQUAL,
    Operator.GREATER: Operator.LESS_EQUAL,
    Operator.EQUAL: Operator.NOT_EQUAL,
    Operator.AND: Operator.OR,
}
_OPPOSITES |= {opposite: operator for operator, opposite in _OPPOSITES.items()}


class Formulas:
    """Records formulas over the names that `look_up` gives.

    With `branching`, `a if c else b` runs only one arm, and a set that straddles c is cut in two.
    Without it the tape is straight, and such a set gets the hull of both arms.
    """

    def __init__(
        self,
        tape: Recorder,
        lets: Mapping[str, Expression],
        look_up: Callable[[str], Term],
        branching: bool,
    ) -> None:
        self.tape, self.lets, self.look_up, self.branching = tape, lets, look_up, branching
        self.names: dict[str, Term] = {}

    def prepare(self, *formulas: Expression) -> None:
        """Record the names that these formulas use. It must be done outside any branch."""
        wanted = set().union(*map(names_in, formulas))
        for name, definition in reversed(list(self.lets.items())):
            if name in wanted:
                wanted |= names_in(definition)
        for name in sorted(wanted - self.lets.keys() - self.names.keys()):
            self.names[name] = self._pi() if name == "pi" else self.look_up(name)
        for name, definition in self.lets.items():
            if name in wanted and name not in self.names:
                self.names[name] = self.value(definition)

    def value(self, formula: Expression) -> Term:
        if isinstance(formula, Number):
            return Term(self.tape, ONE, formula.value)
        if isinstance(formula, Name):
            return self.names[formula.name]
        if formula.operator is Operator.CHOOSE:
            return self._choice(*formula.operands)
        return self._apply(formula.operator, *map(self.value, formula.operands))

    def margin(self, condition: Expression, negated: bool = False) -> int:
        assert isinstance(condition, Apply)
        if condition.operator is Operator.NOT:
            return self.margin(condition.operands[0], not negated)
        operator = _OPPOSITES[condition.operator] if negated else condition.operator
        if operator in _LOGIC:
            parts = [self.margin(operand, negated) for operand in condition.operands]
            return self.tape.emit(Op.BOTH if operator is Operator.AND else Op.EITHER, *parts)
        left, right = self._sides(condition)
        strict = operator in (Operator.LESS, Operator.GREATER, Operator.NOT_EQUAL)
        below = self.tape.emit(Op.MARGIN, left, right, strict)
        above = self.tape.emit(Op.MARGIN, right, left, strict)
        if operator in (Operator.EQUAL, Operator.NOT_EQUAL):
            return self.tape.emit(Op.EITHER if strict else Op.BOTH, below, above)
        return below if operator in (Operator.LESS, Operator.LESS_EQUAL) else above

    def test(self, condition: Expression) -> Test:
        assert isinstance(condition, Apply)
        if condition.operator in _LOGIC:
            parts = map(self.test, condition.operands)
            return conditions.logic(self.tape, condition.operator, *parts)
        return conditions.comparison(self.tape, condition.operator, lambda: self._sides(condition))

    def _sides(self, comparison: Apply) -> tuple[int, int]:
        left, right = map(self.value, comparison.operands)
        return left.stored(), right.stored()

    def _choice(self, condition: Expression, then: Expression, otherwise: Expression) -> Term:
        if not self.branching:
            arms = self.value(then).stored(), self.value(otherwise).stored()
            return Term(self.tape, self.tape.emit(Op.PICK, *arms, self.margin(condition)))
        merged = self.tape.branch(
            self.test(condition),
            lambda: {"value": self.value(then).stored()},
            lambda: {"value": self.value(otherwise).stored()},
            ["value"],
        )
        return Term(self.tape, merged["value"])

    def _apply(self, operator: Operator, first: Term, *rest: Term) -> Term:
        match operator:
            case Operator.ADD:
                return first + rest[0]
            case Operator.SUBTRACT:
                return first - rest[0]
            case Operator.MULTIPLY:
                return first * rest[0]
            case Operator.DIVIDE:
                return first * rest[0].apply(Op.RECIPROCAL)
            case Operator.NEGATE:
                return -first
            case Operator.POWER:
                return _power(first, rest[0])
            case Operator.ABS:
                return self._relaxed(first.maximum(-first))
            case Operator.MAX:
                return self._relaxed(first.maximum(rest[0]))
            case Operator.MIN:
                return self._relaxed(first.minimum(rest[0]))
            case Operator.CLIP:
                return self._relaxed(first.maximum(rest[0]).minimum(rest[1]))
        return first.apply(Op[operator.name])

    def _relaxed(self, kinked: Term) -> Term:
        return kinked.fresh() if self.branching else kinked

    def _pi(self) -> Term:
        return Term(self.tape, self.tape.emit(Op.SCALE, ONE, c=self.tape.constants.add(*_PI)))


def _power(base: Term, exponent: Term) -> Term:
    if exponent.is_constant and abs(exponent.factor) <= _MAX_WHOLE_EXPONENT:
        if exponent.factor.denominator == 1:
            return base.power(exponent.factor.numerator)
        if exponent.factor.denominator == 2:
            return base.apply(Op.SQRT).power(exponent.factor.numerator)
    return (exponent * base.apply(Op.LOG)).apply(Op.EXP)
