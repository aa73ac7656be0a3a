"""Writing a problem's text again with another controller. All else stays, comments too."""

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tomlkit
from tomlkit.items import Item

from marvel_gen.problem.model import Branches, Problem
from marvel_gen.problem.parsing import in_python_spelling, parse_python
from marvel_gen.program.lowering import controller_of
from marvel_gen.program.syntax import program_source
from marvel_gen.synthesis.knobs import Knob

_UNPROVED = "# UNPROVED: the best attempt of a search that did not end in a proof.\n"
_SIGN_BEFORE = re.compile(r"([+\-\N{MINUS SIGN}\N{EN DASH}])(\s*)$")
_FACTOR_AFTER = re.compile(r"\s*[*\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}]\s*(\w+)")


class Change(NamedTuple):
    """A literal is named by its place, and its values include the sign written before it."""

    name: str
    old: float
    new: float


def with_controller(
    problem: Problem,
    *,
    program: str | None = None,
    branches: Branches | None = None,
    gains: Mapping[str, float] | None = None,
    memory: Mapping[str, float] | None = None,
) -> str:
    """The text with these parts of [controller] replaced. `gains` gives new values to some."""
    document: Any = tomlkit.parse(problem.text.removeprefix(_UNPROVED))
    table, old = document.setdefault("controller", tomlkit.table()), problem.controller
    if branches and branches != (old.branches if old else "hard"):
        table["branches"] = branches
    if program is not None:
        table["program"] = program_value(program)
    if old and gains:
        for key, name in zip(list(table["gains"]), old.gains, strict=True):
            if name in gains and isinstance(table["gains"][key], dict):
                table["gains"][key]["value"] = gains[name]
            elif name in gains:
                table["gains"][key] = gains[name]
    if memory:
        table["memory"] = dict(memory)
    elif memory is not None:
        table.pop("memory", None)
    return tomlkit.dumps(document)


def without_controller(problem: Problem) -> str:
    document = tomlkit.parse(problem.text)
    document.pop("controller", None)
    return tomlkit.dumps(document)


def program_value(program: str) -> Item:
    """As TOML. A program of several lines begins on a line of its own."""
    written = tomlkit.string(program, multiline="\n" in program).as_string()
    return tomlkit.value(re.sub('^"""(?!\n)', '"""\n', written))


def marked_unproved(text: str) -> str:
    """`with_controller` takes the mark off again."""
    return _UNPROVED + text.removeprefix(_UNPROVED)


def retuned(
    problem: Problem, knobs: Sequence[Knob], values: Sequence[float], branches: Branches
) -> tuple[str, list[Change]]:
    """The text with each knob at its value, and what that changed."""
    moved = [(knob, new) for knob, new in zip(knobs, values, strict=True) if new != knob.value]
    gains = [Change(k.key, k.value, new) for k, new in moved if isinstance(k.key, str)]
    program = _Program(controller_of(problem).program)
    # From the end, so that the places of the others stay right.
    literals = [
        program.replace(k.key, k.value, new) for k, new in moved[::-1] if isinstance(k.key, tuple)
    ]
    text = with_controller(
        problem,
        program="".join(program.lines) if literals else None,
        branches=branches,
        gains={change.name: change.new for change in gains},
    )
    return text, gains + literals[::-1]


class _Program:
    def __init__(self, program: str) -> None:
        source = program_source(program)
        self.lines, self._parsed_lines = _lines(program), _lines(source)
        self._written_lines = list(self.lines)
        nodes = [node for statement in parse_python(source) for node in ast.walk(statement)]
        self._ends = {
            (node.lineno, node.col_offset): node.end_col_offset or 0
            for node in nodes
            if isinstance(node, ast.Constant)
        }
        self._after_unary = {
            (node.operand.lineno, node.operand.col_offset)
            for node in nodes
            if isinstance(node, ast.UnaryOp)
        }

    def replace(self, position: tuple[int, int], old: float, new: float) -> Change:
        """A change of sign goes into the sign before the literal, so that `+ -2` never appears."""
        number, line = position[0], self.lines[position[0] - 1]
        start, end = (self._column(number, at) for at in (position[1], self._ends[position]))
        before, after = line[:start], line[end:]
        sign = _SIGN_BEFORE.search(before)
        flip = -1 if sign and sign[1] != "+" else 1
        if sign and new < 0:
            opposite = "-" if flip > 0 else "" if position in self._after_unary else "+"
            before = before[: sign.start()] + opposite + sign[2]
        written = repr(abs(new) if sign else new + 0.0).removesuffix(".0")
        self.lines[number - 1] = before + written + after
        factor = _FACTOR_AFTER.match(after)
        place = f"factor of {factor[1]}" if factor else f"column {start + 1}"
        return Change(f"line {number}, {place}", flip * old, flip * new)

    def _column(self, number: int, offset: int) -> int:
        """From bytes into a parsed line, which is dedented and respelt, to the user's column."""
        line = self._written_lines[number - 1]
        remaining, column = len(self._parsed_lines[number - 1].encode()) - offset, len(line)
        while remaining > 0:
            column -= 1
            remaining -= len(in_python_spelling(line[column]).encode())
        return column


def _lines(text: str) -> list[str]:
    """Split where Python's parser does, which `str.splitlines` does not."""
    return [line.decode() for line in text.encode().splitlines(keepends=True)]
