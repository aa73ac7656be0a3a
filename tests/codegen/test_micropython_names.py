"""Users' names and text stay names and text in MicroPython."""

from dataclasses import replace
from pathlib import Path

import pytest
from support.controllers import as_if_proved, controller, proved_files
from support.emitted_python import assert_counts_equal_kernel, assert_equals_kernel
from support.ports import on_unix
from support.programs import needs

from marvel_gen.errors import InputError

pytestmark = needs("micropython")
AWKWARD = [
    ["self", "sensors", "commands", "status"],
    ["bad", "outside", "isfinite", "ldexp"],
    ["divide", "absolute", "equal", "sigmoid"],
    ["float", "copysign", "const", "super"],
    ["int", "micropython", "TABLE", "Controller"],
    ["steps", "part", "implementation", "ptr32"],
    ["OK", "BAD_READING", "PROVED_STEPS", "PERIOD_S"],
    ["sensor_mask", "step_count", "last_u", "__init__"],
    ["x", "X", "X_BIT", "x_VALID"],
    ["θ", "λ", "theta", "__x"],
    ["_1", "neg_1", "v_1", "_0_5"],
]


def with_names(sensor, command, memory, gain):
    return controller(
        f"{memory} = 0.5*{memory} + {gain}*abs({sensor})/{memory} - 1\n"
        f"{command} = -1 if {memory} == {sensor} else {memory}\nu = 1",
        sensors={sensor: "valid = [-5, 5]"},
        actuators={command: "limits = [-2, 2]", "u": 'fallback = "hold"'},
        tables=f'[controller.memory]\n"{memory}" = 1\n[controller.gains]\n"{gain}" = 0.3',
    )


@pytest.mark.parametrize("names", AWKWARD, ids=lambda names: names[0])
def test_awkward_names_work_in_every_role(names):
    for turn in range(4):
        problem = with_names(*names[turn:], *names[:turn])
        assert_equals_kernel(on_unix, problem, as_if_proved(problem, target="micropython"), 24)
        kernel = as_if_proved(problem, target="micropython", numbers="fixed")
        assert_counts_equal_kernel(on_unix, problem, kernel, "law_viper", 24)


def test_text_stays_in_its_comment():
    problem = controller(
        "u = x  # \\ é \x7f coding: rot13".replace("\x7f", '"""'),
        sensors={"x": r'unit = "V\nraise SystemExit\r1/0\u2028\f\\"'},
    )
    problem = replace(problem, path=Path("coding=utf-7\nraise SystemExit.toml"))
    files = proved_files(problem, as_if_proved(problem, target="micropython"))
    assert "passed" in on_unix(files, "law_selftest")
    for text in files.values():
        compile(text.encode(), "emitted", "exec")  # CPython would heed an encoding


@pytest.mark.parametrize("name", ["math", "main", "utime", "machine", "lambda"])
def test_a_module_name_that_means_something_else_is_refused(name):
    problem = controller("u = x")
    with pytest.raises(InputError, match="another --name"):
        proved_files(problem, as_if_proved(problem, target="micropython"), name)
