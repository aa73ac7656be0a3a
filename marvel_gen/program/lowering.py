"""From a problem's controller to the Kernel that will run."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import get_args

from marvel_gen.errors import InputError, located, suggestion
from marvel_gen.problem.constants import constant_value
from marvel_gen.problem.expressions import Apply, Expression, Name, Operator, names_in
from marvel_gen.problem.model import Actuator, Branches, Controller, Numbers, Problem, Target
from marvel_gen.program import kernel
from marvel_gen.program.discrete import require_listed_values
from marvel_gen.program.formats import FLOAT64, FloatFormat, number_format
from marvel_gen.program.kernel import Assign, Branch, Build, Kernel, Opcode, Operation, Value
from marvel_gen.program.names import NamePool
from marvel_gen.program.shorthand import Expander, once
from marvel_gen.program.syntax import (
    Assignment,
    If,
    SourceStatement,
    assigned_names,
    at_line,
    parse_program,
)

_OPCODES = {opcode.value: opcode for opcode in Opcode}
_MAX_POWER = 8
Scope = dict[str, Value]  # what each name of the source stands for at one point of the program


def controller_of(problem: Problem) -> Controller:
    if problem.controller is None or not problem.controller.program.strip():
        fix = 'Write one, as in `program = "u = -2*x"`.'
        raise InputError("there is no program", fix, file=problem.source, key="controller.program")
    return problem.controller


def require_choice(choice: str, literal: object) -> None:
    if choice not in get_args(literal):
        raise InputError(f"`{choice}` is not a choice", suggestion(choice, get_args(literal)))


def choose_build(
    problem: Problem,
    target: Target | None = None,
    numbers: Numbers | None = None,
    branches: Branches | None = None,
) -> Build:
    """The given choices, with the problem file's for the rest."""
    for choice, kind in (target, Target), (numbers, Numbers), (branches, Branches):
        if choice is not None:
            require_choice(choice, kind)
    return Build(
        target or problem.emit.target,
        numbers or problem.emit.numbers,
        branches or controller_of(problem).branches,
    )


def named_constants(problem: Problem) -> dict[str, Fraction]:
    """What the names in a `Constant.source` mean."""
    controller = controller_of(problem)
    gains = {name: gain.value for name, gain in controller.gains.items()}
    return {"period": problem.plant.period, **controller.constants, **gains}


def lower(problem: Problem, build: Build) -> Kernel:
    numbers = number_format(build.target, build.numbers)
    with located(file=problem.source, key="controller.program"):
        lowering = _Lowering(problem, numbers, smooth=build.branches == "smooth")
        body = lowering.program()
        lowered = Kernel(
            build=build,
            format=numbers,
            inputs=tuple(lowering.input(name) for name in problem.sensors),
            commands=tuple(_command(*entry, numbers) for entry in problem.actuators.items()),
            memory=tuple(kernel.Memory(*entry) for entry in lowering.memory.items()),
            body=body,
        )
        require_listed_values(lowered, problem.actuators)
    return lowered


def check_program(problem: Problem) -> None:
    """Raise any fault that the program has in every build."""
    with located(file=problem.source, key="controller.program"):
        _Lowering(problem, FLOAT64, smooth=False).program()


def _command(name: str, actuator: Actuator, numbers: FloatFormat) -> kernel.Command:
    with located(key=f"actuators.{name}"):
        limits = numbers.inward(actuator.limits) if actuator.limits else None
        if limits and limits[0] > limits[1]:
            raise InputError(f"no {numbers.name} number lies within the limits", "Widen them.")
        fallback = kernel.limited(numbers.nearest(actuator.fallback), limits)
    return kernel.Command(name, limits, fallback, actuator.holds)


