"""Fixed point for gate 2: mathematical integers, and a demand that each result fits the word.

A product or quotient of two unknowns is an uninterpreted function, which keeps every question
linear. `overflow.py` bounds them.
"""

from collections.abc import Sequence

import z3

from marvel_gen.codegen.floats import Floats
from marvel_gen.codegen.machine import Machine
from marvel_gen.codegen.terms import CodeFault, Term, Truth, all_of, related, uninterpreted, within
from marvel_gen.program.counts import FIXED, LARGEST


class Integers:
    """It has the methods of `Floats`. Readings may be any integers at all."""

    width = FIXED.width

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.tables: dict[str, tuple[int, ...]] = {}
        self.results: list[Term] = []  # of every operation

    def constant(self, value: float) -> int:
        if value != int(value) or abs(value) > LARGEST:
            raise CodeFault(f"{value} is not a count of {FIXED.bits} bits")
        return int(value)

    def unknown(self, name: str) -> Term:
        return z3.Int(name)

    reading = unknown

    def is_finite(self, x: Term) -> Truth:
        return True

    def compare(self, relation: str, left: Term, right: Term) -> Truth:
        return related(relation, left, right)

    def negated(self, x: Term) -> Term:
        return self._fitting(-x)

    def rounded(self, operator: str, left: Term, right: Term) -> Term:
        """Only where C's operator and Python's agree, and neither is undefined."""
        match operator, right:
            case "+", _:
                return self._fitting(left + right)
            case "-", _:
                return self._fitting(left - right)
            case "*", _:
                return self._fitting(self._product(left, right))
            case "/", _:
                fault = "a dividend can be negative, or a divisor not positive"
                self._machine.require(all_of(left >= 0, right > 0), fault)
                return self._fitting(uninterpreted("quotient", 2)(left, right))
            case ">>", int(places) if 0 <= places < FIXED.bits:
                return self._fitting(left >> places if isinstance(left, int) else left / 2**places)
            case "&", int(mask) if mask >= 0 and mask & mask + 1 == 0:
                self._machine.require(left >= 0, "a masked number can be negative")
                return left % (mask + 1)
        raise CodeFault(f"this use of `{operator}` is not modelled")

    def entry(self, table: Sequence[int], index: Term) -> Term:
        """Tables with the same entries are one function."""
        self._machine.require(within(index, 0, len(table) - 1), "an index can leave its table")
        known = (name for name, entries in self.tables.items() if entries == tuple(table))
        self.tables[name := next(known, f"table {len(self.tables)}")] = tuple(table)
        return uninterpreted(name, 1)(index)

    @staticmethod
    def _product(left: Term, right: Term) -> Term:
        if isinstance(left, int) or isinstance(right, int):
            return left * right
        return uninterpreted("product", 2)(left, right)

    def _fitting(self, x: Term) -> Term:
        fault = f"a result can need more than {FIXED.bits} bits"
        self._machine.require(within(x, -LARGEST, LARGEST), fault)
        self.results.append(x)
        return x


Arithmetic = Floats | Integers
