"""The header and the source file for a Kernel."""

import re
from collections.abc import Iterable, Iterator

from marvel_gen.codegen import interface
from marvel_gen.codegen.c.literals import integer_type, literal
from marvel_gen.codegen.c.names import Names
from marvel_gen.codegen.c.statements import (
    StatementPrinter,
    constant_name,
    threshold_test,
    variable_names,
)
from marvel_gen.codegen.c.tables import TreePrinter, unsigned_table
from marvel_gen.codegen.interface import MASK, PROVED, STEPS, UNSIGNED, VALID, Role, Slot
from marvel_gen.codegen.outline import Outline
from marvel_gen.codegen.templates import commented, common_context, printable, template
from marvel_gen.codegen.trees import Tree, trees_in
from marvel_gen.problem.model import Problem
from marvel_gen.program import sigmoid
from marvel_gen.program.kernel import Branch, Command, Constant, Input, Kernel, walk

_WIDTH = 100
_TYPES = {"fixed": "int32_t", "float32": "float", "float64": "double"}
# Where a long line of code may break, best first.
_BREAKS = [re.compile(pattern) for pattern in (r" (?=\|\| |&& )", r" (?=[-+] )", r"(?<=,) ")]


def print_c(problem: Problem, kernel: Kernel, name: str, proved: bool) -> dict[str, str]:
    unit = _Unit(problem, kernel, name)
    context = common_context(problem, kernel, name, proved)
    context |= {"c": unit, "real": unit.real, "comment": _comment}
    step = template("c/step.c.j2").render(context)
    sigmoid_body = unit.sigmoid() if "sigmoid(" in step else []
    called = set(re.findall(r"(\w+)\(", "\n".join([step, *sigmoid_body])))
    if "at_most" in called:
        called |= {"rank", "rank_neg"}
    source = template("c/source.c.j2").render(
        context,
        step=_wrapped(step),
        sigmoid=sigmoid_body,
        called=called,
        table=unsigned_table("sigmoid_table", sigmoid.TABLE),
    )
    return {unit.names.header: template("c/header.h.j2").render(context), unit.names.source: source}


