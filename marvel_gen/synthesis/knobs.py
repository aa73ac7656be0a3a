"""The numbers of a controller that a search may change, and the constants that follow from them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from marvel_gen.dynamics.loop import Loop
from marvel_gen.dynamics.tape import Floats
from marvel_gen.problem.constants import MEANINGS
from marvel_gen.problem.expressions import Apply, Expression, Name, Number, Operator, evaluate, walk
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Constant, Kernel
from marvel_gen.program.kernel import walk as walk_kernel
from marvel_gen.program.lowering import controller_of, named_constants
from marvel_gen.program.syntax import Assignment, SourceStatement, parse_program

Key = str | tuple[int, int]  # a name, or a literal's position in the program
ON_ARRAYS: Mapping[Operator, Callable[..., Any]] = {
    operator: getattr(np, operator.value, meaning) for operator, meaning in MEANINGS.items()
} | {
    Operator.MIN: np.minimum,
    Operator.MAX: np.maximum,
    Operator.AND: np.minimum,
    Operator.OR: np.maximum,
    Operator.NOT: np.logical_not,
    Operator.POWER: np.power,
    Operator.CHOOSE: np.where,
}
_ORDERINGS = Operator.LESS, Operator.LESS_EQUAL, Operator.GREATER, Operator.GREATER_EQUAL


class Knob(NamedTuple):
    key: Key
    value: float
    low: float = -math.inf
    high: float = math.inf


def find_knobs(problem: Problem, kernel: Kernel) -> list[Knob]:
    """The gains or, if there are none, the literals: those that are used and may move."""
    controller = controller_of(problem)
    sources = [c.source for c in walk_kernel(kernel.body) if isinstance(c, Constant) and c.source]
    used = {key: leaf for source in sources for key, leaf in _leaves(source)}
    free = used.keys() - _pinned(problem)
    if controller.gains:
        knobs = [
            Knob(name, float(gain.value), *map(float, gain.range or ()))
            for name, gain in controller.gains.items()
            if name in free
        ]
        return [knob for knob in knobs if knob.low < knob.high]
    literals = [(key, leaf) for key, leaf in used.items() if isinstance(leaf, Number)]
    return sorted(Knob(key, float(leaf.value)) for key, leaf in literals if key in free)


def _leaves(*expressions: Expression) -> Iterator[tuple[Key, Expression]]:
    for node in (node for expression in expressions for node in walk(expression)):
        if isinstance(node, Name):
            yield node.name, node
        elif isinstance(node, Number) and node.position:
            yield node.position, node


def _parts(statements: Sequence[SourceStatement]) -> Iterator[tuple[str, Expression]]:
    """Every assignment's name and value, and every guard with an empty name."""
    for statement in statements:
        if isinstance(statement, Assignment):
            yield statement.name, statement.value
        else:
            yield "", statement.condition
            yield from _parts(statement.then + statement.otherwise)


def _pinned(problem: Problem) -> set[Key]:
    """What is structure, not tuning: limits, powers, modes, and discrete commands."""
    parts = list(_parts(parse_program(controller_of(problem).program)))
    pinned: set[Key] = set()
    discrete: set[Key] = {name for name, actuator in problem.actuators.items() if actuator.values}
    for node in (node for _, part in parts for node in walk(part) if isinstance(node, Apply)):
        pinned.update(key for key, _ in _leaves(*_structural(node)))
        if node.operator in (Operator.EQUAL, Operator.NOT_EQUAL):
            discrete.update(key for key, _ in _leaves(node))
    # What a discrete variable is made of is discrete too.
    while True:
        feeding = {key for name, part in parts if name in discrete for key in _outcomes(part)}
        if feeding <= discrete:
            return pinned | discrete
        discrete |= feeding


def _is_literal(expression: Expression) -> bool:
    match expression:
        case Number() | Apply(Operator.NEGATE, (Number(),)):
            return True
    return False


def _has_offset(expression: Expression) -> bool:
    match expression:
        case Apply(Operator.ADD | Operator.SUBTRACT, terms):
            return any(_is_literal(term) or _has_offset(term) for term in terms)
    return False


def _structural(node: Apply) -> Sequence[Expression]:
    """Operands that stay as they are. A named gain is the user's to free, so it never does."""
    literals = list(filter(_is_literal, node.operands))
    if node.operator in (Operator.CLIP, Operator.MIN, Operator.MAX, Operator.POWER):
        return literals
    if node.operator in _ORDERINGS and any(map(_has_offset, node.operands)):
        return [side for side in literals if isinstance(side, Number) and not side.value]
    return node.operands[-1:] if node.operator is Operator.PID else ()


def _outcomes(expression: Expression) -> Iterator[Key]:
    """The leaves that a value is made of, rather than chosen by."""
    if isinstance(expression, Apply):
        is_choice = expression.operator is Operator.CHOOSE
        for operand in expression.operands[1:] if is_choice else expression.operands:
            yield from _outcomes(operand)
    else:
        yield from (key for key, _ in _leaves(expression))


class Slots:
    """The places in a loop's table of constants that depend on the knobs."""

    def __init__(self, loop: Loop, knobs: Sequence[Knob]) -> None:
        self.keys, self.bits = [knob.key for knob in knobs], loop.kernel.format.bits
        named = named_constants(loop.problem)
        self.names = {"pi": math.pi} | {name: float(value) for name, value in named.items()}
        keys = set(self.keys)
        self.sources = {
            slot: constant.source
            for slot, constant in loop.kernel_slots
            if constant.source and any(key in keys for key, _ in _leaves(constant.source))
        }
        self.places = list(self.sources)

    def tables(self, table: Floats, candidates: Floats) -> Floats:
        """A copy of the table for each candidate. A slot is a number, or the ends of a range."""
        tables = np.repeat(table[None], len(candidates), axis=0)
        tables.T[..., self.places, :] = self.constants(candidates).T
        return tables

    def constants(self, candidates: Floats) -> Floats:
        """[candidate, place], rounded to the number format."""
        columns: dict[Any, Any] = self.names | dict(zip(self.keys, candidates.T, strict=True))
        values = np.empty((len(candidates), len(self.places)))
        with np.errstate(all="ignore"):
            for place, source in enumerate(self.sources.values()):
                values[:, place] = evaluate(
                    source,
                    columns,
                    lambda number: columns.get(number.position, np.float64(number.value)),
                    lambda operator, *operands: ON_ARRAYS[operator](*operands),
                )
        fractions, exponents = np.frexp(values)
        return np.asarray(np.ldexp(np.rint(np.ldexp(fractions, self.bits)), exponents - self.bits))
