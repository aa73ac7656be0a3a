"""The format's `Rounding` is true of every kind of port, and no looser than it need be."""

import operator
import struct
from fractions import Fraction

import numpy as np
import pytest
from support.ports import on_each_port

from marvel_gen.codegen.micropython.numbers import as_code
from marvel_gen.program.formats import MICROPYTHON_FLOAT
from marvel_gen.simulation.arithmetic import arithmetic_giving

ROUNDING = MICROPYTHON_FLOAT.rounding
THIRDS = {  # each kind of port, by what it makes of 1/3
    "double": 1 / 3,
    "float32": float.fromhex("0x1.555556p-2"),
    "30 bits": float.fromhex("0x1.555550p-2"),
    "30 bits, refilled": float.fromhex("0x1.555554p-2"),
}
OPERATIONS = operator.add, operator.sub, operator.mul, operator.truediv
SHOW = """
import ustruct
def show(*values):
    print("".join("%02x" % byte for value in values for byte in ustruct.pack("<d", value)))
"""


def errors(kind):
    """Every sixteenth of a float32 ulp, where a binade starts and ends, and among subnormals."""
    ulps = np.arange(64 * 16) / 16
    near_one = np.concatenate([1 + ulps * 2.0**-23, 2 - ulps * 2.0**-23])
    exact = np.outer([1, -1, 2.0**100, 2.0**-126, 2.0**-127, 2.0**-148], near_one).ravel()
    exact = np.append(exact, ROUNDING.largest * (1 - ulps * 2.0**-24))
    return exact, arithmetic_giving(struct.pack("<d", THIRDS[kind]))(exact)


@pytest.mark.parametrize("kind", THIRDS)
def test_a_result_is_within_the_bound_and_passes_no_constant(kind):
    exact, rounded = errors(kind)
    assert all(abs(rounded - exact) <= ROUNDING.relative * abs(exact) + ROUNDING.absolute)
    for x, result in zip(exact, rounded, strict=True):
        low, high = MICROPYTHON_FLOAT.outward(x, x)
        assert low <= result <= high


def test_the_bound_is_all_but_reached():
    exact, rounded = errors("30 bits")
    assert max((abs(rounded - exact) - ROUNDING.absolute) / abs(exact)) > 0.98 * ROUNDING.relative


def test_one_more_bit_would_not_be_exact():
    refilled = arithmetic_giving(struct.pack("<d", THIRDS["30 bits, refilled"]))
    assert refilled(longer := 1 + 2.0**-ROUNDING.exact_bits) == longer + 2.0**-22


def constants(count):
    rng = np.random.default_rng(0)
    values = rng.uniform(-2, 2, count) * 2.0 ** rng.integers(-126, 127, count)
    return [MICROPYTHON_FLOAT.nearest(Fraction(value)) for value in values]


@on_each_port
def test_constants_arrive_exactly(port):
    values = [*constants(40), ROUNDING.largest, ROUNDING.absolute, 0.0, -0.0]
    lines = ["from math import ldexp", *(f"show({as_code(value)})" for value in values)]
    shown = port({"probe.py": SHOW + "\n".join(lines)}, "probe")
    assert bytes.fromhex(shown) == np.array(values).tobytes()


@on_each_port
def test_real_ports_are_within_the_bound(port):
    rng = np.random.default_rng(0)
    pairs = rng.uniform(-2, 2, (300, 2)) * 2.0 ** rng.choice([0, 0, 0, -65, -126, 60], (300, 2))
    script = """
rows = open("rows", "rb")
for _ in range(300):
    a, b = ustruct.unpack("<2f", rows.read(8))
    show(a, b, a + b, a - b, a * b, a / b)
"""
    shown = port({"probe.py": SHOW + script, "rows": pairs.astype("f4").tobytes()}, "probe")
    for a, b, *results in np.frombuffer(bytes.fromhex(shown)).reshape(300, 6).tolist():
        for operation, result in zip(OPERATIONS, results, strict=True):
            if abs(exact := operation(Fraction(a), Fraction(b))) <= ROUNDING.largest:
                allowed = Fraction(ROUNDING.relative) * abs(exact) + Fraction(ROUNDING.absolute)
                assert abs(Fraction(result) - exact) <= allowed
