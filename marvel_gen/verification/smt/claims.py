"""What an invariant is made of. Forms here are over the system's variables, by position."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from marvel_gen.verification.smt.graph import Affine

State = Sequence[Fraction]


def value_at(form: Affine, state: State) -> Fraction:
    return sum((weight * state[index] for index, weight in form.terms), form.offset)


class Inequality(NamedTuple):
    """direction <= bound, or if `strict`, direction < bound."""

    direction: Affine
    bound: Fraction
    strict: bool = False

    def holds(self, state: State) -> bool:
        value = value_at(self.direction, state)
        return value < self.bound if self.strict else value <= self.bound

    def negated(self) -> "Inequality":
        return Inequality(-self.direction, -self.bound, not self.strict)


Case = tuple[Inequality, ...]


class Claim(NamedTuple):
    """Where all of `case` holds, so does `then`. Without a `then`, the case never arises."""

    case: Case
    then: Inequality | None

    def holds(self, state: State) -> bool:
        applies = all(condition.holds(state) for condition in self.case)
        return not applies or (self.then is not None and self.then.holds(state))
