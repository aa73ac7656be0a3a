"""The emitted module, read back with `ast`. Anything that is not modelled is a fault."""

import ast
import math
import re
from collections.abc import Collection, Mapping

from marvel_gen.codegen.floats import Floats
from marvel_gen.codegen.interface import (
    STATUS,
    Export,
    Slot,
    command_slots,
    reading_slots,
)
from marvel_gen.codegen.machine import Machine
from marvel_gen.codegen.micropython.execution import Call, Scope, parameters, unknown
from marvel_gen.codegen.micropython.names import attributes, export_names, module_file
from marvel_gen.codegen.terms import CodeFault, Term
from marvel_gen.program.kernel import Kernel, Status

_FROM_MATH = {"copysign", "isfinite", "ldexp"}
_BUILT_IN = {"float", "max", "min"}
_LONGEST_NAME = 255  # that every port can intern


class PythonCode:
    def __init__(
        self,
        files: Mapping[str, str],
        kernel: Kernel,
        name: str,
        exported: Collection[Slot],
        numbers: Floats,
        machine: Machine,
    ) -> None:
        self._format, self._exports = kernel.format, export_names(exported)
        self._methods: dict[str, ast.FunctionDef] = {}
        self._scope = Scope(
            numbers,
            machine,
            {attribute: slot for slot, attribute in attributes(kernel).items()},
            reading_slots(kernel),
            command_slots(kernel),
            library=set(_BUILT_IN),
        )
        self._bound = set(_BUILT_IN)
        for statement in _parse(files, module_file(name)).body:
            self._define(statement)
        if self._methods.keys() != {"__init__", "step"}:
            raise CodeFault("there is no `Controller` with just `__init__` and `step`")
        for status in Status:
            if repr(self._scope.constants.get(status.name)) != repr(status.value):
                raise CodeFault(f"{status.name} is not {status.value}")

    def exported(self, slot: Slot) -> Export:
        if (name := self._exports[slot]) not in self._scope.constants:
            raise CodeFault(f"{name} is not defined")
        return self._scope.constants[name]

    def init(self) -> Mapping[Slot, Term]:
        after = Call(self._scope, self._methods["__init__"], ("self",)).as_method({})
        if STATUS in after:
            raise CodeFault("`__init__` returns a value")
        return after

    def step(self, before: Mapping[Slot, Term]) -> Mapping[Slot, Term]:
        step = Call(self._scope, self._methods["step"], ("self", "sensors", "commands"))
        return step.as_method(before)

    def _define(self, statement: ast.stmt) -> None:
        match statement:
            case ast.ImportFrom("math", aliases, 0) if all(
                alias.name in _FROM_MATH and not alias.asname for alias in aliases
            ):
                self._scope.library |= {self._bind(alias.name) for alias in aliases}
            case ast.Assign([ast.Name(name)], value):
                self._scope.constants[self._bind(name)] = self._constant(value)
            case ast.FunctionDef(name):
                parameters(statement)
                self._scope.functions[self._bind(name)] = statement
            case ast.ClassDef("Controller", [], [], members, []):
                self._bind(statement.name)
                for member in members:
                    if not isinstance(member, ast.FunctionDef) or member.name in self._methods:
                        raise unknown(member)
                    self._methods[member.name] = member
            case _:
                raise unknown(statement)

    def _bind(self, name: str) -> str:
        """Each name of the module means one thing throughout."""
        if name in self._bound:
            raise CodeFault(f"`{name}` is defined twice")
        self._bound.add(name)
        return name

    def _constant(self, node: ast.expr) -> Export:
        match node:
            case ast.Constant(int(value) | str(value)) if not isinstance(value, bool):
                return value
            case ast.UnaryOp(ast.USub(), operand):
                if not isinstance(number := self._constant(operand), str):
                    return -number
            case ast.Call(ast.Name("ldexp"), [first, second], []) if "ldexp" in self._scope.library:
                return self._exact(self._constant(first), self._constant(second), node)
        raise unknown(node)

    def _exact(self, whole: Export, power: Export, node: ast.expr) -> float:
        """A product that is zero or normal, and short enough for every port to hold."""
        rounding = self._format.rounding
        if isinstance(whole, int) and isinstance(power, int):
            is_short = abs(whole) < 1 << rounding.exact_bits and abs(power) < 200
            value = math.ldexp(whole, power) if is_short else math.nan
            if value == 0 or rounding.absolute <= abs(value) <= rounding.largest:
                return value
        raise CodeFault(f"line {node.lineno}: `{ast.unparse(node)}` is not exact on every port")


def _parse(files: Mapping[str, str], file: str) -> ast.Module:
    """Only text that CPython's parser and MicroPython's read alike."""
    if file not in files:
        raise CodeFault(f"{file} is missing")
    text = files[file]
    if odd := re.search(r"[^ -~\n]|\\|coding[:=]", text):
        raise CodeFault(f"{file} holds {odd[0]!r}")
    try:
        tree = ast.parse(text)
    except SyntaxError as error:
        raise CodeFault(f"line {error.lineno}: {error.msg}") from None
    for word in set(re.findall(r"\w+", re.sub("#.*", "", text))):
        if len(word) > _LONGEST_NAME or (word.startswith("__") and word != "__init__"):
            raise CodeFault(f"the name `{word[:40]}` is too long, or special to Python")
    return tree
