"""The controller language: Python assignments under `if`, read into statements."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from marvel_gen.errors import InputError, located, suggestion
from marvel_gen.problem.expressions import Apply, Expression, Name, Number, Operator
from marvel_gen.problem.limits import MAX_LISTED, MAX_NESTING, MAX_PROGRAM_TERMS
from marvel_gen.problem.parsing import (
    ARITHMETIC,
    ExpressionReader,
    in_python_spelling,
    parse_python,
)

# The list parameters of each shorthand, then its one optional number and that number's default.
_SHORTHANDS = {
    "pid": (("signals", "targets", "kp", "ki", "kd"), "window", 5),
    "blend": (("primitives", "weights"), "temperature", 1),
}


@dataclass(frozen=True)
class Assignment:
    name: str
    value: Expression
    line: int


@dataclass(frozen=True)
class If:
    condition: Expression
    then: tuple["SourceStatement", ...]
    otherwise: tuple["SourceStatement", ...]
    line: int
    always_hard: bool = False  # bookkeeping that lowering added, which is never blended


SourceStatement = Assignment | If


def program_source(program: str) -> str:
    """The text that is parsed, and that the positions of literals refer to."""
    text = in_python_spelling(program)
    # Unlike `textwrap.dedent`, this lets a comment stand left of the code.
    indents = re.findall(r"^[ \t]*(?=[^\s#])", text, re.MULTILINE)
    margin = min(indents, key=len, default="")
    return "\n".join(line.removeprefix(margin) for line in text.split("\n"))


def parse_program(program: str) -> tuple[SourceStatement, ...]:
    source = program_source(program)
    with located(key="controller.program"):
        return _ProgramReader(source).block(parse_python(source), 0)


def at_line(line: int) -> str:
    return f"controller.program, line {line}"


def assigned_names(statements: Sequence[SourceStatement]) -> Iterator[str]:
    for statement in statements:
        if isinstance(statement, Assignment):
            yield statement.name
        else:
            yield from assigned_names(statement.then + statement.otherwise)


class _ProgramReader(ExpressionReader):
    most_terms = MAX_PROGRAM_TERMS

    def block(self, nodes: Sequence[ast.stmt], depth: int) -> tuple[SourceStatement, ...]:
        if depth > MAX_NESTING:
            cause = f"`if` and `elif` nest deeper than {MAX_NESTING} levels"
            raise InputError(cause, "Branch on the middle threshold first.")
        statements = []
        for node in nodes:
            if not isinstance(node, ast.Pass):
                with located(key=at_line(node.lineno)):
                    statements.append(self.statement(node, depth))
        return tuple(statements)

    def statement(self, node: ast.stmt, depth: int) -> SourceStatement:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                return Assignment(name, self.number(value), node.lineno)
            case ast.AugAssign(target=ast.Name(id=name), op=op) if type(op) in ARITHMETIC:
                operands = Name(name), self.number(node.value)
                return Assignment(name, Apply(ARITHMETIC[type(op)], operands), node.lineno)
            case ast.If(test=test, body=then, orelse=otherwise):
                condition = self.condition(test)
                arms = self.block(then, depth + 1), self.block(otherwise, depth + 1)
                return If(condition, *arms, node.lineno)
        cause = f"`{self.quote(node)[:80]}` is not part of the language"
        raise InputError(cause, "A program has only `name = value` and `if / elif / else`.")

    def call(self, function: str, node: ast.Call, depth: int) -> Expression:
        if function not in _SHORTHANDS:
            return super().call(function, node, depth)
        listed, optional, default = _SHORTHANDS[function]
        parameters = (*listed, optional)
        usage = f"Write {function}({', '.join(listed)}, {optional}={default})."
        given = dict(zip(parameters, node.args, strict=False))
        for named in node.keywords:
            if named.arg not in parameters:
                fix = suggestion(named.arg or "", parameters)
                raise InputError(f"`{function}` has no argument `{named.arg}`", fix)
            given[named.arg] = named.value
        if len(given) != len(node.args) + len(node.keywords) or not given.keys() >= set(listed):
            raise InputError(f"`{function}` has missing or extra arguments", usage)
        lists = [self.entries(given[name], depth) for name in listed]
        if not lists[0] or any(len(entries) != len(lists[0]) for entries in lists):
            raise InputError(f"the lists of `{function}` must have one length, above 0", usage)
        last = self.number(given[optional], depth) if optional in given else None
        operands = [Apply(Operator.LIST, entries) for entries in lists]
        return Apply(Operator(function), (*operands, last or Number(Fraction(default))))

    def entries(self, node: ast.expr, depth: int) -> tuple[Expression, ...]:
        nodes = node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
        if len(nodes) > MAX_LISTED:
            raise InputError(f"a list has more than {MAX_LISTED} entries", "Use several calls.")
        return tuple(self.number(entry, depth) for entry in nodes)
