"""Gate 2: Z3 proves that the text, as read back, is the Kernel."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import compress

import z3

from marvel_gen.codegen import interface
from marvel_gen.codegen.backends import backend
from marvel_gen.codegen.floats import Floats
from marvel_gen.codegen.integers import Arithmetic, Integers
from marvel_gen.codegen.interface import STEPS, Role, Slot
from marvel_gen.codegen.machine import Machine
from marvel_gen.codegen.meaning import Meaning
from marvel_gen.codegen.overflow import Cuts
from marvel_gen.codegen.terms import (
    CodeFault,
    Fault,
    Term,
    Truth,
    all_of,
    any_of,
    example,
    negation,
    related,
    within,
)
from marvel_gen.problem.limits import MAX_NESTING
from marvel_gen.problem.model import Problem
from marvel_gen.program.counts import FIXED
from marvel_gen.program.intervals import Bounds
from marvel_gen.program.kernel import Kernel

_FRAMES_PER_LEVEL = 50  # of nesting, in a recursive-descent parser


def code_fault(problem: Problem, kernel: Kernel, name: str, files: Mapping[str, str]) -> str | None:
    """Why the files are not the Kernel, or None if they are proved to be."""
    try:
        with _deep_recursion():
            _prove(problem, kernel, name, files)
    except CodeFault as fault:
        return str(fault)
    except RecursionError:
        return "the code nests too deeply to read"
    return None


@contextmanager
def _deep_recursion() -> Iterator[None]:
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(usual + _FRAMES_PER_LEVEL * MAX_NESTING)
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


def _prove(problem: Problem, kernel: Kernel, name: str, files: Mapping[str, str]) -> None:
    machine = Machine()
    numbers = Integers(machine) if kernel.format is FIXED else Floats(kernel.format.width, machine)
    exports = interface.exports(problem, kernel)
    code = backend(kernel.build.target).read(files, kernel, name, exports.keys(), numbers, machine)
    for slot, value in exports.items():
        if repr(code.exported(slot)) != repr(value):
            raise CodeFault(f"{slot} is exported as {code.exported(slot)}, but is {value}")
    meaning = Meaning(kernel, numbers, machine)
    before = _unknowns(kernel, numbers)
    known_faults = len(machine.faults)
    first, (after, results) = meaning.init(), meaning.step(before)
    # The Kernel's integers are unbounded: only the code's must fit.
    del machine.faults[known_faults:]
    faults = [
        *_differences(first, code.init(), "init"),
        *_differences(after, code.step(before), "a step"),
        *((f"{slot} can be out of bounds", negation(t)) for slot, t in _bounded(meaning, after)),
    ]
    # By induction, what init establishes and a step preserves holds before every step. Init is
    # judged without the hypothesis, from which anything would follow if no state met it.
    for slot, holds in *_bounded(meaning, first), *_kept_bounds(kernel, first):
        if holds is not True:
            raise CodeFault(f"{slot} starts out of bounds")
    machine.facts += [truth for _, truth in _bounded(meaning, before)]
    if isinstance(numbers, Integers):
        memory = results[len(kernel.commands) :]
        _rule_out_overflow(kernel, numbers, machine, before, after, memory)
    else:
        faults += machine.faults
    _rule_out_for_any(results, faults, numbers, machine)


def _rule_out_overflow(
    kernel: Kernel,
    numbers: Integers,
    machine: Machine,
    before: Mapping[Slot, Term],
    after: Mapping[Slot, Term],
    memory: Sequence[Term],
) -> None:
    """In fixed point: that the code's every result fits, and that memory keeps to its bounds."""
    # The facts so far are about bare unknowns, which are never cut.
    ranges = {before[slot]: bounds for slot, bounds in _ranges(kernel).items()}
    machine.facts += [truth for _, truth in _kept_bounds(kernel, before)]
    kept = _kept_bounds(kernel, after)
    escapes = [(f"{slot} can leave its bounds", negation(truth)) for slot, truth in kept]
    terms = *numbers.results, *memory
    overflows, facts = Cuts(numbers, ranges).applied(terms, [*machine.faults, *escapes])
    _rule_out(overflows, all_of(*machine.facts, facts))