class _Lowering:
    def __init__(self, problem: Problem, numbers: FloatFormat, smooth: bool) -> None:
        self.problem, self.numbers, self.smooth = problem, numbers, smooth
        self.controller = controller_of(problem)
        self.source = parse_program(self.controller.program)
        self.assigned = set(assigned_names(self.source))
        variables = {*problem.sensors, *self.controller.memory, *self.assigned}
        self.constants = named_constants(problem)
        # A program may use `pi` and `period` as names of its own.
        self.fixed_names = {"pi", *self.constants} - variables
        self.pool = NamePool({*variables, *self.constants, *problem.actuators, "pi"})
        self.memory: dict[str, float] = {}
        self.out: list[kernel.Statement] = []
        self.suffix = ""  # marks the variables of a smooth arm, which must not disturb the other's

    def input(self, name: str) -> kernel.Input:
        if (valid := self.problem.sensors[name].valid) is None:
            return kernel.Input(name, None)
        with located(key=f"sensors.{name}.valid"):
            low, high = map(self.numbers.nearest, valid)
        return kernel.Input(name, (low, high))

    def program(self) -> tuple[kernel.Statement, ...]:
        if fixed := self.assigned & {*self.controller.constants, *self.controller.gains}:
            raise InputError(f"`{min(fixed)}` is a constant or a gain", "Assign to another name.")
        first_step = self.first_values()
        expander = Expander(self.constants, self.pool)
        statements = first_step + expander.program(self.source)
        self.memory |= dict.fromkeys(expander.memory, 0.0)
        self.primitives = expander.primitives
        scope: Scope = {name: kernel.Variable(name) for name in self.memory}
        for name in self.problem.sensors:
            scope[name] = kernel.Reading(name)
            if name in self.assigned:
                self.assign(name, scope[name], scope)
        self.block(statements, scope)
        for name in self.problem.actuators:
            if scope.get(name) != kernel.Variable(name):
                cause = f"the command `{name}` is not assigned on every path"
                raise InputError(cause, "Assign it first, or add an `else`.")
        return tuple(self.out)

    def first_values(self) -> list[SourceStatement]:
        from_readings = []
        for name, first in self.controller.memory.items():
            with located(key=f"controller.memory.{name}"):
                fixed = names_in(first) <= self.fixed_names
                self.memory[name] = self.constant(first).value if fixed else 0.0
            if not fixed:
                from_readings.append(Assignment(name, first, 0))
        if not from_readings:
            return []
        self.memory[started := self.pool.fresh("started")] = 0.0
        return [once(started, from_readings, 0)]

    def block(self, statements: Sequence[SourceStatement], scope: Scope) -> None:
        for statement in statements:
            with located(key=at_line(statement.line) if statement.line else ""):
                if isinstance(statement, Assignment):
                    self.assign(statement.name, self.value(statement.value, scope), scope)
                elif self.smooth and not statement.always_hard:
                    self.smooth_branch(statement, scope)
                else:
                    self.hard_branch(statement, scope)

    def assign(self, name: str, value: Value, scope: Scope) -> None:
        variable = self.pool.fresh(name + self.suffix) if self.suffix else name
        self.out.append(Assign(variable, value))
        scope[name] = kernel.Variable(variable)

    def hard_branch(self, branch: If, scope: Scope) -> None:
        condition, outer = self.condition(branch.condition, scope), self.out
        arms, scopes = [], [dict(scope), dict(scope)]
        for statements, inner in zip((branch.then, branch.otherwise), scopes, strict=True):
            self.out = []
            self.block(statements, inner)
            arms.append(tuple(self.out))
        self.out = outer
        self.out.append(Branch(condition, *arms))
        scope.update({name: value for name, value in scopes[0].items() if name in scopes[1]})

    def smooth_branch(self, branch: If, scope: Scope) -> None:
        """Equation 2 of Wang and Zhu (2022), as otherwise + weight*(then - otherwise)."""
        weight = Operation(Opcode.SIGMOID, (self.margin(branch.condition, scope),))
        self.out.append(Assign(weight_name := self.pool.fresh("weight"), weight))
        outer, then, otherwise = self.suffix, dict(scope), dict(scope)
        self.suffix = "_then"
        self.block(branch.then, then)
        self.suffix = "_else"
        self.block(branch.otherwise, otherwise)
        self.suffix = outer
        for name, chosen in then.items():
            if otherwise.get(name, chosen) != chosen:
                gap = Operation(Opcode.SUBTRACT, (chosen, otherwise[name]))
                share = Operation(Opcode.MULTIPLY, (kernel.Variable(weight_name), gap))
                self.assign(name, Operation(Opcode.ADD, (otherwise[name], share)), scope)

    def margin(self, guard: Expression, scope: Scope) -> Value:
        match guard:
            case Apply(Operator.GREATER | Operator.GREATER_EQUAL, (larger, smaller)) | Apply(
                Operator.LESS | Operator.LESS_EQUAL, (smaller, larger)
            ):
                minuend, subtrahend = self.value(larger, scope), self.value(smaller, scope)
                if subtrahend == kernel.Constant(0.0):
                    return minuend
                return Operation(Opcode.SUBTRACT, (minuend, subtrahend))
        cause = "a smooth guard must be one comparison with <, <=, > or >="
        raise InputError(cause, 'Nest the tests, or use branches = "hard".')

    def condition(self, guard: Expression, scope: Scope) -> kernel.Condition:
        assert isinstance(guard, Apply)
        if guard.operator in (Operator.AND, Operator.OR, Operator.NOT):
            parts = tuple(self.condition(operand, scope) for operand in guard.operands)
            return kernel.Logic(guard.operator, parts)
        return kernel.Comparison(guard.operator, *(self.value(o, scope) for o in guard.operands))

    def constant(self, expression: Expression) -> kernel.Constant:
        exact = constant_value(expression, self.constants)
        return kernel.Constant(self.numbers.nearest(exact), expression)

    def value(self, expression: Expression, scope: Scope) -> Value:
        if names_in(expression) <= self.fixed_names:
            return self.constant(expression)
        if isinstance(expression, Name):
            return self.read(expression.name, scope)
        assert isinstance(expression, Apply)
        match expression.operator, expression.operands:
            case Operator.CHOOSE, (guard, then, otherwise):
                name = self.pool.fresh("choice")
                arms = (Assignment(name, then, 0),), (Assignment(name, otherwise, 0),)
                branch = self.smooth_branch if self.smooth else self.hard_branch
                branch(If(guard, *arms, 0), scope)
                return scope.pop(name)
            case Operator.POWER, (base, exponent):
                return self.power(self.value(base, scope), exponent)
            case Operator.CLIP, operands:
                clipped, low, high = (self.value(operand, scope) for operand in operands)
                return Operation(Opcode.MIN, (Operation(Opcode.MAX, (clipped, low)), high))
        if (written := expression.operator.value) not in _OPCODES:
            cause = f"`{written}` of a variable needs a maths library, which emitted code has not"
            raise InputError(cause, "Compute it as a sensor. The weights of `blend` are constants.")
        values = tuple([self.value(operand, scope) for operand in expression.operands])
        if written == "/" and values[1] == kernel.Constant(0.0):
            raise InputError("division by zero")
        return Operation(_OPCODES[written], values)

    def power(self, base: Value, exponent: Expression) -> Value:
        fixed = names_in(exponent) <= self.fixed_names
        count = constant_value(exponent, self.constants) if fixed else Fraction(0)
        if count.denominator != 1 or not 1 <= count <= _MAX_POWER:
            raise InputError(f"an exponent must be a whole number from 1 to {_MAX_POWER}")
        if isinstance(base, Operation):
            self.out.append(Assign(name := self.pool.fresh("base"), base))
            base = kernel.Variable(name)
        product: Value = base
        for _ in range(count.numerator - 1):
            product = Operation(Opcode.MULTIPLY, (product, base))
        return product

    def read(self, name: str, scope: Mapping[str, Value]) -> Value:
        if name in scope:
            return scope[name]
        if name in self.assigned:
            fix = "Assign it first on every path, or list it in [controller.memory]."
            raise InputError(f"`{name}` may be read before it is assigned", fix)
        if name in self.problem.states:
            raise InputError(f"the state `{name}` is not measured", "List it in [sensors].")
        if Name(name) in self.primitives:
            fix = "Assign it a formula first. A network needs `marvel-gen extract` to become one."
            raise InputError(f"the primitive `{name}` is not in the program", fix)
        raise InputError(f"unknown name `{name}`", suggestion(name, {*scope, *self.fixed_names}))
