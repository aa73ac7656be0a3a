"""The module for a Kernel."""

import keyword
import re
import textwrap
from collections.abc import Iterable, Iterator

from marvel_gen.codegen import interface
from marvel_gen.codegen.interface import LIMITS, PROVED, VALID, Role, Slot
from marvel_gen.codegen.micropython.names import attributes, export_names, module_file
from marvel_gen.codegen.micropython.numbers import as_code, in_decimal
from marvel_gen.codegen.micropython.selftest import table
from marvel_gen.codegen.micropython.statements import FUNCTIONS, StatementPrinter, bytecode_size
from marvel_gen.codegen.pruning import extents, pruned
from marvel_gen.codegen.spelling import identifiers, in_ascii
from marvel_gen.codegen.templates import banner, template, verdict
from marvel_gen.errors import InputError
from marvel_gen.problem.expressions import Name
from marvel_gen.problem.model import Problem
from marvel_gen.program import sigmoid
from marvel_gen.program.kernel import (
    Assign,
    Command,
    Constant,
    Input,
    Kernel,
    Reading,
    Status,
    Variable,
    walk,
)
from marvel_gen.program.lowering import controller_of

_WIDTH = 100
_OURS = {"self", "sensors", "commands", "bad", "outside", "status", "isfinite", "equal", "super"}
_LONGEST_JUMP = 16_383  # bytes of bytecode; a step jumps over its law after a bad reading
_BYTES_A_RESULT = 60  # to load, check, clip and store it


def print_micropython(problem: Problem, kernel: Kernel, name: str, proved: bool) -> dict[str, str]:
    module = _Module(problem, kernel)
    context = {
        "py": module,
        "name": name,
        "kernel": kernel,
        "banner": banner(problem, kernel.build, name),
        "verdict": verdict(problem, proved),
        "program": textwrap.dedent(controller_of(problem).program).strip("\n").splitlines(),
        "comment": _comment,
        "Role": Role,
        "Status": Status,
    }
    # What the class uses decides which functions and constants come before it.
    controller = template("micropython/controller.py.j2").render(context)
    sigmoid_body = module.sigmoid() if "sigmoid(" in controller else []
    called = set(re.findall(r"(\w+)\(", "\n".join([controller, *sigmoid_body])))
    functions = template("micropython/functions.py.j2").render(
        context, sigmoid=sigmoid_body, called=called
    )
    text = template("micropython/module.py.j2").render(
        context, called=called, definitions=functions + controller
    )
    self_test = template("micropython/selftest.py.j2").render(context, rows=table(kernel))
    return {module_file(name): text, f"{name}_selftest.py": self_test}


def _inert(text: str) -> str:
    """Text that cannot end its comment, nor name the file's encoding."""
    printable = re.sub(r"[^ -~]|\\", " ", in_ascii(text).expandtabs(4))
    return re.sub("(?<=coding)(?=[:=])", " ", printable)


def _comment(lines: Iterable[str]) -> str:
    rows = []
    for line in map(_inert, lines):
        hanging = " " * (len(line) - len(line.lstrip(" -")) + 2)
        wrapped = textwrap.wrap(line, _WIDTH - 2, subsequent_indent=hanging, break_on_hyphens=False)
        rows += wrapped or [""]
    return "\n".join(f"# {row}".rstrip() for row in rows)


