"""Computations that can be paused, so that several can take turns and any can be dropped."""

from collections.abc import Generator
from typing import Generic, TypeAlias, TypeVar

from marvel_gen.parallel.stopping import checkpoint

Result = TypeVar("Result")
Working: TypeAlias = Generator[int, None, Result]  # yields the work that it has just done


class Task(Generic[Result]):
    result: Result  # once `done`

    def __init__(self, working: Working[Result]) -> None:
        self._working = working
        self.done = False

    def advance(self) -> int:
        """Do a little more, and say how much."""
        checkpoint()
        try:
            return next(self._working)
        except StopIteration as stopped:
            self.done, self.result = True, stopped.value
            return 0

    def finish(self) -> Result:
        while not self.done:
            self.advance()
        return self.result
