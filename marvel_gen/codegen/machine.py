"""Symbolic execution, for any language. Paths merge where they meet, so none is enumerated."""

from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

from marvel_gen.codegen.terms import (
    CodeFault,
    Fault,
    Term,
    Truth,
    all_of,
    choose,
    example,
    negation,
)

T = TypeVar("T")
Variables = dict[Hashable, Term]


def _merged(condition: Truth, then: Variables, otherwise: Variables) -> Variables:
    """What only one path assigned is dropped, so reading it later is a fault."""
    return {
        key: choose(condition, term, otherwise[key])
        for key, term in then.items()
        if key in otherwise
    }


class Machine:
    """The variables along the running path, and the `faults` that Z3 must then rule out."""

    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self.facts: list[Truth] = []  # what holds of the unknowns on every path
        self._variables: Variables | None = {}  # None once the path has returned
        self._path: list[Truth] = []
        self._exits: list[tuple[Truth, Variables]] = []
        self._first_return: Truth = False  # the condition of a return that this path has passed
        self._entry = 0  # where the running function's part of the path starts
        self._known: dict[tuple[Truth, Truth], bool] = {}

    @property
    def variables(self) -> Variables:
        if self._variables is None:
            raise CodeFault("a statement follows a return")
        return self._variables

    def read(self, key: Hashable) -> Term:
        if key not in self.variables:
            raise CodeFault(f"{key} may be read before it is assigned")
        return self.variables[key]

    def require(self, claim: Truth, fault: str) -> None:
        """It is a fault if the claim can fail on this path."""
        if claim is not True:
            self.faults.append((fault, all_of(*self._path, negation(claim))))

    def is_guarded_by(self, claim: Truth) -> bool:
        """Do the outermost enclosing test and the first return's test prove the claim?"""
        guard = all_of(*self._path[:1], negation(self._first_return))
        if isinstance(guard, bool):
            return False
        if (key := (claim, guard)) not in self._known:
            self._known[key] = example(all_of(*self.facts, guard, negation(claim))) is None
        return self._known[key]

    def given(self, condition: Truth, work: Callable[[], T]) -> T:
        """Do work that happens only under the condition."""
        self._path.append(condition)
        result = work()
        self._path.pop()
        return result

    def branch(
        self, condition: Truth, then: Callable[[], None], otherwise: Callable[[], None]
    ) -> None:
        before, after = self.variables, []
        for taken, arm in (condition, then), (negation(condition), otherwise):
            self._variables = dict(before)
            self.given(taken, arm)
            if self._variables is not None:
                after.append(self._variables)
        self._variables = _merged(condition, *after) if len(after) == 2 else next(iter(after), None)

    def leave(self) -> None:
        """Return from the running function."""
        self._exits.append((all_of(*self._path[self._entry :]), self.variables))
        if not self._entry and self._first_return is False:
            self._first_return = all_of(*self._path)
        self._variables = None

    def call(self, variables: Mapping[Hashable, Term], body: Callable[[], None]) -> Variables:
        """Run a function that starts with these variables, and give those that it ends with."""
        caller = self._variables, self._exits, self._entry
        self._variables, self._exits, self._entry = dict(variables), [], len(self._path)
        passed = self._first_return
        body()
        if self._variables is not None:
            self.leave()
        # An exit's condition does not exclude those before it: the first that holds is taken.
        _, result = self._exits.pop()
        for condition, earlier in reversed(self._exits):
            result = _merged(condition, earlier, result)
        self._variables, self._exits, self._entry = caller
        self._first_return = passed
        return result
