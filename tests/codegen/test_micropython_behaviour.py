"""On real interpreters, the emitted module is the Kernel."""

import subprocess

import pytest
from support.controllers import (
    as_if_proved,
    controller,
    every_feature,
    proved_files,
    random_controller,
    tree,
)
from support.emitted_python import assert_equals_kernel
from support.ports import PortError, on_each_port, on_unix
from support.programs import needs

import marvel_gen
from marvel_gen.program.kernel import Status

RANGES = (-1.5, 2.25), (0, 2), (-3, 0), (0.125, 4), (-4, -0.125), (0, 0)


def kernel_of(problem, *arguments, **options):
    return as_if_proved(problem, *arguments, target="micropython", **options)


@on_each_port
def test_every_feature_and_every_status(port):
    problem = every_feature()
    assert assert_equals_kernel(port, problem, kernel_of(problem, steps=3), 400) == set(Status)


@on_each_port
@pytest.mark.parametrize("name", ["oscillator", "heater", "pong"])
def test_built_in_problems(port, name):
    problem = marvel_gen.load(name)
    assert_equals_kernel(port, problem, kernel_of(problem, steps=None), 120)


@on_each_port
@pytest.mark.parametrize(
    "program",
    [
        pytest.param("u = min(x/y, 3) + max(-1, min(1, 1/abs(x)))", id="division by zero"),
        pytest.param("a = x/y\nu = 1 if a == a else 2\nu += 4 if a != a else 8", id="NaN"),
        pytest.param("u = abs(x) if y > 0 else min(x, -x)", id="signed zeros"),
        pytest.param("u = min(x*3.40282e38, y*1.1755e-38) + 7.038e-26*x + 1e16*y", id="far ends"),
    ],
)
def test_where_python_is_not_ieee_754(port, program):
    problem = controller(program)
    assert_equals_kernel(port, problem, kernel_of(problem))


@needs("micropython")
@pytest.mark.parametrize("seed", range(16))
def test_random_programs(seed):
    problem = random_controller(seed)
    kernel = kernel_of(problem, RANGES[seed % 6 :] + RANGES)
    assert_equals_kernel(on_unix, problem, kernel)
    assert "passed" in on_unix(proved_files(problem, kernel), "law_selftest")


@needs("micropython")
@pytest.mark.parametrize(
    "problem",
    [
        tree(30),
        controller("u = blend([pid([x], [1], [2], [0.1], [0.5]), y], [0.3, 0.7])"),
        controller("u = x32", sensors={f"x{index}": "" for index in range(33)}),
        controller("u = x", sensors={"x": ""}),
    ],
    ids=["tree", "shorthands", "33 sensors", "one sensor"],
)
def test_other_shapes(problem):
    assert_equals_kernel(on_unix, problem, kernel_of(problem))


@needs("micropython")
def test_the_mask_names_the_sensors_behind_a_status():
    script = """
from law import *
c = Controller()
for readings in (0.0, 0.0, 1.0), (9.0, 0.0, 1.0), (9.0, 11.0, -1.0):
    print(c.step(readings, [0, 0]), c.sensor_mask)
print(OUTSIDE_PROOF, X_BIT, BAD_READING, Y_BIT | Z_BIT)
"""
    files = proved_files(problem := every_feature(), kernel_of(problem)) | {"user.py": script}
    assert on_unix(files, "user").splitlines() == ["0 0", "1 1", "2 6", "1 1 2 6"]


@on_each_port
@pytest.mark.parametrize("name", ["oscillator", "motor_current"])
def test_the_self_test_passes(port, name):
    files = proved_files(problem := marvel_gen.load(name), kernel_of(problem))
    assert port(files, "law_selftest") == "law passed 9 steps\n"


@needs("micropython")
@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("_0_3 * x", "_0_3 * 1.00001 * x", "step 1 gave"),
        ("return BAD_READING", "return OK", "step 0 gave"),
        ('SHA256 = "', 'SHA256 = "0', "another problem"),
    ],
)
def test_the_self_test_fails_on_other_code(old, new, complaint):
    files = proved_files(problem := controller("u = 0.3*x"), kernel_of(problem))
    with pytest.raises(PortError, match=complaint):
        on_unix(files | {"law.py": files["law.py"].replace(old, new)}, "law_selftest")


@needs("micropython", "mpy-cross")
def test_mpy_cross_compiles_it_and_keeps_no_decimal(tmp_path):
    files = proved_files(problem := marvel_gen.load("oscillator"), kernel_of(problem))
    (tmp_path / "law.py").write_text(files.pop("law.py"))
    subprocess.run(["mpy-cross", "law.py"], cwd=tmp_path, check=True)
    compiled = (tmp_path / "law.mpy").read_bytes()
    assert b"28.3" not in compiled
    assert "passed" in on_unix(files | {"law.mpy": compiled}, "law_selftest")
