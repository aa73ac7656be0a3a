"""A Kernel's statements, printed as Python."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto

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
    Reading,
    Statement,
    Value,
    Variable,
)

_INDENT = "    "
# In floats, Python's own `abs` differs from the Kernel's at -0, and its `/` raises at 0.
FUNCTIONS = {
    Opcode.ABS: "absolute",
    Opcode.MIN: "min",
    Opcode.MAX: "max",
    Opcode.DIVIDE: "divide",
    Opcode.SIGMOID: "sigmoid",
}
_BINDING = {Opcode.ADD: 1, Opcode.SUBTRACT: 1, Opcode.MULTIPLY: 2, Opcode.DIVIDE: 2}
_TIGHTEST = 3
Leaf = Constant | Reading | Variable


class Dialect(Enum):
    FLOATS = auto()
    INTEGERS = auto()
    VIPER = auto()

    def unboxed(self, text: str) -> str:
        """Viper computes on machine words, and gets objects from attributes, items and calls."""
        return f"int({text})" if self is Dialect.VIPER else text


class StatementPrinter:
    def __init__(self, dialect: Dialect, spell: Callable[[Leaf], str]) -> None:
        self._dialect, self._spell = dialect, spell

    def block(self, statements: Sequence[Statement]) -> Iterator[str]:
        for statement in statements:
            if isinstance(statement, Assign):
                yield f"{self._spell(Variable(statement.name))} = {self._value(statement.value)}"
            else:
                yield from self._branch(statement, "if")

    def _branch(self, branch: Branch, opening: str) -> Iterator[str]:
        if not branch.then:
            branch = Branch(Logic(Operator.NOT, (branch.condition,)), branch.otherwise, ())
        yield f"{opening} {self._condition(branch.condition)}:"
        yield from (_INDENT + line for line in self.block(branch.then))
        match branch.otherwise:
            case (Branch() as only,):
                yield from self._branch(only, "elif")
            case (_, *_):
                yield "else:"
                yield from (_INDENT + line for line in self.block(branch.otherwise))

    def _condition(self, condition: Condition) -> str:
        if isinstance(condition, Comparison):
            return self._comparison(condition)
        parts = [
            f"({self._condition(part)})" if isinstance(part, Logic) else self._condition(part)
            for part in condition.operands
        ]
        word = condition.operator.name.lower()
        return f"not {parts[0]}" if len(parts) == 1 else f" {word} ".join(parts)

    def _comparison(self, comparison: Comparison) -> str:
        relation, sides = comparison.operator.value, (comparison.left, comparison.right)
        left, right = map(self._value, sides)
        has_constant = any(isinstance(side, Constant) for side in sides)
        if relation in ("==", "!=") and self._dialect is Dialect.FLOATS and not has_constant:
            call = f"equal({left}, {right})"
            return call if relation == "==" else f"not {call}"
        return f"{left} {relation} {right}"

    def _value(self, value: Value, context: int = 0) -> str:
        """In brackets, if it binds less tightly than its context."""
        if not isinstance(value, Operation):
            return self._spell(value)
        first, last = value.operands[0], value.operands[-1]
        if value.opcode is Opcode.NEGATE:
            return f"-{self._value(first, _TIGHTEST)}"
        if value.opcode is Opcode.ENTRY:
            return self._dialect.unboxed(f"TABLE[{self._value(first)}]")
        if not (symbol := self._symbol(value)):
            arguments = ", ".join(map(self._value, value.operands))
            return self._dialect.unboxed(f"{FUNCTIONS[value.opcode]}({arguments})")
        binding = _BINDING.get(value.opcode, 0)  # few readers know how `>>` and `&` bind
        inner = binding or _TIGHTEST
        text = f"{self._value(first, inner)} {symbol} {self._value(last, inner + 1)}"
        return f"({text})" if binding < context else text

    def _symbol(self, operation: Operation) -> str | None:
        match operation:
            case Operation(Opcode.DIVIDE) if self._dialect is not Dialect.FLOATS:
                return "//"
            case Operation(Opcode.DIVIDE, (_, Constant(divisor))) if divisor:
                return "/"
        return None if operation.opcode in FUNCTIONS else operation.opcode.value
