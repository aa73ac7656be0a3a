"""Reading C: statements and expressions, run symbolically."""

from collections.abc import Mapping, Sequence

from pycparser import c_ast

from marvel_gen.codegen.c.scope import Function, Node, Scope, Table, unmodelled
from marvel_gen.codegen.c.values import (
    INTEGER_TYPES,
    Integer,
    Type,
    Typed,
    Union,
    binary,
    common_type,
    literal_value,
)
from marvel_gen.codegen.floats import Floats
from marvel_gen.codegen.integers import Integers
from marvel_gen.codegen.machine import Variables
from marvel_gen.codegen.terms import (
    CodeFault,
    Term,
    Truth,
    all_of,
    any_of,
    by_cases,
    choose,
    integer,
    negation,
    within,
)
from marvel_gen.problem.limits import MAX_NESTING

RESULT = "the result"  # a key that no variable can have


class Call:
    """One run of one function."""

    def __init__(self, scope: Scope, function: Function) -> None:
        self.scope, self.machine, self.function = scope, scope.machine, function
        self.places = dict(function.places)
        self.tables: dict[str, Table] = {}

    def run(self, arguments: Mapping[str, Typed]) -> Variables:
        start: Variables = {
            name: self._converted(value, self.places[name].type)
            for name, value in arguments.items()
        }
        end = self.machine.call(start, lambda: self._block(self.function.body))
        if self.function.result != "void" and RESULT not in end:
            raise CodeFault("a function may end without a return")
        return end

    def _block(self, block: Node) -> None:
        if not isinstance(block, c_ast.Compound | c_ast.If):
            raise unmodelled(block)
        outer = dict(self.places), dict(self.tables)
        for statement in [block] if isinstance(block, c_ast.If) else block.block_items or []:
            self._statement(statement)
        self.places, self.tables = outer

    def _statement(self, node: Node) -> None:
        match node:
            case c_ast.Decl(type=c_ast.ArrayDecl(), storage=[]):
                self._require_new(node.name)
                self.tables[node.name] = self.table(node)
            case c_ast.While(cond=condition, stmt=c_ast.Compound(block_items=[c_ast.If() as body])):
                self._loop(condition, body, MAX_NESTING + 1)
            case c_ast.Decl():
                self._declare(node)
            case c_ast.Assignment(op="=", lvalue=c_ast.StructRef(type=".") as target, rvalue=value):
                whole = self.places[self._name(target.name)].type
                if not isinstance(whole, Union) or whole.members.get(target.field.name) != "real":
                    raise CodeFault(f"`.{target.field.name}` is not a float")
                self._assign(target.name, Typed(self._converted(self._value(value), "real"), whole))
            case c_ast.Assignment(op="=", lvalue=target, rvalue=value):
                self._assign(target, self._value(value))
            case c_ast.Assignment(op="|=", lvalue=target, rvalue=value):
                self._assign(target, self._value(c_ast.BinaryOp("|", target, value)))
            case c_ast.UnaryOp(op="p++", expr=target):
                term, kind = self._value(target)
                if not isinstance(kind, Integer):
                    raise unmodelled(node)
                self._assign(target, Typed(integer(term) + 1, Integer(kind.low, kind.high + 1)))
            case c_ast.If(cond=condition, iftrue=then, iffalse=otherwise):
                self.machine.branch(
                    self._truth(condition),
                    lambda: self._block(then),
                    lambda: self._block(otherwise or c_ast.Compound([])),
                )
            case c_ast.Return(expr=value) if value is not None:
                result = self._converted(self._value(value), self.function.result)
                self.machine.variables[RESULT] = result
                self.machine.leave()
            case _:
                raise unmodelled(node)

    def _loop(self, condition: Node, body: Node, turns_left: int) -> None:
        """Each arm goes on round the loop by itself, so the condition is known on every path."""

        def go_on(arm: Node) -> None:
            self._block(arm)
            self._loop(condition, body, turns_left - 1)

        if not isinstance(again := self._truth(condition), bool) or turns_left < 0:
            raise CodeFault("a loop may not end")
        if again:
            test = self._truth(body.cond)
            self.machine.branch(test, lambda: go_on(body.iftrue), lambda: go_on(body.iffalse))

    def table(self, node: Node) -> Table:
        match node:
            case c_ast.Decl(
                quals=["const"],
                align=[],
                funcspec=[],
                type=c_ast.ArrayDecl(dim=c_ast.Constant(value=size), dim_quals=[], type=element),
                init=c_ast.InitList(exprs=given),
            ) if size == f"{len(given)}u":
                kind = self.scope.type_of(element, ["const"])
                return Table(kind, [self._converted(self._value(entry), kind) for entry in given])
        raise unmodelled(node)

    def _entry(self, node: Node) -> Typed:
        name = node.name.name if isinstance(node.name, c_ast.ID) else ""
        if (table := self.tables.get(name) or self.scope.tables.get(name)) is None:
            raise unmodelled(node)
        (index, kind), numbers = self._value(node.subscript), self.scope.numbers
        if kind == "real" and isinstance(numbers, Integers) and name in self.scope.tables:
            return Typed(numbers.entry(table.entries, index), table.type)

        def entry(place: int) -> Term:
            if not isinstance(kind, Integer) or place not in range(len(table.entries)):
                raise CodeFault(f"an index can leave `{name}`")
            return table.entries[place]

        return Typed(by_cases(index, entry), table.type)

    def _require_new(self, name: str) -> None:
        self.scope.require_free(name)
        if name in self.tables or any(name == known.partition("->")[0] for known in self.places):
            raise CodeFault(f"`{name}` is declared twice")

    def _declare(self, node: Node) -> None:
        place = self.scope.place(node)
        self._require_new(node.name)
        self.places[node.name] = place
        self.machine.variables.pop(node.name, None)  # left by a block that has ended
        if node.init is not None:
            self.machine.variables[node.name] = self._converted(self._value(node.init), place.type)

    def _name(self, node: Node) -> str:
        match node:
            case c_ast.ID(name=name) if name in self.places:
                return str(name)
            case c_ast.StructRef(type="->", name=c_ast.ID(name=pointer), field=member):
                if (name := f"{pointer}->{member.name}") in self.places:
                    return name
        raise unmodelled(node)

    def _assign(self, target: Node, value: Typed) -> None:
        place = self.places[name := self._name(target)]
        if not place.writable:
            raise CodeFault(f"`{name}` is constant")
        self.machine.variables[name] = self._converted(value, place.type)

    def _converted(self, value: Typed, to: Type) -> Term:
        """No conversion may change a value."""
        if isinstance(value.type, Integer) and isinstance(to, Integer):
            if value.type.low < to.low or value.type.high > to.high:
                self.machine.require(within(value.term, *to), "an integer can overflow its type")
        elif value.type == "plain" and isinstance(to, Integer) and to.low < 0:
            self.machine.require(within(value.term, *to), "an integer can overflow its type")
        elif value.type != to and (value.type, to) != ("plain", "real"):
            raise CodeFault("a value is converted to another type")
        return value.term

    def _truth(self, node: Node) -> Truth:
        return self._converted(self._value(node), "bool")

    def _value(self, node: Node) -> Typed:
        numbers, given = self.scope.numbers, self.machine.given
        match node:
            case c_ast.Constant(value=text):
                read, kind = literal_value(text, numbers)
                return Typed(read if isinstance(kind, Integer) else numbers.constant(read), kind)
            case c_ast.ID(name=name) if name in self.scope.constants:
                number = self.scope.constants[name]
                return Typed(number, Integer(number, number))
            case c_ast.StructRef(type=".", name=whole, field=member):
                return self._reinterpreted(self._value(whole), member.name)
            case c_ast.ArrayRef():
                return self._entry(node)
            case c_ast.Cast(to_type=to, expr=c_ast.ArrayRef() as entry):
                term, kind = self._entry(entry)
                fits = kind == "real" or (isinstance(kind, Integer) and kind.high < 2**31)
                if fits and isinstance(numbers, Integers) and self.scope.type_of(to.type) == "real":
                    return Typed(term, "real")
            case c_ast.UnaryOp():
                return self._unary(node)
            case c_ast.BinaryOp(op="&&", left=left, right=right):
                first = self._truth(left)
                return Typed(all_of(first, given(first, lambda: self._truth(right))), "bool")
            case c_ast.BinaryOp(op="||", left=left, right=right):
                first = self._truth(left)
                second = given(negation(first), lambda: self._truth(right))
                return Typed(any_of(first, second), "bool")
            case c_ast.BinaryOp(op=operator, left=left, right=right):
                return binary(operator, self._value(left), self._value(right), numbers)
            case c_ast.TernaryOp(cond=condition, iftrue=then, iffalse=otherwise):
                truth = self._truth(condition)
                a = given(truth, lambda: self._value(then))
                b = given(negation(truth), lambda: self._value(otherwise))
                kind = common_type(a.type, b.type)
                return Typed(choose(truth, a.term, b.term), kind)
            case c_ast.FuncCall(name=c_ast.ID(name=name), args=c_ast.ExprList(exprs=arguments)):
                return self._call(name, [self._value(argument) for argument in arguments])
        name = self._name(node)
        return Typed(self.machine.read(name), self.places[name].type)

    def _unary(self, node: Node) -> Typed:
        term, kind = self._value(node.expr)
        if (node.op, kind) == ("!", "bool"):
            return Typed(negation(term), kind)
        if node.op == "-" and kind in ("real", "plain"):
            return Typed(self.scope.numbers.negated(term), kind)
        # Only a union's member is sure to be as wide as `kind` says, and no narrower than int.
        is_member = isinstance(node.expr, c_ast.StructRef) and node.expr.type == "."
        if node.op == "~" and is_member and isinstance(kind, Integer) and kind.low == 0:
            return Typed(kind.high - term, kind)
        raise unmodelled(node)

    def _reinterpreted(self, whole: Typed, member: str) -> Typed:
        numbers = self.scope.numbers
        kind = whole.type.members.get(member) if isinstance(whole.type, Union) else None
        if isinstance(numbers, Floats) and isinstance(kind, Integer):
            if kind == INTEGER_TYPES[f"int{numbers.width}_t"]:
                return Typed(whole.term, kind)
            if kind == INTEGER_TYPES[f"uint{numbers.width}_t"]:
                return Typed(numbers.unsigned(whole.term), kind)
        raise CodeFault(f"`.{member}` is not a float's bits")

    def _call(self, name: str, arguments: Sequence[Typed]) -> Typed:
        """A helper takes values and gives one, so a call has no side effect."""
        helper = self.scope.helpers.get(name)
        if helper is None or len(helper.places) != len(arguments):
            raise CodeFault(f"the call of `{name}` is not modelled")
        self.scope.called.add(name)
        end = Call(self.scope, helper).run(dict(zip(helper.places, arguments, strict=True)))
        return Typed(end[RESULT], helper.result)
