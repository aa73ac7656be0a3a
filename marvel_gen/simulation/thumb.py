"""Bounds on a function's stack and instructions, from objdump's listing of Thumb code."""

import re
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

_LINE = re.compile(r"^(\w+) <(\S+)>:$|^ *(\w+):\t([a-z]\w*)\S*\t?([^@;\n]*)", re.MULTILINE)
_CONDITION = "(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
_TRANSFER = re.compile(rf"(b|bl|bx|pop|ldmia|ldr|mov){_CONDITION}|(cbn?z)")
_LIBRARY = "__"  # how the names of the compiler's routines start


class _Instruction(NamedTuple):
    function: str
    following: tuple[int, ...]  # within this call
    callee: int | None
    pushed: int | None  # bytes; None if a register decides


def _pushed(mnemonic: str, operands: str) -> int | None:
    if mnemonic in ("push", "vpush") or (mnemonic == "stmdb" and operands.startswith("sp!")):
        spans = re.findall(r"(\w)(\d*)\w*(?:-\w(\d+))?", operands.partition("{")[2])
        sizes = ((8 if kind == "d" else 4, int(b) - int(a) + 1 if b else 1) for kind, a, b in spans)
        return sum(size * count for size, count in sizes)
    if found := re.search(r"\[sp, #-(\d+)\]!", operands):
        return int(found[1])
    if operands.startswith("sp, ") and mnemonic.startswith(("sub", "add", "mov")):
        amount = re.search(r"#(\d+)", operands)
        return int(amount[1]) * mnemonic.startswith("sub") if amount else None
    return 0


class Listing:
    """`turns` is how often any one loop outside the library may go round."""

    def __init__(self, text: str, turns: int) -> None:
        self._turns = turns
        self._entries: dict[str, int] = {}
        self._code: dict[int, _Instruction] = {}
        lines = []
        for start, symbol, address, mnemonic, operands in _LINE.findall(text):
            if symbol:
                self._entries[function := symbol] = int(start, 16)
            else:
                lines.append((int(address, 16), function, mnemonic, operands))
        for line, after in zip(lines, [*lines[1:], None], strict=True):
            self._add(*line, after[:1] if after else ())

    def _add(
        self, at: int, function: str, mnemonic: str, operands: str, on: tuple[int, ...]
    ) -> None:
        """`on` has the address of the next instruction in the listing, if there is one."""
        callee, transfer = None, _TRANSFER.fullmatch(mnemonic)
        kind, is_conditional = (transfer[1], transfer[2] or transfer[3]) if transfer else ("", "")
        if transfer and (target := re.search(r"(\w+) <([^+>]+)", operands)):
            if target[2] == function:  # in a long function, `bl` is also a far jump
                on = (int(target[1], 16), *(on if is_conditional else ()))
            else:
                callee, on = int(target[1], 16), on if kind == "bl" or is_conditional else ()
        elif transfer and not is_conditional and (kind == "bx" or re.search(r"^pc|pc}", operands)):
            on = ()
        self._code[at] = _Instruction(function, on, callee, _pushed(mnemonic, operands))

    def _reached(self, *starts: int) -> set[int]:
        reached, pending = set(), list(starts)
        while pending:
            if (at := pending.pop()) not in reached:
                reached.add(at)
                pending += self._code[at].following
        return reached

    def stack(self, function: str) -> int | None:
        return self._stack(self._entries[function], frozenset())

    def _stack(self, entry: int, callers: frozenset[int]) -> int | None:
        """As if every push were made, and then the deepest call."""
        function = self._code[entry].function
        own = (at for at, instruction in self._code.items() if instruction.function == function)
        body = [self._code[at] for at in self._reached(*own)]
        callees = {i.callee for i in body if i.callee is not None} - callers
        pushes = [i.pushed for i in body]
        deeper = [self._stack(callee, callers | {entry}) for callee in callees]
        if None in pushes or None in deeper:
            return None
        return sum(filter(None, pushes)) + max(filter(None, deeper), default=0)

    def longest_path(self, function: str) -> tuple[int, int]:
        """The most instructions outside the library, and the most calls of it."""
        entry = self._entries[function]
        return self._longest(entry, library=False), self._longest(entry, library=True)

    def _longest(self, entry: int, library: bool) -> int:
        """Each loop counts as one node, which runs all of its instructions on every turn."""
        graph = {at: set(self._code[at].following) for at in self._reached(entry)}
        weights = {at: self._weight(self._code[at].callee, library) for at in graph}
        looped = set()
        while True:
            try:
                order = list(TopologicalSorter(graph).static_order())
                break
            except CycleError as error:
                kept, *rest = sorted(cycle := set(error.args[1]))
                graph[kept] = set().union(*(graph.pop(at) for at in cycle)) - cycle
                graph = {at: {kept if t in cycle else t for t in to} for at, to in graph.items()}
                weights[kept] += sum(weights[at] for at in rest)
                looped.add(kept)
        most: dict[int, int] = {}
        for at in order:
            own = weights[at] * (self._turns + 1 if at in looped else 1)
            most[at] = own + max((most[to] for to in graph[at]), default=0)
        return max(most.values())

    def _weight(self, callee: int | None, library: bool) -> int:
        if callee is None:
            return int(not library)
        if self._code[callee].function.startswith(_LIBRARY):
            return 1
        return int(not library) + self._longest(callee, library)
