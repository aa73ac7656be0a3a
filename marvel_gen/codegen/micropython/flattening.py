"""`min`, `max` and `abs` as statements. In viper a call would box its integers."""

from collections.abc import Sequence

from marvel_gen.problem.expressions import Operator
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Comparison,
    Condition,
    Constant,
    Logic,
    Opcode,
    Operation,
    Statement,
    Value,
    Variable,
    walk,
)
from marvel_gen.program.names import NamePool

_BEATS = {Opcode.MIN: Operator.LESS, Opcode.MAX: Operator.GREATER}


def flattened(statements: Sequence[Statement], reserved: Sequence[str]) -> list[Statement]:
    taken = {node.name for node in walk(statements) if isinstance(node, Assign | Variable)}
    return _Block(NamePool([*taken, *reserved]), statements).out


class _Block:
    def __init__(self, pool: NamePool, statements: Sequence[Statement]) -> None:
        self._pool, self.out = pool, list[Statement]()
        for statement in statements:
            if isinstance(statement, Assign):
                self._assign(Variable(statement.name), statement.value)
            else:
                condition = self._condition(statement.condition)
                then, otherwise = (
                    _Block(pool, arm) for arm in (statement.then, statement.otherwise)
                )
                self.out.append(Branch(condition, tuple(then.out), tuple(otherwise.out)))

    def _assign(self, target: Variable, value: Value) -> None:
        match value:
            case Operation(Opcode.MIN | Opcode.MAX, (first, other)):
                if isinstance(other, Operation) or other == target:
                    other = self._named(other)
                test = Comparison(_BEATS[value.opcode], other, target)
            case Operation(Opcode.ABS, (first,)):
                other = Operation(Opcode.NEGATE, (target,))
                test = Comparison(Operator.LESS, target, Constant(0))
            case _:
                if value != target:
                    self.out.append(Assign(target.name, self._value(value)))
                return
        self._assign(target, first)
        self.out.append(Branch(test, (Assign(target.name, other),), ()))

    def _named(self, value: Value) -> Variable:
        self._assign(variable := Variable(self._pool.fresh("part")), value)
        return variable

    def _value(self, value: Value) -> Value:
        if not isinstance(value, Operation):
            return value
        if value.opcode in (*_BEATS, Opcode.ABS):
            return self._named(value)
        return Operation(value.opcode, tuple(map(self._value, value.operands)))

    def _condition(self, condition: Condition) -> Condition:
        if isinstance(condition, Logic):
            return Logic(condition.operator, tuple(map(self._condition, condition.operands)))
        left, right = self._value(condition.left), self._value(condition.right)
        return Comparison(condition.operator, left, right)
