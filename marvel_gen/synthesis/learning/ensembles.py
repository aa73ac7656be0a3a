"""Leaves that are a softmax over primitives: the `blend` of the program language."""

import keyword
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import InputError, located, suggestion
from marvel_gen.problem.expressions import evaluate, names_in
from marvel_gen.problem.parsing import parse_number
from marvel_gen.program.names import NamePool
from marvel_gen.synthesis.knobs import ON_ARRAYS
from marvel_gen.synthesis.learning.frames import Frame
from marvel_gen.synthesis.learning.leaves import Code, Observer
from marvel_gen.synthesis.learning.numerals import Numeral, listed
from marvel_gen.synthesis.learning.worlds import Signals

# Formulas over the sensors, one a command with `;` between, or a function such as a network,
# from readings[run, reading] to commands[run, command].
Primitive = str | Callable[[Floats], Floats]
_TEMPERATURE = 0.25


class Blend:
    """A leaf's parameters are the primitives' weights. Its inputs are the commands they offer."""

    def __init__(
        self, world: Signals, primitives: Mapping[str, Primitive], commands: Frame
    ) -> None:
        if len(primitives) < 2:
            raise InputError("`blend` needs at least two primitives", "Name them with --primitive.")
        self.commands, self.size = commands, len(primitives)
        self._laws, self._lines = [], []
        self._names: list[list[str]] = []  # by primitive and command
        pool, several = NamePool({*world.sensors, *world.commands, "pi"}), len(world.commands) > 1
        for name, primitive in primitives.items():
            with located(key=f"primitive `{name}`"):
                if not name.isidentifier() or keyword.iskeyword(name):
                    raise InputError("that is not a name", "Use letters, digits and `_`.")
                names = [pool.fresh(f"{name}_{c}" if several else name) for c in world.commands]
                self._names.append(names)
                if isinstance(primitive, str):
                    formulas = [" ".join(part.split()) for part in primitive.split(";")]
                    self._laws.append(_law(formulas, world))
                    self._lines += [f"{n} = {f}" for n, f in zip(names, formulas, strict=True)]
                else:
                    self._laws.append(primitive)

    def observer(self) -> Observer:
        def observe(readings: Floats) -> Floats:
            offers = (np.reshape(law(readings), (len(readings), -1)) for law in self._laws)
            return np.hstack([self.commands.standard(offer) for offer in offers])

        return observe

    def outputs(self, leaves: Floats, inputs: Floats) -> Floats:
        offers = inputs.reshape(len(inputs), self.size, -1)
        return np.asarray(np.einsum("lp,spc->lsc", _shares(leaves), offers))

    def slopes(self, leaf: Floats, inputs: Floats) -> Floats:
        offers, shares = inputs.reshape(len(inputs), self.size, -1).mT, _shares(leaf)
        return np.asarray((offers - (offers @ shares)[:, :, None]) * shares / _TEMPERATURE)

    def literals(self, leaf: Floats) -> Floats:
        return leaf

    def write(self, numbers: Iterator[Numeral]) -> list[str]:
        weights = listed(islice(numbers, self.size))
        offers = map(listed, zip(*self._names, strict=True))
        return [f"blend({names}, {weights}, {_TEMPERATURE})" for names in offers]

    def preamble(self, body: str) -> Code:
        return Code(self._lines, [])


def _shares(weights: Floats) -> Floats:
    odds = np.exp((weights - weights.max(axis=-1, keepdims=True)) / _TEMPERATURE)
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def _law(formulas: Sequence[str], world: Signals) -> Observer:
    if len(formulas) != len(world.commands):
        wanted = "; ".join(f"<{name}>" for name in world.commands)
        raise InputError("it needs one formula for each command", f"Write {wanted}.")
    expressions = list(map(parse_number, formulas))
    if unknown := set().union(*map(names_in, expressions)) - {*world.sensors, "pi"}:
        raise InputError(f"`{min(unknown)}` is no sensor", suggestion(min(unknown), world.sensors))

    def law(readings: Floats) -> Floats:
        names = {"pi": np.float64(np.pi)} | dict(zip(world.sensors, readings.T, strict=False))
        values = [
            evaluate(e, names, lambda n: np.float64(n.value), lambda op, *xs: ON_ARRAYS[op](*xs))
            for e in expressions
        ]
        return np.column_stack([np.broadcast_to(value, len(readings)) for value in values])

    return law
