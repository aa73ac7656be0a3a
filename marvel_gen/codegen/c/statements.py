"""A Kernel's statements, printed as C."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from marvel_gen.codegen.c.literals import literal
from marvel_gen.codegen.c.tables import TreePrinter
from marvel_gen.problem.expressions import Name, Operator
from marvel_gen.program.counts import FIXED
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Comparison,
    Condition,
    Constant,
    Format,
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
from marvel_gen.program.thresholds import MIRRORED

_INDENT = "    "
_HELPERS = {
    Opcode.ABS: "absolute",
    Opcode.MIN: "minimum",
    Opcode.MAX: "maximum",
    Opcode.SIGMOID: "sigmoid",
}
_BINDING = {Opcode.ADD: 1, Opcode.SUBTRACT: 1, Opcode.MULTIPLY: 2, Opcode.DIVIDE: 2}
_LOOSEST, _TIGHTEST = 1, 3


def threshold_test(finite: str, relation: str, limit: str, value: float, zero: str) -> str:
    """A comparison with a constant, made on the bits. -0 and +0 must fall on the same side."""
    if value > 0 or (value == 0 and relation in ("<=", ">")):
        return f"rank({finite}) {relation} rank({limit})"
    return f"rank_neg({finite}) {relation} rank_neg({limit if value else '-' + zero})"


def constant_name(node: Node) -> str | None:
    """The name of the gain or constant that this is, if any. Zero is always spelt out."""
    match node:
        case Constant(value, Name(name)) if value:
            return name
    return None


def variable_names(roots: Sequence[Node]) -> list[str]:
    return [node.name for node in walk(roots) if isinstance(node, Assign | Variable)]


class StatementPrinter:
    def __init__(
        self,
        numbers: Format,
        real: str,
        variables: Mapping[str, str],
        readings: Mapping[str, str],
        trees: Mapping[int, TreePrinter],
    ) -> None:
        self.trees = trees  # by the id of the branch that each stands for
        self.numbers, self.real, self.variables, self.readings = numbers, real, variables, readings

    def body(self, statements: Sequence[Statement], given: set[str], kept: set[str]) -> list[str]:
        """Variables in `given` are declared already; those in `kept` outlive the statements."""
        self._writes = Counter(n.name for n in walk(statements) if isinstance(n, Assign))
        self._kept = kept
        self._mentions = Counter(variable_names(statements))
        return list(self._block(statements, given))

    def _block(self, statements: Sequence[Statement], outer: set[str]) -> Iterator[str]:
        """Declares each variable as late and as far in as it can."""
        declared = set(outer)
        for statement in statements:
            if isinstance(statement, Assign):
                name, declaration = statement.name, ""
                if name not in declared:
                    is_constant = self._writes[name] == 1 and name not in self._kept
                    declaration = f"const {self.real} " if is_constant else f"{self.real} "
                    declared.add(name)
                yield f"{declaration}{self.variables[name]} = {self.value(statement.value)};"
                continue
            for name, mentions in Counter(variable_names([statement])).items():
                escapes = mentions < self._mentions[name] or name in self._kept
                if escapes and name not in declared:
                    declared.add(name)
                    yield f"{self.real} {self.variables[name]};"
            if tree := self.trees.get(id(statement)):
                yield from tree.walk(self.variables, self.readings)
            else:
                yield from self._branch(statement, declared)

    def _branch(self, branch: Branch, declared: set[str], opening: str = "if") -> Iterator[str]:
        if not branch.then:
            branch = Branch(Logic(Operator.NOT, (branch.condition,)), branch.otherwise, ())
        yield f"{opening} ({self.condition(branch.condition)}) {{"
        yield from (_INDENT + line for line in self._block(branch.then, declared))
        match branch.otherwise:
            case (Branch() as only,) if id(only) not in self.trees:
                yield from self._branch(only, declared, "} else if")
                return
            case (_, *_):
                yield "} else {"
                yield from (_INDENT + line for line in self._block(branch.otherwise, declared))
            case () if opening != "if":
                yield from ("} else {", f"{_INDENT}/* Nothing changes. */")
        yield "}"

    def condition(self, condition: Condition) -> str:
        if isinstance(condition, Comparison):
            return self._comparison(condition)
        if condition.operator is Operator.NOT:
            return f"!({self.condition(condition.operands[0])})"
        first, second = condition.operands
        left = self.condition(first)
        if first.operator is not condition.operator:
            left = f"({left})"
        joint = "&&" if condition.operator is Operator.AND else "||"
        return f"{left} {joint} ({self.condition(second)})"

    def _comparison(self, comparison: Comparison) -> str:
        relation, left, right = comparison.operator.value, comparison.left, comparison.right
        if relation not in ("==", "!=") and self.numbers is not FIXED:
            if isinstance(left, Constant) and isinstance(right, Reading):
                relation, left, right = MIRRORED[relation], right, left
            if isinstance(left, Reading) and isinstance(right, Constant):
                reading, limit, zero = self.value(left), self.value(right), self._literal(0.0)
                return threshold_test(reading, relation, limit, right.value, zero)
        return f"{self.value(left, _LOOSEST)} {relation} {self.value(right, _LOOSEST)}"

    def _literal(self, value: float) -> str:
        return literal(value, self.numbers)

    def value(self, value: Value, context: int = 0) -> str:
        """In brackets, if it binds less tightly than its context."""
        match value:
            case Constant():
                name = constant_name(value)
                return self.variables[name] if name else self._literal(value.value)
            case Reading(name):
                return self.readings[name]
            case Variable(name):
                return self.variables[name]
            case Operation(Opcode.NEGATE, (operand,)):
                text = self.value(operand, _TIGHTEST)
                return f"-({text})" if text.startswith("-") else f"-{text}"
            case Operation(Opcode.ENTRY, (index,)):
                return f"({self.real})sigmoid_table[{self.value(index)}]"
            case Operation(Opcode.SHIFT | Opcode.LOW_BITS, operands):
                text = f" {value.opcode.value} ".join(self.value(o, _TIGHTEST) for o in operands)
                return f"({text})" if context else text
        if value.opcode in _HELPERS:
            return f"{_HELPERS[value.opcode]}({', '.join(map(self.value, value.operands))})"
        binding, (left, right) = _BINDING[value.opcode], value.operands
        text = f"{self.value(left, binding)} {value.opcode.value} {self.value(right, binding + 1)}"
        return f"({text})" if binding < context else text