def _rule_out_for_any(
    results: Sequence[Term], faults: Sequence[Fault], numbers: Arithmetic, machine: Machine
) -> None:
    """Rule out the faults, whatever the results of the law are.

    Where the code computes the law as the Kernel does, both have the very same term. The rest
    must hold whatever its value, so an unknown stands in for it, and there is no path to search.
    """
    laws = {
        result: numbers.unknown(f"result {i}")
        for i, result in enumerate(results)
        if z3.is_expr(result)
    }
    known = [_among(_outcomes(law), stand_in) for law, stand_in in laws.items()]
    cut = [(fault, z3.substitute(z3.And(when), *laws.items())) for fault, when in faults]
    _rule_out(cut, all_of(z3.substitute(z3.And(machine.facts), *laws.items()), *known))


def _rule_out(faults: Sequence[Fault], facts: Truth) -> None:
    """Raise a fault that the facts allow, if there is any."""
    whens = [z3.And(when) for _, when in faults]
    if (model := example(all_of(facts, z3.Or(whens)))) is not None:
        happened = (z3.is_true(model.eval(when, model_completion=True)) for when in whens)
        raise CodeFault(next(compress(faults, happened))[0])


def _ranges(kernel: Kernel) -> dict[Slot, Bounds]:
    ends = {Slot(Role.READING, given.name): given.valid for given in kernel.inputs}
    ends |= {Slot(Role.MEMORY, memory.name): memory.bounds for memory in kernel.memory}
    return {slot: Bounds.around(*pair) for slot, pair in ends.items() if pair}


def _kept_bounds(kernel: Kernel, terms: Mapping[Slot, Term]) -> Iterator[tuple[Slot, Truth]]:
    """That each memory of a fixed-point Kernel is within its bounds."""
    for memory in kernel.memory:
        if memory.bounds:
            slot = Slot(Role.MEMORY, memory.name)
            yield slot, within(terms[slot], *memory.bounds)


def _unknowns(kernel: Kernel, numbers: Arithmetic) -> dict[Slot, Term]:
    """Any readings and any state. A step may not look at the old mask."""
    return {slot: numbers.reading(str(slot)) for slot in interface.reading_slots(kernel)} | {
        slot: z3.Int(str(slot)) if slot == STEPS else numbers.unknown(str(slot))
        for slot in interface.state_slots(kernel)
        if slot.role is not Role.MASK
    }


def _differences(
    expected: Mapping[Slot, Term], found: Mapping[Slot, Term], after: str
) -> Iterator[Fault]:
    for slot, term in expected.items():
        if slot not in found:
            raise CodeFault(f"{after} may leave {slot} unset")
        yield f"after {after}, {slot} may not be the Kernel's", related("!=", term, found[slot])


def _bounded(meaning: Meaning, terms: Mapping[Slot, Term]) -> Iterator[tuple[Slot, Truth]]:
    """That commands, given or held, are finite and within limits, and the step count saturates."""
    kernel = meaning.kernel
    for command in kernel.commands:
        for slot in Slot(Role.COMMAND, command.name), Slot(Role.HELD, command.name):
            if slot in terms:
                x = terms[slot]
                yield slot, all_of(meaning.numbers.is_finite(x), meaning.inside(x, command.limits))
    if kernel.proved_steps is not None:
        yield STEPS, within(terms[STEPS], 0, kernel.proved_steps)


def _outcomes(term: Term) -> set[int] | None:
    """The constants that a term chooses among, if it does nothing else."""
    pending, seen, constants = [term], set(), set()
    while pending:
        if (node := pending.pop()).get_id() in seen:
            continue
        seen.add(node.get_id())
        if z3.is_int_value(node):
            constants.add(node.as_long())
        elif z3.is_app_of(node, z3.Z3_OP_ITE):
            pending += node.arg(1), node.arg(2)
        else:
            return None
    return constants


def _among(constants: set[int] | None, x: Term) -> Truth:
    """That x is in the span of the constants of its sign."""
    if constants is None:
        return True
    signs = [c for c in constants if c < 0], [c for c in constants if c >= 0]
    return any_of(*(within(x, min(alike), max(alike)) for alike in signs if alike))
