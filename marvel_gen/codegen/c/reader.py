"""Reading C: the two files' declarations, held to the interface that the Kernel has."""

import re
from collections.abc import Collection, Mapping

from pycparser import CParser, c_ast
from pycparser.c_parser import ParseError

from marvel_gen.codegen import interface
from marvel_gen.codegen.c.execution import RESULT, Call
from marvel_gen.codegen.c.names import Names
from marvel_gen.codegen.c.preprocessor import preprocess
from marvel_gen.codegen.c.scope import Function, Node, Place, Scope, spelt, unmodelled
from marvel_gen.codegen.c.values import INTEGER_TYPES, Integer, Type, Typed, Union, literal_value
from marvel_gen.codegen.integers import Arithmetic, Integers
from marvel_gen.codegen.interface import MASK, STATUS, STEPS, UNSIGNED, Export, Slot
from marvel_gen.codegen.machine import Machine
from marvel_gen.codegen.terms import CodeFault, Term
from marvel_gen.program.kernel import Kernel, Status

_BOUNDARY = "__end_of_header"
_LITERALS = re.compile(r"= \{-?\d[-+\w.]*(, -?\d[-+\w.]*)*\}$")
_COUNT = Integer(0, 1 << 64)  # any count, so that it must be proved to fit its member


def _parsed(header: str, source: str) -> tuple[list[Node], list[Node]]:
    """The declarations of each. They are parsed together, as the source needs the types."""
    standard = [*INTEGER_TYPES, "bool"]
    text = f"typedef int {', '.join(standard)};\n{header}\nint {_BOUNDARY};\n{source}"
    try:
        nodes = CParser().parse(text).ext[len(standard) :]
        end = [getattr(node, "name", "") for node in nodes].index(_BOUNDARY)
    except (ParseError, ValueError) as error:
        raise CodeFault(f"the C does not parse: {error}") from None
    return nodes[:end], nodes[end + 1 :]


