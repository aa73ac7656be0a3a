"""Text to expression trees, through `ast` and an allow-list. Nothing is ever evaluated."""

import ast
import re
import warnings
from collections.abc import Callable, Sequence
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from itertools import pairwise

from marvel_gen.errors import InputError, suggestion
from marvel_gen.problem.constants import constant_value
from marvel_gen.problem.expressions import (
    Apply,
    Expression,
    Name,
    Number,
    Operator,
    names_in,
    since,
)
from marvel_gen.problem.limits import LARGEST_NUMBER, MAX_DIGITS, MAX_NESTING, MAX_TERMS

ARITHMETIC: dict[type[ast.AST], Operator] = {
    ast.Add: Operator.ADD,
    ast.Sub: Operator.SUBTRACT,
    ast.Mult: Operator.MULTIPLY,
    ast.Div: Operator.DIVIDE,
    ast.Pow: Operator.POWER,
}
_COMPARISONS: dict[type[ast.AST], Operator] = {
    ast.Lt: Operator.LESS,
    ast.LtE: Operator.LESS_EQUAL,
    ast.Gt: Operator.GREATER,
    ast.GtE: Operator.GREATER_EQUAL,
    ast.Eq: Operator.EQUAL,
    ast.NotEq: Operator.NOT_EQUAL,
}
_ARITIES = dict.fromkeys(("sin", "cos", "tan", "atan", "tanh", "exp", "log", "sqrt", "abs"), 1)
_ARITIES |= {"min": 2, "max": 2, "clip": 3}
# `^` must become `**` before parsing: in Python's grammar it binds looser than `+`.
# The others are what a formula pasted from a document holds.
_SPELLINGS = str.maketrans(
    {
        "^": "**",
        "\N{MINUS SIGN}": "-",
        "\N{EN DASH}": "-",
        "\N{MULTIPLICATION SIGN}": "*",
        "\N{MIDDLE DOT}": "*",
        "\N{LESS-THAN OR EQUAL TO}": "<=",
        "\N{GREATER-THAN OR EQUAL TO}": ">=",
        "\N{NO-BREAK SPACE}": " ",
    }
)
_TOO_DEEP = "Split it into named parts."


def in_python_spelling(text: str) -> str:
    return text.translate(_SPELLINGS)


def exact(number: Decimal | int) -> Fraction:
    # Long numbers take quadratic time to convert, so they are measured first.
    digits = number.bit_length() // 4 if isinstance(number, int) else len(number.as_tuple().digits)
    if digits > MAX_DIGITS:
        raise InputError(f"a number has more than {MAX_DIGITS} digits", "Round it.")
    decimal = Decimal(number)
    if not decimal.is_finite():
        raise InputError(f"{decimal} is not a finite number")
    if decimal and not 1 / LARGEST_NUMBER <= decimal.copy_abs() <= LARGEST_NUMBER:
        limits = f"{1 / LARGEST_NUMBER:g} to {LARGEST_NUMBER:g}"
        raise InputError(f"{decimal:.3g} is outside {limits}", "Rescale the units.")
    return Fraction(decimal) if decimal else Fraction(0)


def parse_python(source: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source).body
    except SyntaxError as error:
        near = (error.text or source).strip()[:80]
        fix = "Write it as in Python: `2*x`, `a and b`, `a if c else b`."
        raise InputError(f"cannot read `{near}`: {error.msg}", fix) from None
    except (RecursionError, MemoryError):
        raise InputError(f"nested deeper than {MAX_NESTING} levels", _TOO_DEEP) from None
    except ValueError as error:
        raise InputError(str(error)) from None


