"""Drives the compiled set arithmetic directly, and evaluates its forms exactly."""

from fractions import Fraction
from itertools import combinations_with_replacement
from math import prod

import numpy as np

from marvel_gen.dynamics.jit import entry_point
from marvel_gen.dynamics.tape import ONE, Constants, Recorder, assemble
from marvel_gen.verification.sets import fences, forms, machine, reduction
from marvel_gen.verification.sets.forms import CENTRE, ERROR, FIRST_TERM, HIGH, LOW
from marvel_gen.verification.spaces import polynomial_space

RUN, SETTLE, FENCE, TIGHTEN, REDUCE = range(5)


@entry_point
def _act(action, state, tape, registers, rows, width, row, known, scratch, tracked):
    squares = state.space.squares
    if action == RUN:
        return machine.run(state, tape, registers, rows, width, False)
    if action == SETTLE:
        forms.settle(registers, row, registers[row, ERROR], known, width, squares)
    elif action == FENCE:
        fences.add_fence(registers, state.fences, row, known, width)
    elif action == TIGHTEN:
        fences.tighten(registers, row, state.fences, width, squares)
    else:
        piece = registers[:rows]
        width = reduction.reduce_symbols(piece, width, row, tracked, state.space, scratch)
    return 0, width


class Bench:
    """Row 0 is the constant 1, then come the inputs, then the fences."""

    def __init__(self, inputs, variables=0, degree=1, symbols=0, fence_rows=0):
        self.space = polynomial_space(variables, degree)
        self.monomials = [
            monomial
            for d in range(1, degree + 1)
            for monomial in combinations_with_replacement(range(variables), d)
        ]
        self.variables, self.symbols = variables, symbols
        self.rows = 1 + inputs + fence_rows
        self.width = self.space.first_symbol + symbols
        self.registers = np.zeros((64, self.width + 16))
        self.registers[ONE, [LOW, HIGH, CENTRE]] = 1
        tableau = np.empty((fence_rows + 1, self.width + 16 + fence_rows))
        self.fences = fences.Fences(1 + inputs, fence_rows, tableau, np.zeros(1, np.int64))
        self.tape = Recorder(Constants())

    def act(self, action, row=0, known=forms.EVERYTHING, width=None):
        code, (tape,) = assemble([self.tape], self.rows)
        table, path = self.tape.constants.table(), np.zeros(8, np.int64)
        state = machine.Machine(code, table, self.space, self.fences, path)
        scratch = np.empty((reduction.SCRATCH_ROWS, self.registers.shape[1]))
        width = self.width if width is None else width
        tracked = np.arange(1, self.rows)
        self.outputs = code[tape.stop :, 2].tolist()
        return _act(
            action, state, tape, self.registers, self.rows, width, row, known, scratch, tracked
        )

    def set_form(self, row, centre, terms, error=0.0):
        self.registers[row, [CENTRE, ERROR]] = centre, error
        self.registers[row, FIRST_TERM : self.width] = terms
        self.act(SETTLE, row)

    def set_bounds(self, row, low, high):
        self.registers[row, [LOW, HIGH]] = low, high

    def bounds(self, row):
        return tuple(self.registers[row, [LOW, HIGH]].tolist())

    def random_point(self, rng):
        """Values for the variables, then the symbols; often at an end, where bounds are sharp."""
        values = np.clip(rng.uniform(-2, 2, self.variables + self.symbols), -1, 1)
        return [Fraction(value) for value in values]

    def value(self, row, point):
        """The exact value of a form, without its error."""
        terms = [prod(point[v] for v in monomial) for monomial in self.monomials]
        terms = [1, *terms, *point[self.variables :]]
        coefficients = self.registers[row, CENTRE : self.width]
        return sum(Fraction(c) * term for c, term in zip(coefficients, terms, strict=True))

    def error(self, row):
        return self.registers[row, ERROR]
