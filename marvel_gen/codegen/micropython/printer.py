"""The module for a Kernel, its viper twin in fixed point, and their self-test."""

import keyword
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from marvel_gen.codegen import interface
from marvel_gen.codegen.interface import PROVED, VALID, Role, Slot
from marvel_gen.codegen.micropython import selftest
from marvel_gen.codegen.micropython.flattening import flattened
from marvel_gen.codegen.micropython.names import attributes, export_names, module_files
from marvel_gen.codegen.micropython.numbers import as_code, in_decimal
from marvel_gen.codegen.micropython.sizes import require_room
from marvel_gen.codegen.micropython.statements import FUNCTIONS, Dialect, Leaf, StatementPrinter
from marvel_gen.codegen.outline import Outline
from marvel_gen.codegen.spelling import identifiers, in_ascii
from marvel_gen.codegen.templates import commented, common_context, printable, template
from marvel_gen.errors import located
from marvel_gen.problem.expressions import Name
from marvel_gen.problem.model import Problem
from marvel_gen.program import sigmoid
from marvel_gen.program.counts import FIXED
from marvel_gen.program.kernel import (
    Assign,
    Constant,
    Input,
    Kernel,
    Reading,
    Statement,
    Status,
    walk,
)

_WIDTH = 100
# What a step names besides the user's signals, and two names that MicroPython's compiler minds.
_OURS = "self sensors commands bad outside steps status isfinite equal int const super"


def print_micropython(problem: Problem, kernel: Kernel, name: str, proved: bool) -> dict[str, str]:
    context = common_context(problem, kernel, name, proved) | {"comment": _comment}
    dialects = [Dialect.INTEGERS, Dialect.VIPER] if kernel.format is FIXED else [Dialect.FLOATS]
    files = {
        file: _Module(problem, kernel, dialect).text(context)
        for file, dialect in zip(module_files(name, kernel), dialects, strict=True)
    }
    self_test = template("micropython/selftest.py.j2").render(
        context, modules=files, rows=selftest.table(kernel)
    )
    return files | {f"{name}_selftest.py": self_test}


def _inert(text: str) -> str:
    """Text that cannot end its comment, nor name the file's encoding."""
    return re.sub("(?<=coding)(?=[:=])", " ", printable(text))


def _comment(lines: Iterable[str]) -> str:
    return commented(map(_inert, lines), "# ", _WIDTH)


