"""Floats for gate 2: each is the integer that its bits spell in two's complement.

Comparisons and signs are exact. A rounded operation is an uninterpreted function, so two programs
agree only if they apply the same operations to the same operands. Z3's own floats take minutes to
show as much.
"""

import math
import struct
from collections.abc import Callable

import z3

from marvel_gen.codegen.machine import Machine
from marvel_gen.codegen.terms import (
    RELATIONS,
    Term,
    Truth,
    all_of,
    choose,
    negation,
    related,
    uninterpreted,
    within,
)
from marvel_gen.program.thresholds import MIRRORED


class Floats:
    def __init__(self, width: int, machine: Machine) -> None:
        self.width, self._sign, self._machine = width, 1 << width - 1, machine
        self._infinity = self.constant(math.inf)
        self._readings: set[Term] = set()
        self._readings_are_numbers: Truth = True
        self._known: dict[tuple[str, int], tuple[Term, Term]] = {}

    def _cached(self, kind: str, x: Term, make: Callable[[], Term]) -> Term:
        """A tree asks the same of a reading at every node, and building terms is what is slow."""
        if isinstance(x, int):
            return make()
        if (key := (kind, x.get_id())) not in self._known:
            self._known[key] = x, make()  # an id stays x's only while x is kept
        return self._known[key][1]

    def constant(self, value: float) -> int:
        packed = struct.pack("<f" if self.width == 32 else "<d", value)
        return int.from_bytes(packed, "little", signed=True)

    def unknown(self, name: str) -> Term:
        self._machine.facts.append(within(x := z3.Int(name), -self._sign, self._sign - 1))
        return x

    def reading(self, name: str) -> Term:
        x = self.unknown(name)
        self._readings_are_numbers = all_of(self._readings_are_numbers, self._is_number(x))
        self._readings.add(x)
        return x

    def rounded(self, operator: str, left: Term, right: Term) -> Term:
        return uninterpreted(f"rounded{operator}", 2)(left, right)

    def negated(self, x: Term) -> Term:
        return choose(x < 0, x + self._sign, x - self._sign)

    def unsigned(self, x: Term) -> Term:
        return self._cached("unsigned", x, lambda: choose(x < 0, x + 2 * self._sign, x))

    def _magnitude(self, x: Term) -> Term:
        return choose(x < 0, x + self._sign, x)

    def is_finite(self, x: Term) -> Truth:
        return self._magnitude(x) < self._infinity

    def _is_number(self, x: Term) -> Truth:
        """Anything but a NaN. Where readings have been checked, their terms need not say so."""
        is_reading = not isinstance(x, int) and x in self._readings
        if is_reading and self._machine.is_guarded_by(self._readings_are_numbers):
            return True
        return self._cached("number", x, lambda: self._magnitude(x) <= self._infinity)

    def compare(self, relation: str, left: Term, right: Term) -> Truth:
        if relation == "!=":
            return negation(self.compare("==", left, right))
        if isinstance(left, int) and not isinstance(right, int):
            return self.compare(MIRRORED[relation], right, left)
        if isinstance(right, int) and relation != "==":
            ordered = self._against_constant(relation, left, right)
        else:
            ordered = RELATIONS[relation](self._order(left), self._order(right))
        return all_of(self._is_number(left), self._is_number(right), ordered)

    def _order(self, x: Term) -> Term:
        """An integer that is ordered as the float is. Both zeros give 0."""
        return choose(x < 0, -self._magnitude(x), x)

    def _against_constant(self, relation: str, x: Term, limit: int) -> Truth:
        """One integer comparison, so that code which makes it on the bits gives the same term."""
        if self._magnitude(limit) == 0:
            limit = 0 if relation in ("<=", ">") else -self._sign
        if limit >= 0:
            return related(relation, x, limit)
        top = 2 * self._sign - 1
        return related(relation, top - self.unsigned(x), top - self.unsigned(limit))
