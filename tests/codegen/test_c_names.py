"""Users' names and text stay names and text."""

from dataclasses import replace
from pathlib import Path

import pytest
from support.controllers import as_if_proved, controller, printed
from support.emitted_c import WARNINGS, assert_equals_interpreter, run
from support.programs import needs

from marvel_gen import InputError
from marvel_gen.codegen.spelling import code_name

ODD_NAMES = [
    "float double errno NULL linux bool template FLT_MAX INT32_MAX uint8_t",
    "θ theta Δ é e 温度 _x __LINE__ v_x _",
    "state out bad outside status rank rank_neg is_finite minimum law_bits_t",
    "sensor_mask step_count last_u float float_ law_step law_state_t LAW_OK LAW_X_BIT x",
    "x X x_ x_proved x_valid U LAW_H_INCLUDED LAW_PERIOD_S LAW_U_MAX LAW_U_MAX_",
]
HOSTILE = r"*/ #error out /* // ??/ ??= {{ 1/0 }} é marvel-gen checksum 0123456789abcdef \ "[:-1]


def using(names, role):
    law = "u = min(x0, " + " + ".join(f"{i + 1}*{name}" for i, name in enumerate(names)) + ")"
    assignments = "".join(f"{name} = x0*{i + 2}\n" for i, name in enumerate(names))
    sensors, actuators = {"x0": ""}, {"u": 'limits = [-9, 9], fallback = "hold"'}
    entries = "".join(f'"{name}" = 0.5\n' for name in names)
    match role:
        case "sensors":
            return controller(law, sensors | dict.fromkeys(names, "valid = [-5, 5]"), actuators)
        case "actuators":
            return controller(
                assignments + law, sensors, actuators | dict.fromkeys(names, actuators["u"])
            )
        case "memory":
            return controller(
                f"{law}\n{assignments}", sensors, actuators, f"[controller.memory]\n{entries}"
            )
    return controller(law, sensors, actuators, f"[controller.gains]\n{entries}")


@needs("gcc", "g++")
@pytest.mark.parametrize("role", ["sensors", "actuators", "memory", "gains"])
@pytest.mark.parametrize("names", ODD_NAMES)
def test_odd_names_work(tmp_path, names, role):
    problem = using(names.split(), role)
    assert_equals_interpreter(tmp_path, problem, as_if_proved(problem), rows=24)
    run("g++", "-fsyntax-only", "-include", "errno.h", *WARNINGS, "-xc++", "law.c", folder=tmp_path)


def test_a_renamed_member_says_what_it_was():
    problem = controller("u = θ + float", sensors={"θ": "", "float": ""})
    header = printed(problem, as_if_proved(problem))["law.h"]
    assert "float theta;" in header
    assert "float float_; /* the problem's float */" in header


@needs("gcc")
def test_hostile_text_stays_in_its_comment(tmp_path):
    problem = controller(
        f"# {HOSTILE}\nu = x + \\\n  y  # {HOSTILE}\n# {'/*' * 80}\n# {'?' * 99}/",
        sensors={"x": f"unit = '{HOSTILE}'", "y": r'unit = "/\n#error\r*\u0000/*"'},
    )
    clause = f"safe = {{ '{HOSTILE}' = '''plant_state < 1 # {HOSTILE}''' }}"
    text = problem.text.replace('safe = "plant_state < 1"', clause)
    problem = replace(problem, text=text, path=Path("a*", "*\\\n#error.toml"))
    assert_equals_interpreter(tmp_path, problem, as_if_proved(problem), rows=24)


@pytest.mark.parametrize(
    ("stem", "name"),
    [("my-motor v2", "my_motor_v2"), ("régler", "regler"), ("2-dof", "controller_2_dof")],
)
def test_a_stem_becomes_a_name(stem, name):
    assert code_name(replace(controller("u = x"), name=stem)) == name


@pytest.mark.parametrize(
    "name", ["", "2dof", "../up", "_law", "a b", "law\n", "θ", "float", "Math"]
)
def test_a_name_that_cannot_work_is_refused(name):
    problem = controller("u = x")
    with pytest.raises(InputError, match="--name"):
        printed(problem, as_if_proved(problem), code_name(problem, name))


def test_more_sensors_than_mask_bits_are_refused():
    problem = controller("u = x0", sensors={f"x{index}": "" for index in range(65)})
    with pytest.raises(InputError, match="at most 64 sensors"):
        printed(problem, as_if_proved(problem))
