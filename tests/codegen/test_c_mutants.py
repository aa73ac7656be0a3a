"""Gate 2 accepts the printer's text, and nothing that means something else."""

import re

import numpy as np
import pytest
from support.controllers import controller, every_feature, tree
from support.mutants import Subject


@pytest.fixture(scope="module")
def full():
    return Subject(every_feature(), ranges=[(-1.5, 2.25), (-3, -0.125), (0.125, 1.5)])


@pytest.fixture(scope="module")
def smooth():
    return Subject(controller("u = x if x >= 2*y else -y", branches="smooth"))


def next_float(literal):
    return f"{np.nextafter(np.float32(literal[:-1]), np.float32(np.inf))!s}f"


def test_every_constant_one_ulp_off(full, smooth):
    for subject in full, smooth:
        assert subject.survivors(r"\d+\.\d+(e-\d+)?f", next_float) == []


def test_every_comparison_loosened_or_tightened(full):
    other = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "=="}
    assert full.survivors(r"(?<= )([<>]=?|[=!]=)(?= )", other.get) == [
        # Clipping a number to itself changes nothing.
        "if (rank_neg(u) < rank_neg(LAW_U_MIN)) {",
        "if (rank(u) > rank(LAW_U_MAX)) {",
    ]


def test_every_operator_changed(full):
    other = {"+": "-", "-": "+", "*": "/", "/": "*", "&&": "||", "||": "&&", "&": "|"}
    assert full.survivors(r"(?<= )([-+*/&]|&&|\|\|)(?= )", other.get) == []


def test_every_line_dropped(full):
    assert full.survivors(r"(?m)^.*(;|^#.*)$", lambda line: "") == []


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("float x;\n    float y;", "float y;\n    float x;", "in their order"),
        ("float u;\n    float v;", "float v;\n    float u;", "in their order"),
        ("float x;", "double x;", "not modelled"),
        ("float x;", "volatile float x;", "not modelled"),
        ("float integral;", "uint32_t integral;", "wrong type"),
        ("uint8_t step_count;", "uint8_t step_count : 2;", "not modelled"),
        ("uint8_t bad = 0u", "static uint8_t bad = 0u", "not modelled"),
        ("uint8_t bad = 0u", "uint8_t bad", "before it is assigned"),
        ("uint8_t bad = 0u", "uint8_t bad = 256u", "overflow|may not be"),
        ("uint8_t bad = 0u", "uint8_t bad = state->sensor_mask", "before it is assigned"),
        ("uint8_t bad = 0u", "uint8_t bad = 0u; float rank = 1.0f", "is taken"),
        ("uint8_t bad = 0u", "uint8_t bad = 0u; float in = 1.0f", "declared twice"),
        ("uint8_t bad = 0u", "uint8_t bad = 0u; in->x = 1.0f", "is constant"),
        ("uint8_t bad = 0u", "uint8_t bad = 0u; while (bad == 0u) {}", "not modelled"),
        ("u = 0.1f;", "u = 0.1;", "number format"),
        ("u = 0.1f;", "u = 0.1L;", "number format"),
        ("u = 0.1f;", "u = 1u;", "another type"),
        ("u = 0.1f;", "float u = 0.1f;", "declared twice"),
        ("v = 0.0f;", "v = -0.0f;", "command `v`"),
        ("b : a", "a : b", "may not be"),
        ("in->x - in->y", "in->y - in->x", "may not be"),
        ("2.0f * error + integral", "error + (error + integral)", "may not be"),
        ("rank_neg(-0.0f)", "rank_neg(0.0f)", "may not be"),
        ("rank(in->x) <= rank(0.5f)", "rank_neg(in->x) <= rank_neg(0.5f)", "may not be"),
        ("rank(in->x) <= rank(0.5f)", "rank(in->x) <= rank_neg(0.5f)", "different types"),
        ("!is_finite(in->x)", "!is_finite(in->y)", "may not be"),
        ("!is_finite(in->x)", "absolute(in->x) > 3.4028235e+38f", "may not be"),
        ("is_finite(u) && ", "", "may not be"),
        (" && is_finite(integral)", "", "may not be"),
        ("0x7F800000u", "0x7F800001u", "may not be"),
        ("bits.value = x", "bits.as_signed = x", "not a float"),
        ("bits.as_signed", "bits.as_unsigned", "may not be|overflow"),
        ("u = LAW_U_MAX;", "", "`u`"),
        ("out->u = state->last_u", "out->u = LAW_U_FALLBACK", "command `u`"),
        ("bad |= LAW_Y_BIT", "bad |= LAW_X_BIT", "mask"),
        ("bad |= LAW_Z_BIT", "bad = LAW_Z_BIT", "mask"),
        ("LAW_OUTSIDE_PROOF : status", "status : LAW_OUTSIDE_PROOF", "status"),
        ("LAW_BAD_READING = 2", "LAW_BAD_READING = 4", "statuses"),
        ("5u", "6u", "proved steps"),
        ('SHA256 "', 'SHA256 "0', "hash"),
        ("0.01f", "1008981770u", "period"),
        ("return bits.as_signed", "return rank(x)", "too deeply"),
        ("void law_init", "float counter;\nvoid law_init", "interface|not modelled"),
        ("typedef union", "static const float t[1u] = {absolute(1.0f)};\ntypedef union", "not"),
        ("typedef union", "static inline float f(float x) { return x; }\ntypedef union", "never"),
        ("u = 0.1f;", "u = 0.1f; // \\\n", "not allowed"),
        ("u = 0.1f;", "/* *\\\n/ u = 9.0f; /* */", "not allowed"),
        ("u = 0.1f;", "u = 0.1f; /* *??/\n/ u = 9.0f; /* */", "not allowed"),
        ("u = 0.1f;", "u = 0.1f //* */ 2.0f\n;", "not allowed"),
        ("u = 0.1f;", "u = 0.1f; /* \r */", "not allowed"),
        ("u = 0.1f;", "\n#if 0\nu = 0.1f;\n#endif\n", "not allowed"),
        ("u = 0.1f;", "\n%:define u v\nu = 0.1f;", "does not parse"),
        ("u = 0.1f;", '_Pragma("once") u = 0.1f;', "not allowed"),
        ("<stdint.h>\n", "<stdint.h>\n#define float double\n", "macros"),
        ("<stdint.h>\n", "<stdint.h>\n#define FLT_EVAL_METHOD 0u\n", "macros"),
        ("<stdbool.h>\n", "<stdbool.h>\n#include <evil.h>\n", "preprocessor"),
        ("contract=off", "contract=fast", "preprocessor"),
    ],
)
def test_mutants(full, old, new, fault):
    assert re.search(fault, full.fault_after(old, new))