class ExpressionReader:
    """Reads the nodes of one source text. Numbers and conditions never stand in for each other."""

    most_terms = MAX_TERMS

    def __init__(self, source: str) -> None:
        self.lines = source.encode().splitlines()
        self.terms = 0

    def quote(self, node: ast.expr | ast.stmt) -> str:
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        return self.lines[node.lineno - 1][node.col_offset : end].decode()

    def number(self, node: ast.expr, depth: int = 0) -> Expression:
        depth = self.descend(depth)
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                return Number(self.literal(node, value), (node.lineno, node.col_offset))
            case ast.Name(id=name):
                return Name(name)
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self.number(operand, depth)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return Apply(Operator.NEGATE, (self.number(operand, depth),))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in ARITHMETIC:
                operands = self.number(left, depth), self.number(right, depth)
                result = Apply(ARITHMETIC[type(op)], operands)
                if isinstance(op, ast.Pow) and not names_in(result):
                    constant_value(result, {})  # refuses a power that has no finite value
                return result
            case ast.IfExp(test=test, body=then, orelse=otherwise):
                arms = self.number(then, depth), self.number(otherwise, depth)
                return Apply(Operator.CHOOSE, (self.condition(test, depth), *arms))
            case ast.Call(func=ast.Name(id=function)):
                return self.call(function, node, depth)
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
                cause = f"`{self.quote(node)[:80]}` is a condition, where a number is needed"
                raise InputError(cause, "Write `1 if condition else 0`.")
        fix = f"Use numbers, names, + - * / **, and {', '.join(_ARITIES)}."
        raise InputError(f"`{self.quote(node)[:80]}` is not part of the language", fix)

    def condition(self, node: ast.expr, depth: int = 0) -> Expression:
        depth = self.descend(depth)
        match node:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Apply(Operator.NOT, (self.condition(operand, depth),))
            case ast.BoolOp(op=op, values=values):
                joiner = Operator.AND if isinstance(op, ast.And) else Operator.OR
                return _paired(joiner, [self.condition(value, depth) for value in values])
            case ast.Compare(ops=ops) if all(type(op) in _COMPARISONS for op in ops):
                # A middle side is read for both its links, so that it counts twice in `terms`.
                links = zip(ops, pairwise((node.left, *node.comparators)), strict=True)
                tests = [
                    Apply(_COMPARISONS[type(op)], (self.number(a, depth), self.number(b, depth)))
                    for op, (a, b) in links
                ]
                return _paired(Operator.AND, tests)
        cause = f"`{self.quote(node)[:80]}` is not a condition"
        raise InputError(cause, "Write comparisons such as `x <= 1`, joined by and, or, not.")

    def call(self, function: str, node: ast.Call, depth: int) -> Expression:
        match function, node.args:
            case "since", [ast.Name(id=parameter)] if not node.keywords:
                return Name(since(parameter))
            case "since", _:
                raise InputError("`since` takes the name of one parameter")
        if function not in _ARITIES:
            raise InputError(f"unknown function `{function}`", suggestion(function, _ARITIES))
        operands = [self.number(argument, depth) for argument in node.args]
        any_count = function in ("min", "max")
        if not node.keywords and any_count and len(operands) >= 2:
            return _paired(Operator(function), operands)
        if node.keywords or len(operands) != _ARITIES[function]:
            count = "2 or more" if any_count else _ARITIES[function]
            raise InputError(f"`{function}` takes {count} unnamed argument(s)")
        return Apply(Operator(function), tuple(operands))

    def literal(self, node: ast.expr, value: float) -> Fraction:
        try:
            return exact(value if isinstance(value, int) else Decimal(self.quote(node)))
        except InvalidOperation:
            raise InputError(f"the exponent of `{self.quote(node)[:80]}` is too large") from None

    def descend(self, depth: int) -> int:
        self.terms += 1
        if depth >= MAX_NESTING:
            raise InputError(f"nested or chained deeper than {MAX_NESTING} levels", _TOO_DEEP)
        if self.terms > self.most_terms:
            raise InputError(f"more than {self.most_terms:,} terms", "Simplify it.")
        return depth + 1


def _paired(joiner: Operator, operands: Sequence[Expression]) -> Expression:
    """A balanced tree, so that a long list does not nest deeply."""
    if len(operands) == 1:
        return operands[0]
    half = (len(operands) + 1) // 2
    return Apply(joiner, (_paired(joiner, operands[:half]), _paired(joiner, operands[half:])))


def _parse(text: str, read: Callable[[ExpressionReader, ast.expr], Expression]) -> Expression:
    # One line, so that a long formula may be broken anywhere.
    source = " ".join(in_python_spelling(re.sub("#.*", "", text)).split())
    match parse_python(source):
        case [ast.Expr(value=node)]:
            return read(ExpressionReader(source), node)
    cause = f"`{source[:80]}` is not one expression" if source else "is empty"
    raise InputError(cause, "Write one expression, or remove the key.")


def parse_number(text: str) -> Expression:
    return _parse(text, ExpressionReader.number)


def parse_condition(text: str) -> Expression:
    return _parse(text, ExpressionReader.condition)
