"""Reading C: what the names of a file stand for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pycparser import c_ast
from pycparser.c_generator import CGenerator

from marvel_gen.codegen.c.names import is_reserved
from marvel_gen.codegen.c.values import Type
from marvel_gen.codegen.integers import Arithmetic
from marvel_gen.codegen.machine import Machine
from marvel_gen.codegen.terms import CodeFault, Term

Node = Any  # of pycparser's tree


class Place(NamedTuple):
    """A variable, or a member reached through a pointer, as in `in->x`."""

    type: Type
    writable: bool


class Table(NamedTuple):
    """A constant array."""

    type: Type
    entries: list[Term]


class Function(NamedTuple):
    result: Type
    places: dict[str, Place]  # its parameters, in order
    body: Node


def spelt(node: Node) -> str:
    """As C, on one line."""
    return " ".join(CGenerator().visit(node).split())


def unmodelled(node: Node) -> CodeFault:
    return CodeFault(f"`{spelt(node)[:80]}` is not modelled")


@dataclass
class Scope:
    """The names of a file. No variable may hide one."""

    numbers: Arithmetic
    machine: Machine
    types: dict[str, Type]
    constants: dict[str, int] = field(default_factory=dict)
    helpers: dict[str, Function] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)
    called: set[str] = field(default_factory=set)

    def require_free(self, name: str | None) -> None:
        if not name or name in self.taken or is_reserved(name):
            raise CodeFault(f"the name `{name}` is taken")

    def type_of(self, node: Node, qualifiers: Sequence[str] = ()) -> Type:
        match node:
            case c_ast.TypeDecl(quals=quals, type=c_ast.IdentifierType(names=[name])):
                if name in self.types and set(quals) <= set(qualifiers):
                    return self.types[name]
        raise unmodelled(node)

    def place(self, node: Node) -> Place:
        """What a plain declaration declares."""
        if not isinstance(node, c_ast.Decl) or any(
            (node.storage, node.funcspec, node.align, node.bitsize)
        ):
            raise unmodelled(node)
        return Place(self.type_of(node.type, ["const"]), "const" not in node.quals)