class _Module:
    """What the templates ask about one controller."""

    def __init__(self, problem: Problem, kernel: Kernel) -> None:
        self.problem, self.kernel = problem, kernel
        self.exports = interface.exports(problem, kernel)
        self._export_names, self._attributes = export_names(self.exports), attributes(kernel)
        self.results = [*{c.name: c for c in kernel.commands} | {m.name: m for m in kernel.memory}]
        self.body, self.needed = pruned(kernel.body, set(self.results))
        size = bytecode_size(self.body) + _BYTES_A_RESULT * (len(self.results) + 1)
        if size > _LONGEST_JUMP:
            cause = f"the law takes about {size} bytes, and MicroPython compiles {_LONGEST_JUMP}"
            raise InputError(cause, "Use a smaller program, or --target c.", file=problem.source)
        self.extents = extents(kernel)
        taken = {*_OURS, *keyword.kwlist, *FUNCTIONS.values(), *Status.__members__}
        taken |= set(self._export_names.values())
        self.readings = identifiers((given.name for given in kernel.inputs), taken.__contains__)
        taken |= set(self.readings.values())
        assigned = [node.name for node in walk(self.body) if isinstance(node, Assign)]
        self.variables = identifiers([*self.results, *assigned], taken.__contains__)
        self._constants: dict[str, float] = {}

    def attribute(self, role: Role, signal: str = "") -> str:
        return f"self.{self._attributes[Slot(role, signal)]}"

    def export(self, role: Role, signal: str = "") -> str:
        return self._export_names[Slot(role, signal)]

    def constant(self, value: float, label: str = "") -> str:
        """The name of a constant of the module, such as `_kp`, `_0_25` or `_neg_3`."""
        if not label:
            decimal = in_decimal(value, self.kernel.format).replace("+", "")
            label = decimal.replace("-", "neg_").replace(".", "_").replace("eneg", "e")
        name = f"_{label}"
        while self._constants.setdefault(name, value) != value:
            name += "_"
        return name

    def _definition(self, name: str, value: interface.Export) -> str:
        if isinstance(value, float):
            return f"{name} = {as_code(value)}  # {in_decimal(value, self.kernel.format)}"
        return f'{name} = "{value}"' if isinstance(value, str) else f"{name} = {value}"

    def export_definitions(self) -> list[str]:
        return [self._definition(self._export_names[s], v) for s, v in self.exports.items()]

    def constant_definitions(self) -> list[str]:
        return [self._definition(name, value) for name, value in self._constants.items()]

    def signals(self) -> Iterator[str]:
        sensors = [(name, sensor.unit) for name, sensor in self.problem.sensors.items()]
        commands = [(name, actuator.unit) for name, actuator in self.problem.actuators.items()]
        for group, signals in ("sensors", sensors), ("commands", commands):
            for index, words in enumerate(signals):
                yield f"  {group}[{index}]: {', '.join(filter(None, words))}"

    def sensor_list(self) -> str:
        names = [self.readings[given.name] for given in self.kernel.inputs]
        return ", ".join(names) if len(names) > 1 else f"({names[0]},)"

    def _outside(self, given: Input, roles: tuple[Role, Role]) -> str:
        low, high = (self.export(role, given.name) for role in roles)
        return f"not {low} <= {self.readings[given.name]} <= {high}"

    def is_outside_proof(self, given: Input) -> str:
        return self._outside(given, PROVED)

    def is_bad(self, given: Input) -> str:
        if given.valid:
            return self._outside(given, VALID)
        return f"not isfinite({self.readings[given.name]})"

    @staticmethod
    def proved_is_good(given: Input) -> bool:
        """Can the test for a bad reading be skipped inside the proved range?"""
        if given.proved and given.valid:
            return given.valid[0] <= given.proved[0] and given.proved[1] <= given.valid[1]
        return bool(given.proved)

    def _spell(self, leaf: Constant | Reading | Variable) -> str:
        match leaf:
            case Constant(value, Name(name)):
                return self.constant(value, in_ascii(name).lstrip("_"))
            case Constant(value):
                return self.constant(value)
        return (self.readings if isinstance(leaf, Reading) else self.variables)[leaf.name]

    def law(self) -> Iterator[str]:
        for memory in self.kernel.memory:
            if memory.name in self.needed:
                yield f"{self.variables[memory.name]} = {self.attribute(Role.MEMORY, memory.name)}"
        yield from StatementPrinter(self._spell).block(self.body)

    def results_are_finite(self) -> str:
        unsure = [name for name in self.results if not self.extents[name]]
        return " and ".join(f"isfinite({self.variables[name]})" for name in unsure)

    def clips(self, command: Command) -> Iterator[tuple[str, str]]:
        """A relation and a limit, for each limit that the law can pass."""
        if command.limits:
            low, high = self.extents[command.name] or (-float("inf"), float("inf"))
            passes = low < command.limits[0], high > command.limits[1]
            for role, relation, can_pass in zip(LIMITS, "<>", passes, strict=True):
                if can_pass:
                    yield relation, self.export(role, command.name)

    def sigmoid(self) -> list[str]:
        printer = StatementPrinter(
            lambda leaf: self.constant(leaf.value) if isinstance(leaf, Constant) else leaf.name
        )
        body = printer.block(sigmoid.sigmoid_routine(self.kernel.format))
        return [*body, f"return {sigmoid.RESULT}"]
