"""Gate 2: Z3 proves that the text, as read back, is the Kernel."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import z3

from marvel_gen.codegen import interface
from marvel_gen.codegen.backends import backend
from marvel_gen.codegen.floats import Floats
from marvel_gen.codegen.interface import STEPS, Role, Slot
from marvel_gen.codegen.machine import CodeFault, Machine
from marvel_gen.codegen.meaning import Meaning
from marvel_gen.codegen.terms import Term, Truth, all_of, negation, related, within
from marvel_gen.problem.limits import MAX_NESTING
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Kernel

_PATIENCE_MS = 60_000
_FRAMES_PER_LEVEL = 50  # of nesting, in a recursive-descent parser
Fault = tuple[str, Truth]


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
    numbers, machine = Floats(kernel.format.width), Machine()
    exports = interface.exports(problem, kernel)
    code = backend(kernel.build.target).read(files, kernel, name, exports.keys(), numbers, machine)
    for slot, value in exports.items():
        if repr(code.exported(slot)) != repr(value):
            raise CodeFault(f"{slot} is exported as {code.exported(slot)}, but is {value}")
    meaning = Meaning(kernel, numbers)
    before = _unknowns(kernel, numbers)
    first, after = meaning.init(), meaning.step(before)
    faults = [
        *_differences(first, code.init(), "init"),
        *_differences(after, code.step(before), "a step"),
        *machine.faults,
        *((f"{slot} can be out of bounds", negation(t)) for slot, t in _bounded(meaning, first)),
        *((f"{slot} can be out of bounds", negation(t)) for slot, t in _bounded(meaning, after)),
    ]
    # By induction, what init establishes and a step preserves holds before every step.
    facts = [*numbers.facts, *(truth for _, truth in _bounded(meaning, before))]
    readings = [before[slot] for slot in interface.reading_slots(kernel)]
    _rule_out(faults, facts, [numbers.is_number(reading) for reading in readings])


def _unknowns(kernel: Kernel, numbers: Floats) -> dict[Slot, Term]:
    """Any readings and any state. A step may not look at the old mask."""
    slots = [*interface.reading_slots(kernel), *interface.state_slots(kernel)]
    return {
        slot: z3.Int(str(slot)) if slot == STEPS else numbers.unknown(str(slot))
        for slot in slots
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


def _rule_out(faults: Sequence[Fault], facts: Sequence[Truth], usual: Sequence[Truth]) -> None:
    """Accepts only `unsat`, first where all of `usual` holds and then where it does not.

    Where no reading is a NaN, comparing its bits is comparing its value, and the two programs
    simplify to one term. Elsewhere the law does not run. So neither case has paths to search.
    """
    faulty = z3.And(z3.Or([when for _, when in faults]), *facts)
    assumed = z3.substitute(faulty, *((truth, z3.BoolVal(True)) for truth in usual))
    for case in z3.And(assumed, *usual), z3.And(faulty, z3.Not(z3.And(usual))):
        solver = z3.SimpleSolver()
        solver.set(timeout=_PATIENCE_MS)
        solver.add(z3.simplify(case))
        if (answer := solver.check()) == z3.sat:
            model = solver.model()
            raise CodeFault(
                next(f for f, when in faults if model.eval(z3.And(when), model_completion=True))
            )
        if answer != z3.unsat:
            raise CodeFault(f"Z3 gave up: {solver.reason_unknown()}")
