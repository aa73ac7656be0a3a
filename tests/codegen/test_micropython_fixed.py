"""In fixed point, both modules are the Kernel to the count, and a step allocates nothing."""

import re
import subprocess

import pytest
from support.controllers import (
    as_if_proved,
    controller,
    every_feature,
    proved_files,
    random_controller,
)
from support.emitted_python import assert_counts_equal_kernel, staircase
from support.ports import MICROBIT, PortError, on_microbit, on_unix, serial_port_of_unix
from support.programs import needs

import marvel_gen
from marvel_gen.codegen.backends import print_files
from marvel_gen.errors import InputError
from marvel_gen.gate import check, emit
from marvel_gen.program.kernel import Status

pytestmark = needs("micropython")
on_each_port = pytest.mark.parametrize(
    ("port", "module"),
    [
        pytest.param(on_unix, "law", id="unix"),
        pytest.param(on_unix, "law_viper", id="viper"),
        pytest.param(on_microbit, "law", id="microbit", marks=MICROBIT.marks),
    ],
)


def kernel_of(problem, **options):
    return as_if_proved(problem, target="micropython", numbers="fixed", **options)


@on_each_port
def test_every_feature_and_every_status(port, module):
    problem = every_feature()
    kernel = kernel_of(problem, ranges=[(-1.5, 2.25), (-3, 1), (0.125, 1.5)], steps=3)
    assert assert_counts_equal_kernel(port, problem, kernel, module) == set(Status)


@on_each_port
@pytest.mark.parametrize("name", ["oscillator", "heater"])
def test_built_in_problems(port, module, name):
    problem = marvel_gen.load(name)
    assert_counts_equal_kernel(port, problem, kernel_of(problem), module, 120)


@pytest.mark.parametrize("seed", range(12))
def test_random_programs(seed):
    problem = random_controller(seed)
    assert_counts_equal_kernel(on_unix, problem, kernel_of(problem), ["law", "law_viper"][seed % 2])


@pytest.mark.parametrize(("numbers", "leaves"), [("float32", 950), ("fixed", 850)])
def test_the_largest_tree_compiles_and_a_larger_one_is_refused(numbers, leaves):
    def printed(problem):
        kernel = as_if_proved(problem, target="micropython", numbers=numbers)
        return print_files(problem, kernel, "law", proved=True)

    files = printed(staircase(leaves))
    assert on_unix(files, "law_selftest").count("passed 9 steps") == len(files) - 1
    with pytest.raises(InputError, match="MicroPython compiles 16383"):
        printed(staircase(leaves + 20))


def test_a_mask_must_be_a_small_int():
    def with_sensors(count):
        problem = controller("u = x0", sensors={f"x{index}": "" for index in range(count)})
        return problem, kernel_of(problem)

    assert_counts_equal_kernel(on_unix, *with_sensors(30), rows=24)
    with pytest.raises(InputError, match="at most 30 sensors"):
        proved_files(*with_sensors(31))


def test_the_self_test_notices_an_allocation():
    files = proved_files(problem := controller("u = x"), kernel_of(problem))
    wasteful = files["law.py"].replace("bad = 0", "bad = len([])")
    with pytest.raises(PortError, match="MemoryError"):
        on_unix(files | {"law.py": wasteful}, "law_selftest")


@pytest.mark.parametrize("port", [MICROBIT])
def test_the_self_test_passes_on_a_port_with_no_viper(port):
    files = proved_files(problem := controller("u = 0.3*x"), kernel_of(problem))
    assert port(files, "law_selftest").startswith("law passed 9 steps\nlaw_viper is not usable")


@needs("mpy-cross")
@pytest.mark.parametrize("processor", ["armv6m", "armv7emsp", "xtensawin", "rv32imc"])
def test_mpy_cross_compiles_viper(tmp_path, processor):
    files = proved_files(problem := marvel_gen.load("oscillator"), kernel_of(problem))
    (tmp_path / "law.py").write_text(files["law_viper.py"])
    subprocess.run(["mpy-cross", f"-march={processor}", "law.py"], cwd=tmp_path, check=True)
    assert (tmp_path / "law.mpy").exists()


@needs("mpremote")
@pytest.mark.parametrize("numbers", ["float32", "fixed"])
def test_the_self_tests_own_mpremote_command_installs_and_passes(tmp_path, numbers):
    problem = controller("u = 0.3*x")
    files = proved_files(problem, as_if_proved(problem, target="micropython", numbers=numbers))
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    words = re.search("mpremote (.*)", files["law_selftest.py"])[1].split()
    (board := tmp_path / "board").mkdir()
    with serial_port_of_unix(board) as port:  # `resume`, since a soft reset ends the unix port
        command = ["mpremote", "connect", port, "resume", *words]
        shown = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=60)
    assert shown.count("passed 9 steps") == len(files) - 1


@pytest.mark.parametrize("numbers", ["float32", "fixed"])
def test_emitted_files_check_out_beside_c(tmp_path, numbers):
    for target in "c", "micropython":
        assert emit(marvel_gen.load("b2"), tmp_path, target=target, numbers=numbers).proved
    assert check(tmp_path).passed == ("b2.cert.json", "b2.py.cert.json")
    files = {path.name: path.read_text() for path in tmp_path.glob("*.py")}
    assert on_unix(files, "b2_selftest").startswith("b2 passed 9 steps")
