"""Making the proof of no overflow easy for Z3, which is lost among a few dozen saturations.

Each choice, shift and product is cut out, and an unknown within an interval takes its place. The
intervals are only guesses: that each holds, given those before it, joins what Z3 must prove. Every
question is then about one sum of bounded unknowns.

This is not circular. If some cut leaves its interval, take one with no such cut inside it. Its duty
names only cuts inside it, so Z3 can give those their true values, give the rest any value in their
intervals, none of which is empty, and so refute the duty.
"""

from collections.abc import Iterable, Mapping, Sequence

import z3

from marvel_gen.codegen.integers import Integers
from marvel_gen.codegen.terms import Fault, Term, Truth, all_of, negation, within
from marvel_gen.program.intervals import Bounds, result_bounds
from marvel_gen.program.kernel import Opcode

_LINEAR = {
    z3.Z3_OP_ADD: Opcode.ADD,
    z3.Z3_OP_SUB: Opcode.SUBTRACT,
    z3.Z3_OP_MUL: Opcode.MULTIPLY,
    z3.Z3_OP_UMINUS: Opcode.NEGATE,
}
# For each comparison: whether its smaller side comes first, and the least gap between the sides.
_ORDERS = {
    z3.Z3_OP_LE: (True, 0),
    z3.Z3_OP_LT: (True, 1),
    z3.Z3_OP_GE: (False, 0),
    z3.Z3_OP_GT: (False, 1),
}
_UNPROVED = "the range of a result could not be proved"


class Cuts:
    """`ranges` are those of the unknowns on which the law runs. Elsewhere no cut has a bound."""

    def __init__(self, numbers: Integers, ranges: Mapping[Term, Bounds]) -> None:
        self._tables = numbers.tables
        self._in_range = all_of(*(within(x, *bounds) for x, bounds in ranges.items()))
        self._bounds: dict[int, Bounds | None] = {x.get_id(): b for x, b in ranges.items()}
        self._cuts: list[tuple[Term, Term]] = []
        self._facts: list[Truth] = []
        self._duties: list[Truth] = []

    def applied(self, terms: Iterable[Term], faults: Sequence[Fault]) -> tuple[list[Fault], Truth]:
        """The faults to rule out in place of these, with the terms cut up, and the facts to use."""
        for term in filter(z3.is_expr, terms):
            self._of(term)
        unproved = [(_UNPROVED, all_of(self._in_range, negation(duty))) for duty in self._duties]
        names, whens = zip(*faults, *unproved, (_UNPROVED, False), strict=True)
        cut = z3.substitute(z3.Or(whens), *self._cuts).children()
        return list(zip(names, cut, strict=True)), z3.Implies(self._in_range, z3.And(self._facts))

    def _of(self, term: Term) -> Bounds | None:
        if (key := term.get_id()) not in self._bounds:
            self._bounds[key] = self._found(term)
        return self._bounds[key]

    def _found(self, term: Term) -> Bounds | None:
        if z3.is_int_value(term):
            return Bounds.around(term.as_long())
        kind, parts = term.decl().kind(), term.children()
        if kind == z3.Z3_OP_ITE:
            return self._choice(term, *parts)
        boxes = [box for part in parts if (box := self._of(part))]
        if not parts or len(boxes) < len(parts):
            return None
        if kind in _LINEAR:
            return result_bounds(_LINEAR[kind], *boxes)
        if kind in (z3.Z3_OP_IDIV, z3.Z3_OP_MOD):
            divisor = boxes[1].low
            bounds = Bounds(*(end // divisor for end in boxes[0]))
            bounds = bounds if kind == z3.Z3_OP_IDIV else Bounds(0, divisor - 1)
            # Adding 0 makes a copy that is not cut out.
            return self._cut(term, bounds, within(term.decl()(parts[0] + 0, parts[1]), *bounds))
        return self._function(term, parts, boxes)

    def _function(self, term: Term, parts: Sequence[Term], boxes: Sequence[Bounds]) -> Bounds:
        """Z3 knows nothing of these. Their range on a box is taken on trust."""
        if table := self._tables.get(name := term.decl().name()):
            return self._cut(term, Bounds.around(*table), within(parts[0], 0, len(table) - 1))
        if name == "quotient":
            boxes = [Bounds(*(max(end, least) for end in box)) for least, box in enumerate(boxes)]
        inside = all_of(*(within(part, *box) for part, box in zip(parts, boxes, strict=True)))
        opcode = {"product": Opcode.MULTIPLY, "quotient": Opcode.DIVIDE}[name]
        return self._cut(term, result_bounds(opcode, *boxes), inside)

    def _choice(self, term: Term, condition: Truth, then: Term, otherwise: Term) -> Bounds | None:
        first, second = self._arm(then, condition, True), self._arm(otherwise, condition, False)
        if first is None or second is None:
            return None
        arms = first, second
        bounds = Bounds.around(*(end for arm in arms if arm.low <= arm.high for end in arm))
        duty = z3.If(condition, within(then, *bounds), within(otherwise, *bounds))
        return self._cut(term, bounds, duty)

    def _arm(self, arm: Term, condition: Truth, holds: bool) -> Bounds | None:
        """Narrowed by the condition, as `min`, `max` and `abs` need."""
        if (bounds := self._of(arm)) is None or (kind := condition.decl().kind()) not in _ORDERS:
            return bounds
        is_ascending, gap = _ORDERS[kind]
        smaller, larger = condition.children()[:: 1 if is_ascending == holds else -1]
        gap = gap if holds else 1 - gap
        if arm.eq(smaller) and (other := self._of(larger)):
            return Bounds(bounds.low, min(bounds.high, other.high - gap))
        if arm.eq(larger) and (other := self._of(smaller)):
            return Bounds(max(bounds.low, other.low + gap), bounds.high)
        if z3.is_app_of(arm, z3.Z3_OP_UMINUS) and (
            inner := self._arm(arm.arg(0), condition, holds)
        ):
            return result_bounds(Opcode.NEGATE, inner)
        return bounds

    def _cut(self, term: Term, bounds: Bounds, duty: Truth) -> Bounds:
        self._cuts.append((term, unknown := z3.Int(f"cut {len(self._cuts)}")))
        self._facts.append(within(unknown, *bounds))
        self._duties.append(duty)
        return bounds
