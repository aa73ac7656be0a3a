"""Symbolic execution of the emitted Python. A variable holds values of one type only."""

import ast
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from marvel_gen.codegen.integers import Integers
from marvel_gen.codegen.interface import MASK, STATUS, STEPS, Slot
from marvel_gen.codegen.machine import Variables
from marvel_gen.codegen.micropython.scope import Scope, is_viper, parameters, unmodelled
from marvel_gen.codegen.terms import (
    CodeFault,
    Flags,
    Term,
    Truth,
    all_of,
    any_of,
    choose,
    integer,
    negation,
    related,
)

_RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_ON_FLOATS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_ON_COUNTS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "/",
    ast.RShift: ">>",
    ast.BitAnd: "&",
}
_EQUAL = "def equal(a, b):\n    return a <= b <= a"
_RESULT = "return"  # a key that no variable can have


class Typed(NamedTuple):
    term: Term
    kind: type  # float, int, or in viper `object`: an integer that has yet to be unboxed


class Call:
    """One run of a function, or of a method with these parameters."""

    def __init__(
        self, scope: Scope, function: ast.FunctionDef, objects: Sequence[str] = ()
    ) -> None:
        self._scope, self._function, self._objects = scope, function, objects
        self._machine, self._numbers = scope.machine, scope.numbers
        self._signal: type = int if isinstance(scope.numbers, Integers) else float
        self._boxed: type = object if is_viper(function) else int
        self._kinds: dict[Hashable, type] = {}
        self._locals = set(parameters(function)) | {
            node.id
            for node in ast.walk(function)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        if self._locals & scope.inlined or (is_viper(function) and self._signal is float):
            raise unmodelled(function)

    def as_method(self, before: Mapping[Slot, Term]) -> dict[Slot, Term]:
        if parameters(self._function) != self._objects:
            raise unmodelled(self._function)
        slots = *self._scope.attributes.values(), *self._scope.readings, *self._scope.commands
        self._kinds = {slot: int if slot in (MASK, STEPS) else self._signal for slot in slots}
        self._kinds[_RESULT] = int
        start: Variables = dict(before.items())
        after = self._machine.call(start, lambda: self._block(self._function.body))
        if _RESULT in after:
            after[STATUS] = after[_RESULT]
        return {slot: term for slot, term in after.items() if isinstance(slot, Slot)}

    def as_function(self, arguments: Sequence[Typed]) -> Typed:
        if len(names := parameters(self._function)) != len(arguments) or "self" in names:
            raise CodeFault(f"`{self._function.name}` is given the wrong arguments")

        def run() -> None:
            for name, argument in zip(names, arguments, strict=True):
                self._store(name, argument)
            self._block(self._function.body)

        if _RESULT not in (after := self._machine.call({}, run)):
            raise CodeFault(f"`{self._function.name}` may return nothing")
        return Typed(after[_RESULT], self._kinds[_RESULT])

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Name("sensors")) if (
                len(targets) == len(self._scope.readings) and "sensors" in self._objects
            ):
                for target, slot in zip(targets, self._scope.readings, strict=True):
                    self._store(self._place(target), self._load(slot))
            case ast.Assign([target], value):
                self._store(self._place(target), self._value(value))
            case ast.AugAssign(target, operator, value):
                operation = ast.copy_location(ast.BinOp(target, operator, value), node)
                self._store(self._place(target), self._value(operation))
            case ast.If(test, then, otherwise):
                self._machine.branch(
                    self._holds(test), lambda: self._block(then), lambda: self._block(otherwise)
                )
            case ast.Return(ast.expr() as value):
                self._store(_RESULT, self._value(value))
                self._machine.leave()
            case _:
                raise unmodelled(node)

    def _place(self, node: ast.expr) -> Hashable:
        scope = self._scope
        match node:
            case ast.Name(name) if name not in self._objects:
                return name
            case ast.Attribute(ast.Name("self"), name) if self._objects:
                if name in scope.attributes:
                    return scope.attributes[name]
            case ast.Subscript(ast.Name("commands"), ast.Constant(int(index)), ast.Store()):
                if "commands" in self._objects and index < len(scope.commands):
                    return scope.commands[index]
            case ast.Subscript(ast.Name("sensors"), ast.Constant(int(index)), ast.Load()):
                if "sensors" in self._objects and index < len(scope.readings):
                    return scope.readings[index]
        raise unmodelled(node)

    def _store(self, place: Hashable, value: Typed) -> None:
        kind = int if value.kind is object and isinstance(place, Slot) else value.kind
        if kind is object or self._kinds.setdefault(place, kind) is not kind:
            raise CodeFault(f"{place} is given a value of type {value.kind.__name__}")
        self._machine.variables[place] = value.term

    def _load(self, place: Hashable) -> Typed:
        value = Typed(self._machine.read(place), self._kinds[place])
        return self._from_outside(value) if isinstance(place, Slot) else value

    def _from_outside(self, value: Typed) -> Typed:
        return value._replace(kind=self._boxed) if value.kind is int else value

    def _holds(self, node: ast.expr) -> Truth:
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return negation(self._holds(operand))
            case ast.BoolOp(operator, operands):
                join = all_of if isinstance(operator, ast.And) else any_of
                return join(*map(self._holds, operands))
            case ast.Call(ast.Name("equal"), [a, b], []) if self._defines_equal():
                self._scope.called.add("equal")
                return self._numbers.compare("==", self._float(a), self._float(b))
            case ast.Compare(first, relations, others):
                sides = [self._value(side) for side in (first, *others)]
                links = zip(relations, sides, sides[1:], strict=False)
                return all_of(*(self._compare(node, *link) for link in links))
            case ast.Call(ast.Name("isfinite"), [operand], []) if self._is_library("isfinite"):
                return self._numbers.is_finite(self._float(operand))
        if (value := self._value(node)).kind is not int:
            raise unmodelled(node)
        return related("!=", value.term, 0)

    def _compare(self, node: ast.expr, relation: ast.cmpop, left: Typed, right: Typed) -> Truth:
        if type(relation) not in _RELATIONS or left.kind is not right.kind or left.kind is object:
            raise unmodelled(node)
        symbol = _RELATIONS[type(relation)]
        if left.kind is int:
            return related(symbol, left.term, right.term)
        # Before version 1.9.3 a NaN is `==` to itself, so one side must be a constant.
        if symbol in ("==", "!=") and not any(isinstance(s.term, int) for s in (left, right)):
            raise unmodelled(node)
        return self._numbers.compare(symbol, left.term, right.term)

    def _defines_equal(self) -> bool:
        function = self._scope.functions.get("equal")
        return "equal" not in self._locals and bool(function and ast.unparse(function) == _EQUAL)

    def _is_library(self, *names: str) -> bool:
        return self._scope.library.issuperset(names) and self._locals.isdisjoint(names)

    def _float(self, node: ast.expr) -> Term:
        if (value := self._value(node)).kind is not float:
            raise unmodelled(node)
        return value.term

    def _value(self, node: ast.expr) -> Typed:
        match node:
            case ast.Constant(int(value)) if not isinstance(value, bool):
                return self._small(value)
            case ast.Name(name) if name not in self._locals:
                return self._global(name, node)
            case ast.UnaryOp(ast.USub(), operand):
                if (positive := self._value(operand)).kind is self._signal:
                    return Typed(self._numbers.negated(integer(positive.term)), self._signal)
            case ast.BinOp(left, operator, right):
                return self._arithmetic(node, operator, self._value(left), self._value(right))
            case ast.IfExp():
                return self._choice(node)
            case ast.Call(ast.Name(name), arguments, []) if name not in self._locals:
                return self._call(node, name, [self._value(argument) for argument in arguments])
            case ast.Subscript(ast.Name(name), index) if name not in self._locals:
                table, position = self._scope.tables.get(name), self._value(index)
                if table and position.kind is int and isinstance(self._numbers, Integers):
                    entries = [self._small(entry).term for entry in table]
                    return Typed(self._numbers.entry(entries, integer(position.term)), self._boxed)
        return self._load(self._place(node))

    def _small(self, value: int) -> Typed:
        """In fixed point, a larger one would allocate."""
        return Typed(self._numbers.constant(value) if self._signal is int else value, int)

    def _global(self, name: str, node: ast.expr) -> Typed:
        match self._scope.constants.get(name):
            case float(value) if self._signal is float:
                return Typed(self._numbers.constant(value), float)
            case int(value):
                small = self._small(value)
                return small if name in self._scope.inlined else self._from_outside(small)
        raise unmodelled(node)

    def _call(self, node: ast.expr, name: str, arguments: Sequence[Typed]) -> Typed:
        match name, arguments:
            case "int", [only] if only.kind is not float:
                return Typed(only.term, int)
            case "min" | "max", [first, second] if first.kind is second.kind is float:
                beats = self._numbers.compare(
                    "<" if name == "min" else ">", second.term, first.term
                )
                return Typed(choose(beats, second.term, first.term), float)
            case _ if name in self._scope.functions:
                self._scope.called.add(name)
                call = Call(self._scope, self._scope.functions[name])
                return self._from_outside(call.as_function(arguments))
        raise unmodelled(node)

    def _arithmetic(self, node: ast.expr, operator: ast.operator, a: Typed, b: Typed) -> Typed:
        symbol = (_ON_FLOATS if self._signal is float else _ON_COUNTS).get(type(operator))
        if symbol and a.kind is b.kind is self._signal:
            if isinstance(operator, ast.Div):
                is_safe = self._numbers.compare("!=", b.term, self._numbers.constant(0.0))
                self._machine.require(is_safe, f"line {node.lineno} may raise ZeroDivisionError")
            return Typed(self._numbers.rounded(symbol, integer(a.term), integer(b.term)), a.kind)
        if a.kind is b.kind is int and isinstance(operator, ast.Add):
            return Typed(integer(a.term) + integer(b.term), int)
        if a.kind is b.kind is int and isinstance(operator, ast.BitOr):
            return Typed(Flags.of(a.term).paired(b.term, any_of), int)
        raise unmodelled(node)

    def _choice(self, node: ast.IfExp) -> Typed:
        # IEEE 754 division, which never raises: a/±0 is a*±inf, for a = 0 and NaN too.
        if isinstance(node.body, ast.BinOp) and self._is_library("copysign", "float"):
            a, b = map(ast.unparse, (node.body.left, node.body.right))
            ieee = f"{a} / {b} if {b} else {a} * copysign(float('inf'), {b})"
            if a.isidentifier() and b.isidentifier() and ast.unparse(node) == ieee:
                operands = self._float(node.body.left), self._float(node.body.right)
                return Typed(self._numbers.rounded("/", *operands), float)
        test, then, otherwise = self._holds(node.test), *map(self._value, (node.body, node.orelse))
        if then.kind is not otherwise.kind:
            raise unmodelled(node)
        return Typed(choose(test, then.term, otherwise.term), then.kind)