def test_a_step_count_too_narrow_for_its_proof():
    assert "overflow" in Subject(controller("u = x"), steps=256).fault_after("uint16_t", "uint8_t")


def test_a_float_literal_among_doubles():
    subject = Subject(controller("u = 0.1*x"), numbers="float64")
    assert "format" in subject.fault_after("0.1 ", "0.1f ")


def test_a_limit_that_the_printer_dropped_is_missed_once_a_leaf_passes_it():
    subject = Subject(controller("u = 1 if x > 0 else 3", actuators={"u": "limits = [0, 2]"}))
    assert "LAW_U_MIN)" not in subject.files["law.c"]
    assert "`u`" in subject.fault_after("u = LAW_U_MAX;", "")


def test_a_thousand_nodes_are_not_enumerated():
    assert "unset" in Subject(tree(500)).fault_after("out->u = u;", "")


def test_every_threshold_and_leaf_of_a_tree():
    assert Subject(tree(3)).survivors(r"\d+\.\d+f", next_float) == []


def test_sequential_branches_are_not_enumerated():
    steps = "".join(f"if x > {i} or u < y:\n u = u*0.5 + {i}\n" for i in range(100))
    assert Subject(controller(f"u = 0\n{steps}")).fault_after("u = 0.0f;", "") != "accepted"


def test_the_deepest_nesting_is_read():
    chain = "".join(f"elif x < {i}:\n u = {i}\n" for i in range(1, 118))
    brackets = "y*(1 + " * 55 + "x" + ")" * 55
    subject = Subject(controller(f"if x < 0:\n u = 0\n{chain}else:\n u = {brackets}"))
    assert subject.files["law.c"].count("else if") == 117
