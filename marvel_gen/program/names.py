"""Names for what lowering adds, kept apart from the user's."""

from collections import Counter
from collections.abc import Iterable


class NamePool:
    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._uses: Counter[str] = Counter()

    def fresh(self, wish: str) -> str:
        name = wish
        while name in self._taken:
            self._uses[wish] += 1
            name = f"{wish}_{self._uses[wish] + 1}"
        self._taken.add(name)
        return name
