"""An ODE's Taylor coefficients in time, and its Jacobian, unrolled into straight tapes.

A kink (`max`, and so `abs`, `min` and `clip`) or a switch (`if`) that can change within a step has
no Taylor series. Each is rewritten around a new input that may vary at any instant:

    max(a, b) = a + slope*(b - a) + offset
    a if margin >= 0 else b = b + (slope*margin + offset)*(a - b)
    pending*change = slope*change + offset            (the input, while a command may be late)

Before a step, the `kinks` tape sets each slope, and the range of each offset, from bounds on the
whole step. The true solution then solves the smooth ODE for some such inputs. A switch's offset in
[0, 1] also covers a solution that slides along it, and its slope lets friction pull the set in.
"""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial

from marvel_gen.dynamics.loop import Kind, Loop
from marvel_gen.dynamics.tape import ONE, Instruction, Op, Recorder
from marvel_gen.dynamics.terms import Term

ORDER = 4


class _Series:
    """`rule(k)` gives coefficient k, from earlier series up to k and later ones up to k - 1."""

    def __init__(self, owner: list["_Series"], rule: Callable[[int], Term]) -> None:
        self.owner, self.rule = owner, rule
        self.terms: list[Term] = []
        owner.append(self)

    def __getitem__(self, k: int) -> Term:
        return self.terms[k]

    def __add__(self, other: "_Series") -> "_Series":
        return _Series(self.owner, lambda k: self[k] + other[k])

    def __sub__(self, other: "_Series") -> "_Series":
        return _Series(self.owner, lambda k: self[k] - other[k])

    def __mul__(self, other: "_Series") -> "_Series":
        def rule(k: int) -> Term:
            return _total([self[j] * other[k - j] for j in range(k + 1)])

        def square_rule(k: int) -> Term:
            pairs = [(self[j] * self[k - j]).scaled(2) for j in range((k + 1) // 2)]
            return _total(pairs + [self[k // 2] * self[k // 2]] * (k % 2 == 0))

        return _Series(self.owner, square_rule if self is other else rule)

    def line(self, slope: Fraction | int, offset: int = 0) -> "_Series":
        def rule(k: int) -> Term:
            return self[k].scaled(slope) + self[k].constant(offset if k == 0 else 0)

        return _Series(self.owner, rule)

    def integral(self, op: Op, derivative: Callable[["_Series"], "_Series"]) -> "_Series":
        """y = op(x), from y' = g*x'. `derivative` makes g from y."""

        def rule(k: int) -> Term:
            if k == 0:
                return self[0].apply(op)
            return _total([(self[j] * g[k - j]).scaled(Fraction(j, k)) for j in range(1, k + 1)])

        g = derivative(y := _Series(self.owner, rule))
        return y

    def apply(self, op: Op) -> "_Series":
        derivatives: Mapping[Op, Callable[[_Series], _Series]] = {
            Op.RECIPROCAL: lambda y: (y * y).line(-1),
            Op.SQRT: lambda y: y.apply(Op.RECIPROCAL).line(Fraction(1, 2)),
            Op.EXP: lambda y: y,
            Op.LOG: lambda _: self.apply(Op.RECIPROCAL),
            Op.SIN: lambda y: self.integral(Op.COS, lambda _: y.line(-1)),
            Op.COS: lambda y: self.integral(Op.SIN, lambda _: y).line(-1),
            Op.TAN: lambda y: (y * y).line(1, 1),
            Op.ATAN: lambda _: (self * self).line(1, 1).apply(Op.RECIPROCAL),
            Op.TANH: lambda y: (y * y).line(-1, 1),
        }
        return self.integral(op, derivatives[op])


def _total(terms: list[Term]) -> Term:
    return sum(terms[1:], terms[0])


class TaylorTapes:
    """With n states, and `varying` the rows that may change at any instant:

    `coefficients` outputs coefficient k of state i at (k - 1)*n + i, for k from 1 to ORDER.
    `remainder` outputs coefficients 1, 2 and ORDER + 1, n at a time. Then, if anything varies,
    the derivatives of the right side by each state and each varying row, n at a time.
    Coefficients are those of a solution whose varying rows stand still.
    """

    def __init__(self, loop: Loop) -> None:
        self.loop, self.states = loop, list(loop.states.values())
        self.field = [instruction for _, instruction in loop.plant.needed()]
        jumping = [loop.parameters[name] for name in loop.timers]
        read = loop.plant.rows_read()
        self.varying = [row for row in (*loop.disturbances.values(), *jumping) if row in read]
        self.moving = {*self.states, loop.elapsed, loop.pending, *self.varying}
        for instruction in self.field:
            if self.moving.intersection(instruction.sources):
                self.moving.add(instruction.result)
        self.comparisons = {i.result for i in self.field if i.op is Op.MARGIN} & self.moving
        self.relaxed: dict[int, tuple[int, ...]] = {}  # the rows that stand in for a kink or switch
        self.kinks = self._record_kinks()
        self.coefficients, self.remainder = Recorder(loop.constants), Recorder(loop.constants)
        self._output_solution(self.coefficients, range(1, ORDER + 1))
        self._output_solution(self.remainder, (1, 2, ORDER + 1))
        for row in [*self.states, *self.varying] if self.varying else []:
            self._output_derivatives(self.remainder, row)

    def _record_kinks(self) -> Recorder:
        tape = Recorder(self.loop.constants)
        registers: dict[int, int] = {}
        for instruction in self.field:
            registers[instruction.result] = _repeat(
                tape, instruction, lambda r: registers.get(r, r)
            )
            if not (values := self._relaxation(tape, instruction, registers)):
                continue
            rows = tuple(self.loop.add_row("kink", Kind.SOURCE) for _ in values)
            for value, row in zip(values, rows, strict=True):
                tape.output(value, row)
            self.relaxed[instruction.result] = rows
            self.varying.append(rows[-1])
        return tape

    def _relaxation(
        self, tape: Recorder, instruction: Instruction, registers: Mapping[int, int]
    ) -> list[int]:
        """Registers with the slope, if there is one, and the offset; none if it is smooth."""
        op, result, a, b, c = instruction
        if op is Op.MULTIPLY and self.loop.pending in (a, b):
            pending, change = Term(tape, self.loop.pending), Term(tape, a + b - self.loop.pending)
            middle = (pending - pending.constant(Fraction(1, 2))).apply(Op.CHORD_SLOPE)
            return [middle.register, ((pending - middle) * change).stored()]
        if result not in self.moving or op not in (Op.MAX, Op.PICK):
            return []
        decider = registers.get(c, c)
        if op is Op.MAX:
            slope = tape.emit(Op.CHORD_SLOPE, decider)
            return [slope, tape.emit(Op.CHORD_OFFSET, decider, slope)]
        offset = tape.emit(Op.PICK, ONE, Term(tape, ONE, Fraction(0)).stored(), decider)
        return [tape.emit(Op.SWITCH_SLOPE, decider), offset] if c in self.comparisons else [offset]

    def _output_solution(self, tape: Recorder, orders: range | tuple[int, ...]) -> None:
        def rate(row: int, k: int) -> Term:
            if row in self.states:
                return right_side[self.states.index(row)][k - 1].scaled(Fraction(1, k))
            return Term(tape, ONE, Fraction(row == self.loop.elapsed and k == 1))

        every, right_side = self._right_side(tape, rate)
        _expand(every, max(orders))
        for k in orders:
            for derivative in right_side:
                tape.output(derivative[k - 1].scaled(Fraction(1, k)).stored())

    def _output_derivatives(self, tape: Recorder, by: int) -> None:
        every, right_side = self._right_side(
            tape, lambda row, _: Term(tape, ONE, Fraction(row == by))
        )
        _expand(every, 2)
        for derivative in right_side:
            tape.output(derivative[1].stored())

    def _right_side(
        self, tape: Recorder, rate: Callable[[int, int], Term]
    ) -> tuple[list[_Series], list[_Series]]:
        """All series, and those of the right side. `rate(row, k)` is coefficient k >= 1."""
        every: list[_Series] = []
        series: dict[int, _Series] = {}
        still: dict[int, int] = {}

        def of(register: int) -> _Series:
            if register not in series:
                value = Term(tape, still.get(register, register))
                later = partial(rate, register)
                series[register] = _Series(every, lambda k: later(k) if k else value)
            return series[register]

        for instruction in self.field:
            # What is constant over a step is computed as it is written, kinks and all.
            if instruction.result not in self.moving:
                still[instruction.result] = _repeat(tape, instruction, lambda r: still.get(r, r))
            if self._has_series(instruction):
                series[instruction.result] = self._series_of(instruction, of)
        return every, [of(register) for _, register in self.loop.plant.outputs]

    def _has_series(self, instruction: Instruction) -> bool:
        """Exact scalings of still values get one too, so that their factors stay exact."""
        if instruction.result in self.moving:
            return instruction.op not in (Op.BOTH, Op.EITHER)
        return instruction.op is Op.SCALE and self._factor(instruction) is not None

    def _factor(self, instruction: Instruction) -> Fraction | None:
        low, high = self.loop.constants.ends[instruction.c]
        return low if low == high else None

    def _series_of(self, instruction: Instruction, of: Callable[[int], _Series]) -> _Series:
        op, result, a, b, c = instruction
        match op:
            case Op.MOVE:
                return of(a)
            case Op.SCALE | Op.ADD_SCALED:
                factor = self._factor(instruction)
                assert factor is not None  # only pi is not exact, and it scales the constant 1
                return of(a).line(factor) if op is Op.SCALE else of(a) + of(b).line(factor)
            case Op.MULTIPLY if result in self.relaxed:
                slope, offset = map(of, self.relaxed[result])
                return slope * of(a + b - self.loop.pending) + offset
            case Op.MULTIPLY:
                return of(a) * of(b)
            case Op.SQUARE:
                return of(a) * of(a)
            case Op.MARGIN:
                return of(b) - of(a)
            case Op.MAX:
                slope, offset = map(of, self.relaxed[result])
                return slope.line(-1, 1) * of(a) + slope * of(b) + offset
            case Op.PICK:
                *slopes, offset = map(of, self.relaxed[result])
                weight = slopes[0] * of(c) + offset if slopes else offset
                return weight * of(a) + weight.line(-1, 1) * of(b)
        return of(a).apply(op)


def _repeat(tape: Recorder, instruction: Instruction, renamed: Callable[[int], int]) -> int:
    sources = tuple(map(renamed, instruction.sources))
    return tape.emit(instruction.op, *sources, *instruction[2 + len(sources) :])


def _expand(every: list[_Series], count: int) -> None:
    for k in range(count):
        for series in every:
            series.terms.append(series.rule(k))