def _inert(text: str) -> str:
    """Text that cannot end its comment, open another, splice lines or form a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=[*/])|(?<=\?)(?=\?)", " ", printable(text)).rstrip()


def _comment(lines: Iterable[str]) -> str:
    """The inner lines of a block comment."""
    return commented(map(_inert, lines), " * ", _WIDTH)


def _wrapped(code: str) -> str:
    return "\n".join(row for line in code.splitlines() for row in _rows(line))


def _rows(line: str) -> Iterator[str]:
    hanging = " " * (len(line) - len(line.lstrip()) + 4)
    while len(line) > _WIDTH:
        places = ([*pattern.finditer(line, len(hanging) + 1, _WIDTH + 3)] for pattern in _BREAKS)
        if not (found := next(filter(None, places), None)):
            break
        yield line[: found[-1].start()]
        line = hanging + line[found[-1].end() :]
    yield line


def count_types(kernel: Kernel) -> dict[Slot, str]:
    """The state's members that are not of the Kernel's number format."""
    largest = {MASK: 1 << len(kernel.inputs) - 1, STEPS: kernel.proved_steps or 0}
    return {slot: integer_type(count) for slot, count in largest.items()}


def most_turns(kernel: Kernel) -> int:
    """How often any one loop of the code can go round."""
    return max((tree.depth for _, tree in _tabled(Outline(kernel))), default=0)


def _tabled(outline: Outline) -> Iterable[tuple[Branch, Tree]]:
    """The branches that are printed as tables."""
    kernel = outline.kernel
    return trees_in(outline.body, kernel.format) if kernel.optimize == "size" else ()


class _Unit(Outline):
    """What the templates ask about one controller."""

    def __init__(self, problem: Problem, kernel: Kernel, name: str) -> None:
        super().__init__(kernel)
        self.problem, self.names = problem, Names(kernel, name)
        self.real = _TYPES[kernel.format.name]
        self.mask_type = count_types(kernel)[MASK]
        self.exports = interface.exports(problem, kernel)
        self.trees = {
            id(branch): TreePrinter(tree, index, kernel.format, self.real)
            for index, (branch, tree) in enumerate(_tabled(self))
        }
        self.constants = {
            named: node.value
            for node in walk(self.body, self.trees)
            if isinstance(node, Constant) and (named := constant_name(node))
        }
        self.variables = self.names.variables(
            [*self.results, *self.constants, *variable_names(self.body)]
        )

    def literal(self, value: float) -> str:
        return literal(value, self.kernel.format)

    def field(self, role: Role, signal: str = "") -> str:
        return self.names.fields[Slot(role, signal)]

    def macro(self, role: Role, signal: str = "") -> str:
        return self.names.macro(Slot(role, signal))

    def definitions(self, signals: Iterable[str], *roles: Role) -> str:
        slots = [Slot(role, signal) for signal in signals for role in roles]
        macros = {self.names.macro(s): self._exported(s) for s in slots if s in self.exports}
        width = max(map(len, macros))
        return "\n".join(f"#define {macro:{width}} {value}" for macro, value in macros.items())

    def _exported(self, slot: Slot) -> str:
        match self.exports[slot]:
            case str(text):
                return f'"{text}"'
            case int(count) if slot.role in UNSIGNED:
                return f"0x{count:X}u" if slot.role is Role.BIT else f"{count}u"
            case number:
                return f"({self.literal(number)})" if number < 0 else self.literal(number)

    def members(self, group: str) -> Iterator[str]:
        slots = {
            "sensors": interface.reading_slots,
            "commands": interface.command_slots,
            "state": interface.state_slots,
        }[group](self.kernel)
        types, scalings = count_types(self.kernel), interface.scalings(self.kernel)
        for slot in slots:
            scaling = scalings.get(slot)
            notes = *self._notes(slot), f"value = {scaling}" if scaling else ""
            note = _inert(", ".join(filter(None, notes)))
            member = f"{types.get(slot, self.real)} {self.names.fields[slot]};"
            yield f"{member} /* {note} */" if note else member

    def _notes(self, slot: Slot) -> Iterator[str]:
        if slot.role is not Role.HELD and slot.signal not in ("", self.names.fields[slot]):
            yield f"the problem's {slot.signal}"
        match slot.role:
            case Role.READING:
                yield self.problem.sensors[slot.signal].unit
            case Role.COMMAND:
                yield self.problem.actuators[slot.signal].unit
            case Role.HELD:
                yield "repeated after a bad reading"
            case Role.STEPS:
                yield f"steps since init, up to {self.macro(Role.PROVED_STEPS)}"
            case Role.MASK:
                yield "the _BIT of each sensor behind the last status 1 or 2"

    def _beyond(self, value: str, relation: str, slot: Slot) -> str:
        if self.is_fixed:
            return f"{value} {relation} {self.names.macro(slot)}"
        limit, zero = float(self.exports[slot]), self.literal(0.0)
        return threshold_test(value, relation, self.names.macro(slot), limit, zero)

    def _outside(self, given: Input, roles: tuple[Role, Role]) -> str:
        """True of every infinity and NaN too, since their bits lie beyond all others."""
        reading = f"in->{self.field(Role.READING, given.name)}"
        low, high = (Slot(role, given.name) for role in roles)
        return f"({self._beyond(reading, '<', low)}) || ({self._beyond(reading, '>', high)})"

    def is_outside_proof(self, given: Input) -> str:
        return self._outside(given, PROVED)

    def is_bad(self, given: Input) -> str:
        if given.valid:
            return self._outside(given, VALID)
        return f"!is_finite(in->{self.field(Role.READING, given.name)})"

    def law(self) -> Iterator[str]:
        for name, value in self.constants.items():
            yield f"const {self.real} {self.variables[name]} = {self.literal(value)};"
        for memory in self.kernel.memory:
            if memory.name in self.needed:
                stored = self.field(Role.MEMORY, memory.name)
                yield f"{self.real} {self.variables[memory.name]} = state->{stored};"
        readings = {i.name: f"in->{self.field(Role.READING, i.name)}" for i in self.kernel.inputs}
        printer = StatementPrinter(
            self.kernel.format, self.real, self.variables, readings, self.trees
        )
        yield from printer.body(self.body, self.needed, set(self.results))

    def results_are_finite(self) -> str:
        return " && ".join(f"is_finite({self.variables[name]})" for name in self.unsure_results())

    def clips(self, command: Command) -> Iterator[tuple[str, str]]:
        """A test and a limit, for each limit that the law can pass."""
        for relation, limit in self.passable_limits(command):
            test = self._beyond(self.variables[command.name], relation, limit)
            yield test, self.names.macro(limit)

    def sigmoid(self) -> list[str]:
        routine = sigmoid.sigmoid_routine(self.kernel.format)
        variables = {name: name for name in variable_names(routine)}
        printer = StatementPrinter(self.kernel.format, self.real, variables, {}, {})
        body = printer.body(routine, {sigmoid.ARGUMENT}, {sigmoid.RESULT})
        return [*body, f"return {sigmoid.RESULT};"]
