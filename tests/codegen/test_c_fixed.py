"""Fixed-point C is the interpreter, and gate 2 refuses any text that differs or can overflow."""

import re
from dataclasses import replace

import pytest
from support.controllers import (
    apply,
    as_if_proved,
    controller,
    every_feature,
    gate_2_fault,
    random_controller,
)
from support.emitted_c import assert_equals_interpreter
from support.mutants import Subject
from support.programs import needs

import marvel_gen
from marvel_gen.program.kernel import Assign, Reading, Status, Variable

RANGES = (-1.5, 2.25), (-1, 0.5), (0.125, 1.5)
X, Y, M = Reading("x"), Reading("y"), Variable("m")


@pytest.fixture(scope="module")
def full():
    return Subject(every_feature(), ranges=RANGES, numbers="fixed")


@pytest.fixture(scope="module")
def smooth():
    return Subject(controller("u = 0.3*x if x >= 2*y else -y", branches="smooth"), numbers="fixed")


@needs("gcc")
def test_every_feature_and_every_status(tmp_path):
    kernel = as_if_proved(problem := every_feature(), RANGES, steps=3, numbers="fixed")
    assert assert_equals_interpreter(tmp_path, problem, kernel, rows=1200) == set(Status)


@needs("gcc")
@pytest.mark.parametrize("source", ["oscillator", "motor_current", "quadrotor", 101, *range(1, 7)])
def test_built_in_and_random_programs(tmp_path, source):
    is_built_in = isinstance(source, str)
    problem = marvel_gen.load(source) if is_built_in else random_controller(source, huge="37.5")
    assert_equals_interpreter(tmp_path, problem, as_if_proved(problem, RANGES, numbers="fixed"))


def test_every_constant_one_count_off(full, smooth):
    def plus_one(digits):
        return str(int(digits) + 1)

    assert full.survivors(r"(?<![\w.])\d+\b", plus_one) == []
    assert smooth.survivors(r"(?<![\w.])\d+\b|\b(32768|9702|11)(?=u)", plus_one) == []


def test_every_operator_changed(full, smooth):
    other = {"+": "-", "-": "+", "*": "/", "/": "*", ">>": "<<", "&": "|", "||": "&&", "&&": "||"}
    for subject in full, smooth:
        assert subject.survivors(r"(?<= )([-+*/&]|>>|&&|\|\|)(?= )", other.get) == []


def test_every_line_dropped(full):
    assert full.survivors(r"(?m)^.*(;|^#.*)$", lambda line: "") == []


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("int32_t x;", "int16_t x;", "wrong type"),
        ("int32_t x;", "uint32_t x;", "wrong type"),
        ("const int32_t size", "const int16_t size", "another type"),
        ("const int32_t size", "const int size", "not modelled"),
        ("32768 - weight", "32768u - weight", "different types"),
        ("32768 - weight", "128 * 256 - weight", "not modelled"),  # it overflows a 16-bit int
        ("32768 - weight", "32768 - weight + x * 65536 - x * 65536", "31 bits"),
        ("(int32_t)sigmoid_table[cell]", "sigmoid_table[cell]", "another type"),
        ("(int32_t)sigmoid_table[cell]", "(int16_t)sigmoid_table[cell]", "not modelled"),
        ("[cell + 1]", "[cell + 2]", "leave its table|31 bits"),
        ("uint16_t sigmoid_table", "int16_t sigmoid_table", "overflow"),
        ("const uint16_t sigmoid_table", "uint16_t sigmoid_table", "not modelled"),
        ("[193u]", "[192u]", "not modelled"),
        ("size & 1023", "x & 1023", "negative"),
        ("size >> 10", "size >> 32", "not modelled"),
        ("size >> 10", "size >> x", "not modelled"),
        ("FALLBACK 0", "FALLBACK 0u", "wrong type"),
        ("FALLBACK 0", "FALLBACK 00", "number format"),
        ("FALLBACK 0", "FALLBACK 0.0f", "number format"),
    ],
)
def test_mutants(smooth, old, new, fault):
    assert re.search(fault, smooth.fault_after(old, new))


@pytest.mark.parametrize(
    ("command", "memory", "fault"),
    [
        (apply("*", 1073741, X), M, None),
        (apply("*", 1073742, X), M, "31 bits"),
        (apply("*", apply("*", 1073, X), Y), M, None),
        (apply("*", apply("*", 1074, X), Y), M, "31 bits"),
        (apply("/", 7, apply("+", X, 1001)), M, None),
        (apply("/", 7, apply("+", X, 1000)), M, "divisor"),
        (apply("/", X, 7), M, "dividend"),
        (X, apply("min", apply("+", M, apply("abs", X)), 5000), None),
        (X, apply("+", M, X), "leave its bounds"),  # an integrator at full error for ever
        (X, apply("min", apply("+", M, X), 5000), "leave its bounds"),
    ],
)
def test_a_faithful_copy_of_a_kernel_that_can_overflow_is_refused(command, memory, fault):
    sensors = dict.fromkeys("xy", "scale = 1, valid = [-1000, 1000]")
    problem = controller("m += x\nu = m", sensors, tables="[controller.memory]\nm = 0")
    kernel = as_if_proved(problem, numbers="fixed")
    kept = replace(kernel.memory[0], bounds=(-5000, 5000))
    kernel = replace(kernel, memory=(kept,), body=(Assign("u", command), Assign("m", memory)))
    found = gate_2_fault(problem, kernel)
    assert fault in found if fault else found is None


def test_many_saturations_are_not_enumerated():
    law = " + ".join(f"{1.234567 * (index - 11.5)}*x{index}" for index in range(24))
    wide = Subject(controller(f"u = {law}", {f"x{i}": "" for i in range(24)}), numbers="fixed")
    assert "31 bits" in wide.fault_after("maximum(in->x7,", "minimum(in->x7,")
