"""Expression trees, and the one walk that gives them a meaning."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from typing import TypeVar

T = TypeVar("T")


class Operator(Enum):
    """The value is how the operator is written."""

    ADD = "+"
    SUBTRACT = "-"
    MULTIPLY = "*"
    DIVIDE = "/"
    POWER = "**"
    NEGATE = "negate"
    SIN = "sin"
    COS = "cos"
    TAN = "tan"
    ATAN = "atan"
    TANH = "tanh"
    EXP = "exp"
    LOG = "log"
    SQRT = "sqrt"
    ABS = "abs"
    MIN = "min"  # always of two operands, as are MAX, AND and OR
    MAX = "max"
    CLIP = "clip"  # min(max(value, low), high)
    LESS = "<"
    LESS_EQUAL = "<="
    GREATER = ">"
    GREATER_EQUAL = ">="
    EQUAL = "=="
    NOT_EQUAL = "!="
    AND = "and"
    OR = "or"
    NOT = "not"
    CHOOSE = "if"  # condition, then, otherwise
    LIST = "list"  # this and the next two occur only in programs
    PID = "pid"  # signals, targets, kp, ki, kd, window
    BLEND = "blend"  # primitives, weights, temperature


@dataclass(frozen=True)
class Number:
    """An exact real. A literal's `position` is the line (from 1) and column where it starts."""

    value: Fraction
    position: tuple[int, int] | None = None


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Apply:
    operator: Operator
    operands: tuple["Expression", ...]


Expression = Number | Name | Apply


def since(parameter: str) -> str:
    """The name under which expressions see the time since a parameter last jumped."""
    return f"since({parameter})"


def walk(expression: Expression) -> Iterator[Expression]:
    """Every node, parents first."""
    pending = [expression]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Apply):
            pending.extend(reversed(node.operands))


def conjuncts(formula: Expression) -> Iterator[Expression]:
    """The conditions that must all hold for this one to."""
    if isinstance(formula, Apply) and formula.operator is Operator.AND:
        for operand in formula.operands:
            yield from conjuncts(operand)
    else:
        yield formula


def names_in(expression: Expression) -> set[str]:
    return {node.name for node in walk(expression) if isinstance(node, Name)}


def evaluate(
    expression: Expression,
    names: Mapping[str, T],
    number: Callable[[Number], T],
    apply: Callable[..., T],
) -> T:
    """The expression's value in any domain. `apply` gets an operator, then its operands' values."""
    if isinstance(expression, Number):
        return number(expression)
    if isinstance(expression, Name):
        return names[expression.name]
    operands = [evaluate(operand, names, number, apply) for operand in expression.operands]
    return apply(expression.operator, *operands)
