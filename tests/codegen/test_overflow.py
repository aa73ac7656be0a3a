"""Gate 2's proof of no overflow, against running random programs on every input."""

import os
import random
from dataclasses import replace
from itertools import product

import pytest
from support.controllers import apply, as_if_proved, controller, gate_2_fault

from marvel_gen.problem.expressions import Operator
from marvel_gen.program import interpreter, sigmoid
from marvel_gen.program.counts import LARGEST
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Comparison,
    Constant,
    Logic,
    Opcode,
    Reading,
    Variable,
)

PROGRAMS = int(os.environ.get("MARVEL_GEN_MUTANTS", 40))
READINGS, MEMORY = range(-4, 6), range(-2, 4)
RELATIONS = [Operator(symbol) for symbol in ("<", "<=", ">", ">=", "==", "!=")]


def random_body(rng):
    """Statements that leave a value in `a`."""

    def value(depth):
        if depth == 0 or rng.random() < 0.15:
            leaves = Reading("x"), Reading("y"), Variable("m"), Variable("a")
            return rng.choice([*leaves, Constant(rng.randint(-6, 6))])
        a, b = value(depth - 1), value(depth - 1)
        return rng.choice(
            [
                *(apply(operator, a, b) for operator in ("+", "-", "*", "min", "max")),
                *(apply(operator, a) for operator in ("negate", "abs")),
                apply(">>", a, rng.randint(1, 3)),
                apply("&", rng.choice([a, apply("abs", a)]), 3),
                apply("/", apply("abs", a), rng.choice([b, apply("max", b, rng.randint(0, 2))])),
                apply(">>", apply("sigmoid", apply("*", a, 500)), 12),
            ]
        )

    def test():
        first, second = (Comparison(rng.choice(RELATIONS), value(1), value(0)) for _ in range(2))
        joined = Logic(rng.choice([Operator.AND, Operator.OR]), (first, second))
        return rng.choice([first, first, joined, Logic(Operator.NOT, (first,))])

    def block(depth):
        if depth == 0:
            return (Assign("a", value(2)),)
        branch = Branch(test(), block(depth - 1), block(0) * rng.randint(0, 1))
        return branch, *block(0)[: depth - 1]

    return Assign("a", Reading("x")), *block(rng.randint(0, 2))


def values_of_a(kernel, monkeypatch):
    """On every input, or None if some operation has no meaning in the word."""
    operate = interpreter.operate

    def checked(opcode, operands, numbers):
        a, b = operands[0], operands[-1]
        if opcode in (Opcode.DIVIDE, Opcode.LOW_BITS) and (a < 0 or b <= 0):
            raise ArithmeticError
        if opcode is Opcode.ENTRY and a not in range(len(sigmoid.TABLE)):
            raise ArithmeticError
        if abs(result := operate(opcode, operands, numbers)) > LARGEST:
            raise ArithmeticError
        return result

    with monkeypatch.context() as patch:
        patch.setattr(interpreter, "operate", checked)
        values = set()
        for x, y, m in product(READINGS, READINGS, MEMORY):
            (running := interpreter.Interpreter(kernel)).memory["m"] = m
            try:
                values.update(running.step([x, y])[1])
            except ArithmeticError:
                return None
    return values


@pytest.fixture(scope="module")
def frame():
    sensors = dict.fromkeys("xy", f"scale = 1, valid = [{READINGS[0]}, {READINGS[-1]}]")
    problem = controller("m += x\nu = m", sensors, tables="[controller.memory]\nm = 0")
    kernel = as_if_proved(problem, numbers="fixed")
    memory = replace(kernel.memory[0], bounds=(MEMORY[0], MEMORY[-1]))
    return problem, replace(
        kernel, memory=(memory,), commands=(replace(kernel.commands[0], limits=None),)
    )


def test_one_count_too_many_is_always_refused(frame, monkeypatch):
    """The command is shifted until its extreme just fits the word, and until it just does not."""
    (problem, kernel), fitting, proved = frame, 0, 0
    for seed in range(PROGRAMS):
        body, sign = random_body(random.Random(seed)), (-1) ** seed

        def shifted(by, body=body):
            return replace(kernel, body=(*body, Assign("u", apply("+", Variable("a"), by))))

        if (values := values_of_a(shifted(0), monkeypatch)) is None:
            continue
        if (extreme := max(sign * value for value in values)) > 0:
            assert gate_2_fault(problem, shifted(sign * (LARGEST - extreme + 1))), body
            fitting += 1
            proved += not gate_2_fault(problem, shifted(sign * (LARGEST - extreme)))
    assert proved > fitting / 3  # or refusing everything would pass


def test_bounds_that_nothing_meets_prove_nothing(frame):
    problem, kernel = frame
    body = (Assign("u", apply("*", Reading("x"), LARGEST)),)
    assert gate_2_fault(problem, replace(kernel, body=body))
    empty = replace(kernel.memory[0], bounds=(1, -1))
    assert gate_2_fault(problem, replace(kernel, body=body, memory=(empty,)))
