"""What a module that has been read back defines, and what its callers pass."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from marvel_gen.codegen.integers import Arithmetic
from marvel_gen.codegen.interface import Export, Slot
from marvel_gen.codegen.machine import Machine
from marvel_gen.codegen.terms import CodeFault


@dataclass
class Scope:
    numbers: Arithmetic
    machine: Machine
    attributes: Mapping[str, Slot]
    readings: Sequence[Slot]
    commands: Sequence[Slot]
    library: set[str]  # names that have their usual meaning
    constants: dict[str, Export] = field(default_factory=dict)
    inlined: set[str] = field(default_factory=set)  # the constants made with `const`
    tables: dict[str, list[int]] = field(default_factory=dict)
    functions: dict[str, ast.FunctionDef] = field(default_factory=dict)
    called: set[str] = field(default_factory=set)


def unmodelled(node: ast.stmt | ast.expr) -> CodeFault:
    text = ast.unparse(node).splitlines()[0][:60]
    return CodeFault(f"line {node.lineno}: `{text}` is not modelled")


def is_viper(function: ast.FunctionDef) -> bool:
    return list(map(ast.unparse, function.decorator_list)) == ["micropython.viper"]


def parameters(function: ast.FunctionDef) -> tuple[str, ...]:
    """Their names. A viper function takes and gives words, except that a method takes objects."""
    names, viper = tuple(argument.arg for argument in function.args.args), is_viper(function)
    hint = ": int" if viper and "self" not in names else ""
    heading = ast.unparse(function.args), function.returns and ast.unparse(function.returns)
    expected = ", ".join(name + hint for name in dict.fromkeys(names)), "int" if viper else None
    if heading != expected or (function.decorator_list and not viper):
        raise unmodelled(function)
    return names
