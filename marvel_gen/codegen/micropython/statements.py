"""A Kernel's statements, printed as Python."""

from collections.abc import Callable, Iterator, Sequence

from marvel_gen.problem.expressions import Operator
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Comparison,
    Condition,
    Constant,
    Logic,
    Node,
    Opcode,
    Operation,
    Reading,
    Statement,
    Value,
    Variable,
    walk,
)

INDENT = "    "
# Python's own `abs` differs from the Kernel's at -0, and its `/` raises at 0.
FUNCTIONS = {
    Opcode.ABS: "absolute",
    Opcode.MIN: "min",
    Opcode.MAX: "max",
    Opcode.DIVIDE: "divide",
    Opcode.SIGMOID: "sigmoid",
}
_BINDING = {Opcode.ADD: 1, Opcode.SUBTRACT: 1, Opcode.MULTIPLY: 2, Opcode.DIVIDE: 2}
_TIGHTEST = 3


def _is_infix(operation: Operation) -> bool:
    if operation.opcode is Opcode.DIVIDE:
        divisor = operation.operands[1]
        return isinstance(divisor, Constant) and divisor.value != 0
    return operation.opcode in _BINDING


def bytecode_size(statements: Sequence[Statement]) -> int:
    """At most this many bytes. Past 128 locals, naming one takes a byte more."""
    nodes = list(walk(statements))
    named = {node.name for node in nodes if isinstance(node, Assign | Reading | Variable)}

    def size(node: Node) -> int:
        if isinstance(node, Operation):
            return 1 if _is_infix(node) or node.opcode is Opcode.NEGATE else 5
        if isinstance(node, Comparison):
            return 8 if node.operator.value in ("==", "!=") else 4
        return 3 if isinstance(node, Constant | Branch) or len(named) > 100 else 2

    return sum(map(size, nodes))


class StatementPrinter:
    def __init__(self, spell: Callable[[Constant | Reading | Variable], str]) -> None:
        self._spell = spell

    def block(self, statements: Sequence[Statement]) -> Iterator[str]:
        for statement in statements:
            if isinstance(statement, Assign):
                yield f"{self._spell(Variable(statement.name))} = {self.value(statement.value)}"
            else:
                yield from self._branch(statement, "if")

    def _branch(self, branch: Branch, opening: str) -> Iterator[str]:
        if not branch.then:
            branch = Branch(Logic(Operator.NOT, (branch.condition,)), branch.otherwise, ())
        yield f"{opening} {self._condition(branch.condition)}:"
        yield from (INDENT + line for line in self.block(branch.then))
        match branch.otherwise:
            case (Branch() as only,):
                yield from self._branch(only, "elif")
            case (_, *_):
                yield "else:"
                yield from (INDENT + line for line in self.block(branch.otherwise))

    def _condition(self, condition: Condition) -> str:
        if isinstance(condition, Comparison):
            left, right = self.value(condition.left), self.value(condition.right)
            relation, sides = condition.operator.value, (condition.left, condition.right)
            if relation in ("==", "!=") and not any(isinstance(side, Constant) for side in sides):
                return f"{'not ' * (relation == '!=')}equal({left}, {right})"
            return f"{left} {relation} {right}"
        parts = [
            f"({self._condition(part)})" if isinstance(part, Logic) else self._condition(part)
            for part in condition.operands
        ]
        word = condition.operator.name.lower()
        return f"not {parts[0]}" if len(parts) == 1 else f" {word} ".join(parts)

    def value(self, value: Value, context: int = 0) -> str:
        """In brackets, if it binds less tightly than its context."""
        if not isinstance(value, Operation):
            return self._spell(value)
        if value.opcode is Opcode.NEGATE:
            return f"-{self.value(value.operands[0], _TIGHTEST)}"
        if not _is_infix(value):
            return f"{FUNCTIONS[value.opcode]}({', '.join(map(self.value, value.operands))})"
        binding, (left, right) = _BINDING[value.opcode], value.operands
        text = f"{self.value(left, binding)} {value.opcode.value} {self.value(right, binding + 1)}"
        return f"({text})" if binding < context else text
