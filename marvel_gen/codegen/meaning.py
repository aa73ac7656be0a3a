"""What a Kernel does, as Z3 terms: the interpreter's step, for all inputs at once."""

from collections.abc import Mapping, Sequence

from marvel_gen.codegen.integers import Arithmetic, Integers
from marvel_gen.codegen.interface import MASK, STATUS, STEPS, Role, Slot
from marvel_gen.codegen.machine import Machine, Variables
from marvel_gen.codegen.terms import Flags, Term, Truth, all_of, any_of, choose, negation
from marvel_gen.problem.expressions import Operator
from marvel_gen.program import sigmoid
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Command,
    Comparison,
    Condition,
    Constant,
    Kernel,
    Opcode,
    Reading,
    Statement,
    Status,
    Value,
    Variable,
)

_LOGIC = {Operator.AND: all_of, Operator.OR: any_of}


class Meaning:
    def __init__(self, kernel: Kernel, numbers: Arithmetic, machine: Machine) -> None:
        self.kernel, self.numbers, self._machine = kernel, numbers, machine

    def init(self) -> dict[Slot, Term]:
        kernel, constant = self.kernel, self.numbers.constant
        return {
            **{Slot(Role.MEMORY, m.name): constant(m.initial) for m in kernel.memory},
            **{Slot(Role.HELD, c.name): constant(c.fallback) for c in kernel.commands if c.holds},
            **({} if kernel.proved_steps is None else {STEPS: 0}),
            MASK: 0,
        }

    def step(self, before: Mapping[Slot, Term]) -> tuple[dict[Slot, Term], list[Term]]:
        """The commands, the status and the next state; and the results of the law among them."""
        kernel, is_finite = self.kernel, self.numbers.is_finite
        readings = [(given, before[Slot(Role.READING, given.name)]) for given in kernel.inputs]
        bad = [negation(all_of(is_finite(x), self.inside(x, i.valid))) for i, x in readings]
        outside = [negation(self.inside(x, given.proved)) for given, x in readings]
        start: Variables = {Reading(given.name): x for given, x in readings}
        start |= {m.name: before[Slot(Role.MEMORY, m.name)] for m in kernel.memory}
        good = all_of(*map(negation, bad))
        end = self._machine.given(good, lambda: self._run(kernel.body, start))
        results = [end[c.name] for c in kernel.commands] + [end[m.name] for m in kernel.memory]
        sound = all_of(good, *map(is_finite, results))
        delivered, refused = self._delivered(before, end, outside), self._refused(before, bad)
        after = {slot: choose(sound, term, refused[slot]) for slot, term in delivered.items()}
        return after, results

    def inside(self, x: Term, bounds: tuple[float, float] | None) -> Truth:
        if bounds is None:
            return True
        low, high = map(self.numbers.constant, bounds)
        return all_of(self.numbers.compare(">=", x, low), self.numbers.compare("<=", x, high))

    def _delivered(
        self, before: Mapping[Slot, Term], end: Variables, outside: Sequence[Truth]
    ) -> dict[Slot, Term]:
        after = {Slot(Role.MEMORY, m.name): end[m.name] for m in self.kernel.memory}
        for command in self.kernel.commands:
            after[Slot(Role.COMMAND, command.name)] = self._limited(end[command.name], command)
            if command.holds:
                after[Slot(Role.HELD, command.name)] = after[Slot(Role.COMMAND, command.name)]
        status = int(Status.OK)
        if self.kernel.proved_steps is not None:
            covered = before[STEPS] < self.kernel.proved_steps
            after[STEPS] = choose(covered, before[STEPS] + 1, before[STEPS])
            status = choose(covered, status, int(Status.PROOF_EXPIRED))
        after[STATUS] = choose(any_of(*outside), int(Status.OUTSIDE_PROOF), status)
        return after | {MASK: Flags(dict(enumerate(outside)))}

    def _refused(self, before: Mapping[Slot, Term], bad: Sequence[Truth]) -> dict[Slot, Term]:
        fallbacks = {
            Slot(Role.COMMAND, command.name): before[Slot(Role.HELD, command.name)]
            if command.holds
            else self.numbers.constant(command.fallback)
            for command in self.kernel.commands
        }
        return {
            **before,
            **fallbacks,
            STATUS: int(Status.BAD_READING),
            MASK: Flags(dict(enumerate(bad))),
        }

    def _limited(self, x: Term, command: Command) -> Term:
        if command.limits is None:
            return x
        low, high = map(self.numbers.constant, command.limits)
        return self._operate(Opcode.MIN, self._operate(Opcode.MAX, x, low), high)

    def _run(self, statements: Sequence[Statement], variables: Variables) -> Variables:
        return self._machine.call(variables, lambda: self._block(statements))

    def _block(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            if isinstance(statement, Assign):
                self._machine.variables[statement.name] = self._value(statement.value)
            else:
                self._branch(statement)

    def _branch(self, branch: Branch) -> None:
        self._machine.branch(
            self._holds(branch.condition),
            lambda: self._block(branch.then),
            lambda: self._block(branch.otherwise),
        )

    def _holds(self, condition: Condition) -> Truth:
        if isinstance(condition, Comparison):
            left, right = self._value(condition.left), self._value(condition.right)
            return self.numbers.compare(condition.operator.value, left, right)
        parts = [self._holds(operand) for operand in condition.operands]
        return _LOGIC[condition.operator](*parts) if len(parts) > 1 else negation(parts[0])

    def _value(self, value: Value) -> Term:
        if isinstance(value, Constant):
            return self.numbers.constant(value.value)
        if isinstance(value, Reading):
            return self._machine.read(value)
        if isinstance(value, Variable):
            return self._machine.read(value.name)
        return self._operate(value.opcode, *map(self._value, value.operands))

    def _operate(self, opcode: Opcode, a: Term, b: Term = None) -> Term:
        numbers = self.numbers
        match opcode:
            case Opcode.NEGATE:
                return numbers.negated(a)
            case Opcode.ABS:
                return choose(numbers.compare("<", a, numbers.constant(0)), numbers.negated(a), a)
            case Opcode.MIN:
                return choose(numbers.compare("<", b, a), b, a)
            case Opcode.MAX:
                return choose(numbers.compare(">", b, a), b, a)
            case Opcode.SIGMOID:
                routine = sigmoid.sigmoid_routine(self.kernel.format)
                return self._run(routine, {sigmoid.ARGUMENT: a})[sigmoid.RESULT]
            case Opcode.ENTRY if isinstance(numbers, Integers):
                return numbers.entry(sigmoid.TABLE, a)
        return numbers.rounded(opcode.value, a, b)
