"""The emitted modules, read back with `ast`. Anything that is not modelled is a fault."""

import ast
import math
import re
from collections.abc import Collection, Mapping, Sequence

from marvel_gen.codegen.integers import Arithmetic
from marvel_gen.codegen.interface import STATUS, Export, Slot, command_slots, reading_slots
from marvel_gen.codegen.machine import Machine
from marvel_gen.codegen.micropython.execution import Call
from marvel_gen.codegen.micropython.names import attributes, export_names, module_files
from marvel_gen.codegen.micropython.scope import Scope, is_viper, parameters, unmodelled
from marvel_gen.codegen.terms import CodeFault, Flags, Term, identical, integer
from marvel_gen.program.kernel import Kernel, Status

_LIBRARY = {
    "math": {"copysign", "isfinite", "ldexp"},
    "micropython": {"const"},
    "sys": {"implementation"},
}
_BUILT_IN = {"float", "int", "max", "min", "micropython", "ImportError"}
# Older viper has no minus sign, and stores a word in an attribute without boxing it.
_TOO_OLD_FOR_VIPER = "implementation.version < (1, 23)"
_LONGEST_NAME = 255  # that every port can intern
Outcome = Mapping[Slot, Term]


class PythonCode:
    """The first module, and the demand that any other does just the same."""

    def __init__(
        self,
        files: Mapping[str, str],
        kernel: Kernel,
        name: str,
        exported: Collection[Slot],
        numbers: Arithmetic,
        machine: Machine,
    ) -> None:
        self._names = export_names(exported)
        self._modules = [
            _Module(_parse(files, file), kernel, numbers, machine)
            for file in module_files(name, kernel)
        ]

    def exported(self, slot: Slot) -> Export:
        first, *others = (module.constant(self._names[slot]) for module in self._modules)
        if any(repr(other) != repr(first) for other in others):
            raise CodeFault(f"the modules differ in {slot}")
        return first

    def init(self) -> Outcome:
        after = _agreed([module.run("__init__", ("self",), {}) for module in self._modules])
        if STATUS in after:
            raise CodeFault("`__init__` returns a value")
        return after

    def step(self, before: Outcome) -> Outcome:
        objects = "self", "sensors", "commands"
        after = _agreed([module.run("step", objects, before) for module in self._modules])
        for module in self._modules:
            module.require_all_read()
        return after


def _agreed(outcomes: Sequence[Outcome]) -> Outcome:
    """Modules that take the same steps give the very same terms, so no search is needed."""
    first, *others = outcomes
    for other in others:
        for slot in *first, *other:
            if slot not in first or slot not in other or not _agree(first[slot], other[slot]):
                raise CodeFault(f"the modules may differ in {slot}")
    return first


def _agree(first: Term, second: Term) -> bool:
    if isinstance(first, Flags) and isinstance(second, Flags):
        first, second = integer(first), integer(second)
    return identical(first, second)


