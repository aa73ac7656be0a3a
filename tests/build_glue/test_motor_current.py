"""The firmware example, through each build system, in a folder whose name has spaces."""

import csv
import os

import pytest
from support.builds import copy_of_example, dates, edit, fails, succeeds
from support.programs import needs

pytestmark = needs("arm-none-eabi-gcc", "qemu-system-arm")
PRODUCTS = "*.o", "*.obj", "*.elf", "motor_current.*"
CMAKE_BUILD = "cmake", "--build", "build", "--parallel", "4"


@pytest.fixture(
    params=[
        pytest.param(None, id="make", marks=needs("make")),
        pytest.param("Unix Makefiles", id="cmake-make", marks=needs("cmake", "make")),
        pytest.param("Ninja", id="cmake-ninja", marks=needs("cmake", "ninja")),
    ]
)
def project(request, tmp_path):
    """A copy of the example, and the command that builds it."""
    folder = copy_of_example("motor_current", tmp_path / "my firmware")
    if request.param is None:
        return folder, ("make", "-j4")
    succeeds("cmake", "-B", "build", "-G", request.param, cwd=folder)
    return folder, CMAKE_BUILD


def step_response(folder):
    qemu = "qemu-system-arm", "-M", "mps2-an386", "-nographic", "-semihosting"
    log = succeeds(*qemu, "-kernel", "build/firmware.elf", cwd=folder)
    return [{key: int(n) for key, n in row.items()} for row in csv.DictReader(log.splitlines())]


def assert_meets_spec(response):
    assert [row["microseconds"] for row in response] == list(range(0, 20_000, 100))
    assert all(abs(row["milliamps"]) <= 2400 for row in response)
    assert all(abs(row["milliamps"] - 1500) <= 60 for row in response[60:])


def test_the_firmware_follows_its_problem(project):
    folder, build = project
    problem = folder / "motor_current.toml"

    assert "warning" not in succeeds(*build, cwd=folder)
    response = step_response(folder)
    assert_meets_spec(response)
    assert [row["millivolts"] for row in response[:2]] == [0, 3300]  # (2 + 0.2) * 1.5, a step late

    built = dates(folder / "build", *PRODUCTS)
    assert "Proved:" not in succeeds(*build, cwd=folder)
    assert dates(folder / "build", *PRODUCTS) == built

    edit(problem, "volts = 2.0*error", "volts = 1.9*error")
    succeeds(*build, cwd=folder)
    response = step_response(folder)
    assert_meets_spec(response)
    assert response[1]["millivolts"] == 3150

    # The unsafe problem looks older than the build, as a restored backup does.
    built = dates(folder / "build", *PRODUCTS)
    edit(problem, "volts = 1.9*error", "volts = 20*error")
    os.utime(problem, (0, 0))
    for _ in range(2):
        assert "the spec is violated" in fails(*build, cwd=folder)
    assert dates(folder / "build", *PRODUCTS) == built

    edit(problem, "volts = 20*error", "volts = 1.9*error")
    succeeds(*build, cwd=folder)

    [source] = (folder / "build").rglob("motor_current.c")
    edit(source, "1.9f", "20.0f")
    assert "marvel-gen did not write it as it is now" in fails(*build, cwd=folder)