class CCode:
    """The header and the source, as a `backends.Code`."""

    def __init__(
        self,
        files: Mapping[str, str],
        kernel: Kernel,
        name: str,
        exported: Collection[Slot],
        numbers: Arithmetic,
        machine: Machine,
    ) -> None:
        self._names = names = Names(kernel, name)
        types: dict[str, Type] = {"int32_t": "real"}
        if not isinstance(numbers, Integers):
            types = {"float" if numbers.width == 32 else "double": "real", "bool": "bool"}
        self._scope = Scope(numbers, machine, {**INTEGER_TYPES, **types})
        self._pointers = {
            "in": (f"{name}_sensors_t", interface.reading_slots(kernel)),
            "out": (f"{name}_commands_t", interface.command_slots(kernel)),
            "state": (f"{name}_state_t", interface.state_slots(kernel)),
        }
        self._prototypes = [
            f"void {name}_init({name}_state_t *state)",
            f"{name}_status_t {name}_step({name}_state_t *state, "
            f"const {name}_sensors_t *in, {name}_commands_t *out)",
        ]
        self._places: dict[str, Place] = {}
        self._slots: dict[str, Slot] = {}
        macros = [names.macro(slot) for slot in exported]
        header, source, self._macros = preprocess(files, names, kernel.format, macros)
        declarations, definitions = _parsed(header, source)
        self._read_header(declarations)
        self._init, self._step = self._read_source(definitions)

    def exported(self, slot: Slot) -> Export:
        text = self._macros[self._names.macro(slot)]
        if text.startswith('"'):
            return text[1:-1]
        value, kind = literal_value(text.strip("(-)"), self._scope.numbers)
        if isinstance(kind, Integer) != (slot.role in UNSIGNED):
            raise CodeFault(f"{slot} has the wrong type")
        return -value if text[0] == "(" else value

    def init(self) -> dict[Slot, Term]:
        places = {name: place for name, place in self._places.items() if name.startswith("state")}
        return self._run(Function("void", places, self._init), {})

    def step(self, before: Mapping[Slot, Term]) -> dict[Slot, Term]:
        status = self._scope.types[f"{self._names.name}_status_t"]
        after = self._run(Function(status, self._places, self._step), before)
        if unused := self._scope.helpers.keys() - self._scope.called:
            raise CodeFault(f"`{min(unused)}` is never called, so it was not read")
        return after

    def _run(self, function: Function, before: Mapping[Slot, Term]) -> dict[Slot, Term]:
        arguments = {
            name: Typed(before[slot], _COUNT if slot == STEPS else "real")
            for name, slot in self._slots.items()
            if slot in before
        }
        end = Call(self._scope, function).run(arguments)
        return {slot: end[n] for n, slot in (self._slots | {RESULT: STATUS}).items() if n in end}

    def _read_header(self, nodes: list[Node]) -> None:
        """It declares the statuses, then the three structs, then the two functions."""
        name = self._names.name
        statuses = ", ".join(f"{self._names.status(s)} = {s.value}" for s in Status)
        expected = [f"typedef enum {{ {statuses} }} {name}_status_t", *self._prototypes]
        if [spelt(node) for node in nodes[:1] + nodes[4:]] != expected:
            raise CodeFault("the header's statuses or functions are not the interface's")
        self._scope.constants = {self._names.status(status): status.value for status in Status}
        self._scope.types[f"{name}_status_t"] = Integer(0, max(Status).value)
        self._scope.taken |= {*self._scope.constants, *(node.name for node in nodes)}
        for node, pointer in zip(nodes[1:4], self._pointers, strict=True):
            self._read_struct(node, pointer)

    def _read_struct(self, node: Node, pointer: str) -> None:
        struct, slots = self._pointers[pointer]
        members = self._members(node, c_ast.Struct)
        if node.name != struct or list(members) != [self._names.fields[slot] for slot in slots]:
            raise CodeFault(f"{struct} does not have the Kernel's members, in their order")
        for slot, (member, place) in zip(slots, members.items(), strict=True):
            is_count = slot in (STEPS, MASK)
            if not (isinstance(place.type, Integer) if is_count else place.type == "real"):
                raise CodeFault(f"{slot} has the wrong type")
            self._places[f"{pointer}->{member}"] = Place(place.type, pointer != "in")
            self._slots[f"{pointer}->{member}"] = slot

    def _members(self, node: Node, kind: type[Node]) -> dict[str, Place]:
        match node:
            case c_ast.Typedef(storage=["typedef"], type=c_ast.TypeDecl(quals=[], type=inner)):
                declared = inner.decls if isinstance(inner, kind) and inner.decls else []
                members = self._distinct(declared)
                if members and all(place.writable for place in members.values()):
                    return members
        raise unmodelled(node)

    def _distinct(self, declarations: list[Node]) -> dict[str, Place]:
        places = [self._scope.place(node) for node in declarations]
        named = {node.name: place for node, place in zip(declarations, places, strict=True)}
        for name in named:
            self._scope.require_free(name)
        if len(named) < len(places):
            raise CodeFault("a name is declared twice")
        return named

    def _read_source(self, nodes: list[Node]) -> list[Node]:
        """The bodies of init and step, which come last."""
        public = [n for n in nodes[-2:] if isinstance(n, c_ast.FuncDef) and not n.param_decls]
        if [spelt(node.decl) for node in public] != self._prototypes:
            raise CodeFault("the source does not end with the interface's two functions")
        readers = {c_ast.FuncDef: self._read_helper, c_ast.Decl: self._read_table}
        for node in nodes[:-2]:
            name = readers.get(type(node), self._read_union)(node)
            self._scope.require_free(name)
            self._scope.taken.add(name)
        for pointer in self._pointers:
            self._scope.require_free(pointer)
        return [node.body for node in public]

    def _read_union(self, node: Node) -> str:
        members = {name: place.type for name, place in self._members(node, c_ast.Union).items()}
        self._scope.types[node.name] = Union(members)
        return str(node.name)

    def _read_table(self, node: Node) -> str:
        if node.storage != ["static"] or not _LITERALS.search(spelt(node)):
            raise unmodelled(node)
        self._scope.tables[node.name] = Call(self._scope, Function("void", {}, None)).table(node)
        return str(node.name)

    def _read_helper(self, node: Node) -> str:
        match node.decl:
            case c_ast.Decl(
                storage=["static"],
                funcspec=["inline"],
                type=c_ast.FuncDecl(args=c_ast.ParamList(params=parameters), type=result),
            ) if not node.param_decls:
                helper = Function(
                    self._scope.type_of(result), self._distinct(parameters), node.body
                )
                self._scope.helpers[node.decl.name] = helper
                return str(node.decl.name)
        raise unmodelled(node.decl)
