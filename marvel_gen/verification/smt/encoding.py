"""A system in SMT-LIB. Only numbers and numbered names are written, never a user's text.

`@` in a name stands for the period's number: variable i is `vi_@` as that period begins.
`#` stands for the number of the next.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction

from marvel_gen.program.formats import Rounding
from marvel_gen.verification.smt.claims import Claim, Inequality
from marvel_gen.verification.smt.graph import (
    Affine,
    All,
    AtMostZero,
    Carried,
    Choice,
    Condition,
    Free,
    Rounded,
    constant,
    symbol,
)
from marvel_gen.verification.smt.grids import grid_of, rounded_on_grid
from marvel_gen.verification.smt.system import System

_SMALLEST_NORMAL = 2.0**-126  # in every format
_SMALLEST_ERROR = 2.0**-80  # promising less than the format does keeps Z3's rationals short


def at(period: int, text: str) -> str:
    return text.replace("@", str(period)).replace("#", str(period + 1))


def number(value: Fraction | float) -> str:
    numerator, denominator = abs(Fraction(value)).as_integer_ratio()
    text = f"{numerator}.0" if denominator == 1 else f"(/ {numerator}.0 {denominator}.0)"
    return f"(- {text})" if value < 0 else text


def conjunction(parts: Iterable[str]) -> str:
    return f"(and true {' '.join(parts)})"


def disjunction(parts: Iterable[str]) -> str:
    return f"(or false {' '.join(parts)})"


def _sum(form: Affine, name: Callable[[int], str] = "n{}_@".format) -> str:
    terms = " ".join(name(i) if w == 1 else f"(* {number(w)} {name(i)})" for i, w in form.terms)
    return f"(+ {terms} {number(form.offset)})" if terms else number(form.offset)


def condition(literal: Condition) -> str:
    return f"n{literal}_@" if literal >= 0 else f"(not n{~literal}_@)"


def _inequality(inequality: Inequality) -> str:
    direction = _sum(inequality.direction, "v{}_@".format)
    return f"({'<' if inequality.strict else '<='} {direction} {number(inequality.bound)})"


def claim(stated: Claim) -> str:
    then = _inequality(stated.then) if stated.then else "false"
    return f"(=> {conjunction(map(_inequality, stated.case))} {then})"


def _real(name: str, constraint: str) -> str:
    return f"(declare-const {name} Real) (assert {constraint})"


def _equal(name: str, form: Affine) -> str:
    return _real(name, f"(= {name} {_sum(form)})")


def _multiple(name: str, grid: Fraction) -> str:
    whole = f"(* {number(grid)} (to_real whole_{name}))"
    return f"(declare-const whole_{name} Int) (assert (= {name} {whole}))"


class Encoding:
    """`whole_counts` is what a period's text leaves out: that a nearest integer is an integer."""

    def __init__(self, system: System) -> None:
        self.system = system
        self._anchors = self._find_anchors()
        self._positions = {v.node: position for position, v in enumerate(system.variables)}
        self._period = "\n".join(self._period_lines())
        nodes = system.graph.nodes
        self.whole_counts = "\n".join(
            _multiple(f"n{index}_@", Fraction(1))
            for index in system.period_nodes
            if isinstance(node := nodes[index], Rounded)
            and not node.rounding
            and rounded_on_grid(node.exact, system.grids) is None
        )

    def script(self, depth: int, from_start: bool) -> str:
        """So many periods in a row, from the first of a run or from any state."""
        periods = (at(index, self._period) for index in range(depth))
        first = "\n".join(self._start() if from_start else self._anywhere()).replace("@", "start")
        spare = "(declare-const culprit Real) (declare-const excess Real)"
        return "\n".join([first, spare, "(define-fun reached_0 () Bool true)", *periods])

    def _start(self) -> Iterator[str]:
        yield from self._nodes(self.system.start_nodes)
        for position, variable in enumerate(self.system.variables):
            yield _equal(f"v{position}_0", variable.first)

    def _anywhere(self) -> Iterator[str]:
        for position, variable in enumerate(self.system.variables):
            yield f"(declare-const v{position}_0 Real)"
            if (grid := self.system.grids[variable.node]) is not None:
                yield _multiple(f"v{position}_0", grid)

    def _period_lines(self) -> Iterator[str]:
        """`fault_@` numbers the period's faults from 1, and is 0 if it has none."""
        system = self.system
        yield from self._nodes(system.period_nodes)
        yield from (_equal(f"v{i}_#", v.following) for i, v in enumerate(system.variables))
        yield from (_equal(f"gauge{i}_@", gauge.value) for i, gauge in enumerate(system.gauges))
        faults = list(map(condition, system.faults.values()))
        first = "".join(f"(ite {fault} {i}.0 " for i, fault in enumerate(faults, 1))
        yield _real("fault_@", f"(= fault_@ {first} 0.0{')' * len(faults)})")
        yield f"(define-fun faulty_@ () Bool {disjunction(faults)})"
        passes = f"(and reached_@ {condition(system.goes_on)} (not faulty_@))"
        yield f"(define-fun reached_# () Bool {passes})"

    def _nodes(self, indices: list[int]) -> Iterator[str]:
        for index in indices:
            name = f"n{index}_@"
            match self.system.graph.nodes[index]:
                case Carried():
                    yield f"(define-fun {name} () Real v{self._positions[index]}_@)"
                case Free(low, high):
                    yield _real(name, f"(<= {number(low)} {name} {number(high)})")
                case Choice(test, then, otherwise):
                    chosen = f"(ite {condition(test)} {_sum(then)} {_sum(otherwise)})"
                    yield _real(name, f"(= {name} {chosen})")
                case AtMostZero(form):
                    yield f"(define-fun {name} () Bool (<= {_sum(form)} 0.0))"
                    yield from self._gap(form)
                case All(conditions):
                    yield f"(define-fun {name} () Bool {conjunction(map(condition, conditions))})"
                case Rounded(exact, None) if known := rounded_on_grid(exact, self.system.grids):
                    yield _equal(name, known)
                case Rounded(exact, None):
                    yield _real(name, f"(<= (- 0.5) (- {name} {_sum(exact)}) 0.5)")
                case Rounded(exact) if self.system.grids[index] is not None:
                    yield _equal(name, exact)
                case Rounded(exact, Rounding() as rounding):
                    anchors = sorted(self._anchors[index])
                    yield _real(name, _rounded(name, _sum(exact), rounding, anchors))

    def _gap(self, form: Affine) -> Iterator[str]:
        """A form on a grid takes no value between its two values that are next to 0."""
        if grid := grid_of(Affine(form.terms), self.system.grids):
            below = -(-form.offset % grid)
            sides = f"(<= x {number(below)}) (>= x {number(below + grid)})"
            yield f"(assert (let ((x {_sum(form)})) (or {sides})))"

    def _find_anchors(self) -> dict[int, set[Fraction]]:
        """For each rounding, the numbers it cannot pass that are worth telling the solver of."""
        nodes = self.system.graph.nodes
        anchors: dict[int, set[Fraction]] = defaultdict(set)
        compared = [n.form for n in nodes[: self.system.first_limit_node] if type(n) is AtMostZero]
        compared += [symbol(index) for index, node in enumerate(nodes) if type(node) is Rounded]
        while compared:
            if len((form := compared.pop()).terms) != 1:
                continue
            [(index, weight)] = form.terms
            node, level = nodes[index], -form.offset / weight
            is_new = level not in anchors[index]
            if isinstance(node, Rounded) and is_new and _is_never_passed(level, node.rounding):
                anchors[index].add(level)
                compared.append(node.exact - constant(level))
        return anchors


def _is_never_passed(level: Fraction, rounding: Rounding | None) -> bool:
    if rounding is None or not rounding.exact_bits or level.denominator.bit_count() != 1:
        return False
    significant_bits = len(f"{abs(level.numerator):b}".rstrip("0"))
    is_normal = max(_SMALLEST_NORMAL, rounding.absolute) <= abs(level) <= rounding.largest
    return not level or (is_normal and significant_bits <= rounding.exact_bits)


def _rounded(result: str, exact: str, rounding: Rounding, anchors: list[Fraction]) -> str:
    absolute = max(rounding.absolute, _SMALLEST_ERROR)
    size = "(ite (<= 0.0 x) x (- x))" if rounding.relative else "0.0"
    error = f"(+ (* {number(rounding.relative)} {size}) {number(absolute)})"
    promises = [f"(<= (- {error}) (- {result} x) {error})"]
    for level in map(number, anchors):
        promises += (f"(=> ({side} x {level}) ({side} {result} {level}))" for side in ("<=", ">="))
    return f"(let ((x {exact})) {conjunction(promises)})"
