"""The loop's tapes, run on a graph: every path at once, each under its own condition."""

from collections import defaultdict
from typing import NamedTuple

from marvel_gen.dynamics.loop import Kind, Loop
from marvel_gen.dynamics.tape import Instruction, Op, Recorder
from marvel_gen.program.formats import Rounding
from marvel_gen.verification.smt.graph import (
    FALSE,
    TRUE,
    Affine,
    Condition,
    Graph,
    Rounded,
    UnsuitableError,
    constant,
)


class Margin(NamedTuple):
    holds: Condition
    size: Affine


class TapeRunner:
    """`rows` is what each row holds now. `roundings` says when each rounding node is reached.

    With a `size`, every rounding errs as it may at that size, and a larger value is an overflow.
    That promises less, but spares the solver a case for the sign of each rounded value.
    """

    def __init__(
        self, loop: Loop, graph: Graph, rows: dict[int, Affine], size: float | None = None
    ) -> None:
        self.loop, self.graph, self.rows, self.size = loop, graph, rows, size
        self.roundings: dict[int, Condition] = {}
        self._values: dict[int, Affine] = {}
        self._margins: dict[int, Margin] = {}

    def update(self, tape: Recorder) -> None:
        self._run(tape)
        self.rows |= {row: self._values[register] for row, register in tape.outputs}

    def margins(self, tape: Recorder) -> list[Margin]:
        self._run(tape)
        return [self._margins[register] for _, register in tape.outputs]

    def _run(self, tape: Recorder) -> None:
        graph = self.graph
        self._margins, self._values = {}, dict(self.rows)
        for index, row in enumerate(self.loop.rows):
            if row.kind is Kind.SOURCE:
                self._values[index] = graph.between(row.low, row.high)
        reached = TRUE
        arriving: dict[int, list[Condition]] = defaultdict(list)  # by the place skipped to
        for place, instruction in enumerate(tape.code):
            if place in arriving:
                joined = graph.any(reached, *arriving.pop(place))
                reached = joined if arriving else TRUE  # with no skip under way, every path is here
            if instruction.skips:
                goes_on = FALSE if instruction.op is Op.JUMP else self._margins[instruction.c].holds
                arriving[tape.labels[instruction.result]].append(graph.all(reached, ~goes_on))
                reached = graph.all(reached, goes_on)
            elif instruction.op in (Op.MARGIN, Op.BOTH, Op.EITHER):
                self._margins[instruction.result] = self._margin(instruction)
            else:
                value = self._value(instruction, reached)
                on_other_paths = self._values.get(instruction.result, value)
                self._values[instruction.result] = graph.choose(reached, value, on_other_paths)

    def _margin(self, instruction: Instruction) -> Margin:
        graph, (op, _, a, b, strict) = self.graph, instruction
        if op is Op.MARGIN:
            left, right = self._values[a], self._values[b]
            holds = ~graph.at_most(right, left) if strict else graph.at_most(left, right)
            return Margin(holds, right - left)
        first, second = self._margins[a], self._margins[b]
        conditions, sizes = (first.holds, second.holds), (first.size, second.size)
        if op is Op.BOTH:
            return Margin(graph.all(*conditions), graph.minimum(*sizes))
        return Margin(graph.any(*conditions), graph.maximum(*sizes))

    def _value(self, instruction: Instruction, reached: Condition) -> Affine:
        graph, values, ends = self.graph, self._values, self.loop.constants.ends
        op, _, a, b, c = instruction
        match op:
            case Op.MOVE | Op.FRESH:
                return values[a]
            case Op.SCALE:
                return graph.product(graph.between(*ends[c]), values[a])
            case Op.ADD_SCALED:
                return values[a] + graph.product(graph.between(*ends[c]), values[b])
            case Op.MULTIPLY | Op.SQUARE:
                return graph.product(values[a], values[b if op is Op.MULTIPLY else a])
            case Op.RECIPROCAL if not values[a].terms and values[a].offset:
                return constant(1 / values[a].offset)
            case Op.MAX:
                return graph.maximum(values[a], values[b])
            case Op.PICK:
                return graph.choose(self._margins[c].holds, values[a], values[b])
            case Op.NEAREST:
                return graph.unknown(Rounded(values[a], None))
            case Op.ROUND:
                relative, absolute, largest, exact_bits = (float(v) for v, _ in ends[c : c + 4])
                if self.size:
                    absolute = 2 * max(absolute, relative * self.size)  # at least their sum
                    relative, largest = 0.0, min(largest, self.size)
                self.roundings[len(graph.nodes)] = reached
                rounding = Rounding(relative, absolute, largest, int(exact_bits))
                return graph.unknown(Rounded(values[a], rounding))
        raise UnsuitableError