class _Module(Outline):
    """What the templates ask about one controller."""

    def __init__(self, problem: Problem, kernel: Kernel, dialect: Dialect) -> None:
        super().__init__(kernel)
        self.problem, self.dialect, self.body = problem, dialect, self._printable(self.body)
        with located(file=problem.source):
            require_room(kernel, self.body)
        self._exports = interface.exports(problem, kernel)
        self.export_names, self._attributes = export_names(self._exports), attributes(kernel)
        taken = {*_OURS.split(), *keyword.kwlist, *FUNCTIONS.values(), *Status.__members__}
        taken |= set(self.export_names.values())
        self.readings = identifiers((given.name for given in kernel.inputs), taken.__contains__)
        taken |= set(self.readings.values())
        assigned = [node.name for node in walk(self.body) if isinstance(node, Assign)]
        self.variables = identifiers([*self.results, *assigned], taken.__contains__)
        self._constants: dict[str, float] = {}

    def _printable(self, statements: Sequence[Statement]) -> list[Statement]:
        return flattened(statements, self.results) if self.is_fixed else list(statements)

    def text(self, shared: Mapping[str, object]) -> str:
        """Written from the end, since what the class uses decides what comes before it."""
        context = {**shared, "py": self, "is_viper": self.dialect is Dialect.VIPER}
        controller = template("micropython/controller.py.j2").render(context)
        sigmoid_body = self._sigmoid() if re.search(r"\bsigmoid\(", controller) else []
        context["called"] = set(re.findall(r"(\w+)\(", "\n".join([controller, *sigmoid_body])))
        functions = template("micropython/functions.py.j2").render(context, sigmoid=sigmoid_body)
        return template("micropython/module.py.j2").render(
            context, definitions=functions + controller
        )

    def attribute(self, role: Role, signal: str = "") -> str:
        return f"self.{self._attributes[Slot(role, signal)]}"

    def export(self, role: Role, signal: str = "") -> str:
        return self.export_names[Slot(role, signal)]

    def constant(self, value: float, label: str = "") -> str:
        """A count, or the name of a float of the module, such as `_kp`, `_0_25` or `_neg_3`."""
        if self.is_fixed:
            return str(int(value))
        if not label:
            decimal = in_decimal(value, self.kernel.format).replace("+", "")
            label = decimal.replace("-", "neg_").replace(".", "_").replace("eneg", "e")
        name = f"_{label}"
        while self._constants.setdefault(name, value) != value:
            name += "_"
        return name

    def definition(self, name: str, value: interface.Export) -> str:
        match value:
            case str():
                return f'{name} = "{value}"'
            case float():
                return f"{name} = {as_code(value)}  # {in_decimal(value, self.kernel.format)}"
        return f"{name} = const({value})" if self.is_fixed else f"{name} = {value}"

    def export_definitions(self) -> list[str]:
        return [self.definition(self.export_names[s], value) for s, value in self._exports.items()]

    def constant_definitions(self) -> list[str]:
        return [self.definition(name, value) for name, value in self._constants.items()]

    def signals(self) -> Iterator[str]:
        """A line about each item of the two sequences, and each memory that holds counts."""
        problem, scalings = self.problem, interface.scalings(self.kernel)

        def line(place: str, slot: Slot, unit: str = "") -> str:
            scaling = f"value = {scalings[slot]}" if scalings[slot] else ""
            return f"  {place}: {', '.join(filter(None, [slot.signal, unit, scaling]))}"

        for index, slot in enumerate(interface.reading_slots(self.kernel)):
            yield line(f"sensors[{index}]", slot, problem.sensors[slot.signal].unit)
        for index, slot in enumerate(interface.command_slots(self.kernel)):
            yield line(f"commands[{index}]", slot, problem.actuators[slot.signal].unit)
        for slot, attribute in self._attributes.items():
            if scalings.get(slot):
                yield line(f"Controller().{attribute}", slot)

    def reading_loads(self) -> list[str]:
        names = [self.readings[given.name] for given in self.kernel.inputs]
        if self.dialect is Dialect.VIPER:
            return [f"{name} = int(sensors[{index}])" for index, name in enumerate(names)]
        return [f"{', '.join(names) if len(names) > 1 else f'({names[0]},)'} = sensors"]

    def _outside(self, given: Input, roles: tuple[Role, Role]) -> str:
        x, (low, high) = self.readings[given.name], (self.export(r, given.name) for r in roles)
        return f"{x} < {low} or {x} > {high}" if self.is_fixed else f"not {low} <= {x} <= {high}"

    def is_outside_proof(self, given: Input) -> str:
        return self._outside(given, PROVED)

    def is_bad(self, given: Input) -> str:
        if given.valid:
            return self._outside(given, VALID)
        return f"not isfinite({self.readings[given.name]})"

    def _spell(self, leaf: Leaf) -> str:
        match leaf:
            case Constant(value, Name(name)):
                return self.constant(value, in_ascii(name).lstrip("_"))
            case Constant(value):
                return self.constant(value)
        return (self.readings if isinstance(leaf, Reading) else self.variables)[leaf.name]

    def law(self) -> Iterator[str]:
        for memory in self.kernel.memory:
            if memory.name in self.needed:
                stored = self.dialect.unboxed(self.attribute(Role.MEMORY, memory.name))
                yield f"{self.variables[memory.name]} = {stored}"
        yield from StatementPrinter(self.dialect, self._spell).block(self.body)

    def results_are_finite(self) -> str:
        return " and ".join(f"isfinite({self.variables[name]})" for name in self.unsure_results())

    def _sigmoid(self) -> list[str]:
        def spell(leaf: Leaf) -> str:
            return self.constant(leaf.value) if isinstance(leaf, Constant) else leaf.name

        routine = self._printable(sigmoid.sigmoid_routine(self.kernel.format))
        return [*StatementPrinter(self.dialect, spell).block(routine), f"return {sigmoid.RESULT}"]