class _Module:
    def __init__(
        self, tree: ast.Module, kernel: Kernel, numbers: Arithmetic, machine: Machine
    ) -> None:
        self._rounding = kernel.format.rounding
        self._scope = Scope(
            numbers,
            machine,
            {attribute: slot for slot, attribute in attributes(kernel).items()},
            reading_slots(kernel),
            command_slots(kernel),
            library=set(_BUILT_IN),
        )
        self._methods: dict[str, ast.FunctionDef] = {}
        self._bound, self._allows_viper = set(_BUILT_IN), False
        for statement in tree.body:
            self._define(statement)
        if self._methods.keys() != {"__init__", "step"}:
            raise CodeFault("there is no `Controller` with just `__init__` and `step`")
        for function in *self._methods.values(), *self._scope.functions.values():
            parameters(function)  # refuses a heading that is not modelled
            if is_viper(function) and not self._allows_viper:
                raise CodeFault(f"viper code must be kept from ports where {_TOO_OLD_FOR_VIPER}")
        for status in Status:
            if repr(self.constant(status.name)) != repr(status.value):
                raise CodeFault(f"{status.name} is not {status.value}")

    def constant(self, name: str) -> Export:
        if name not in self._scope.constants:
            raise CodeFault(f"{name} is not defined")
        return self._scope.constants[name]

    def run(self, method: str, objects: tuple[str, ...], before: Outcome) -> Outcome:
        return Call(self._scope, self._methods[method], objects).as_method(before)

    def require_all_read(self) -> None:
        if unread := self._scope.functions.keys() - self._scope.called:
            raise CodeFault(f"`{min(unread)}` is never called, so it was not read")

    def _define(self, statement: ast.stmt) -> None:
        scope = self._scope
        match statement:
            case ast.ImportFrom(str(module), aliases, 0) if all(
                alias.name in _LIBRARY.get(module, ()) and not alias.asname for alias in aliases
            ):
                scope.library |= {self._bind(alias.name) for alias in aliases}
            case ast.If(test, [ast.Raise()], []) if (
                ast.unparse(test) == _TOO_OLD_FOR_VIPER and "implementation" in scope.library
            ):
                self._allows_viper = True
            # The compiler puts a `const` in place of its name, but only further down.
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("const"), [value], [])) if (
                "const" in scope.library and not (scope.functions or self._methods)
            ):
                scope.constants[self._bind(name)] = self._integer(value)
                scope.inlined.add(name)
            case ast.Assign([ast.Name(name)], ast.Tuple(entries)) if entries:
                scope.tables[self._bind(name)] = [self._integer(entry) for entry in entries]
            case ast.Assign([ast.Name(name)], value):
                scope.constants[self._bind(name)] = self._value(value)
            case ast.FunctionDef(name):
                scope.functions[self._bind(name)] = statement
            case ast.ClassDef("Controller", [], [], members, []):
                self._bind(statement.name)
                for member in members:
                    if not isinstance(member, ast.FunctionDef) or member.name in self._methods:
                        raise unmodelled(member)
                    self._methods[member.name] = member
            case _:
                raise unmodelled(statement)

    def _bind(self, name: str) -> str:
        """Each name of the module means one thing throughout."""
        if name in self._bound:
            raise CodeFault(f"`{name}` is defined twice")
        self._bound.add(name)
        return name

    def _value(self, node: ast.expr) -> Export:
        match node:
            case ast.Constant(int(value) | str(value)) if not isinstance(value, bool):
                return value
            case ast.UnaryOp(ast.USub(), operand):
                if not isinstance(number := self._value(operand), str):
                    return -number
            case ast.Call(ast.Name("ldexp"), [first, second], []) if "ldexp" in self._scope.library:
                return self._exact(self._integer(first), self._integer(second), node)
        raise unmodelled(node)

    def _integer(self, node: ast.expr) -> int:
        if not isinstance(value := self._value(node), int):
            raise unmodelled(node)
        return value

    def _exact(self, whole: int, power: int, node: ast.expr) -> float:
        """A product that is zero or normal, and short enough for every port to hold."""
        if abs(whole) < 1 << self._rounding.exact_bits and abs(power) < 200:
            value = math.ldexp(whole, power)
            if value == 0 or self._rounding.absolute <= abs(value) <= self._rounding.largest:
                return value
        raise CodeFault(f"line {node.lineno}: `{ast.unparse(node)}` is not exact on every port")


def _parse(files: Mapping[str, str], file: str) -> ast.Module:
    """Only text that CPython's parser and MicroPython's read alike."""
    if file not in files:
        raise CodeFault(f"{file} is missing")
    text = files[file]
    if odd := re.search(r"[^ -~\n]|\\|coding[:=]", text):
        raise CodeFault(f"{file} holds {odd[0]!r}")
    for word in re.findall(r"\w+", re.sub('"[^"\n]*"|#.*', " ", text)):
        if word[0].isdigit() and not word.isdigit():  # only CPython reads `0if` as two words
            raise CodeFault(f"the number `{word[:40]}` is not modelled")
        if len(word) > _LONGEST_NAME or (word.startswith("__") and word != "__init__"):
            raise CodeFault(f"the name `{word[:40]}` is too long, or special to Python")
    try:
        return ast.parse(text)
    except SyntaxError as error:
        raise CodeFault(f"line {error.lineno}: {error.msg}") from None
    except MemoryError:  # as the parser calls its own limit
        raise RecursionError from None
