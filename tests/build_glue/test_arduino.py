import pytest
from support.builds import edit, fails, succeeds
from support.programs import needs

import marvel_gen
from marvel_gen.gate.arduino import emit_arduino

SKETCH = """
#include <motor_current.h>

motor_current_state_t state;

void setup() { motor_current_init(&state); }

void loop() {
  const motor_current_sensors_t sensors = {analogRead(A0) * 0.002f, 1.5f};
  motor_current_commands_t commands;
  motor_current_step(&state, &sensors, &commands);
  analogWrite(9, 128 + 31 * commands.volts);
}
"""
BUILD_FOR_UNO = (
    *("arduino-builder", "-compile", "-fqbn=arduino:avr:uno", "-warnings=all", "-tools=/usr/bin"),
    *("-hardware=/usr/share/arduino/hardware", "-hardware=/usr/share/arduino-builder"),
    # Debian's own core does not compile without this.
    "-prefs=compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__",
)


@needs("arduino-builder", "avr-gcc")
def test_a_sketch_builds_for_an_uno_unless_it_needs_real_doubles(tmp_path):
    (tmp_path / "sketch.ino").write_text(SKETCH)
    (tmp_path / "build").mkdir()
    build = *BUILD_FOR_UNO, f"-build-path={tmp_path}/build", "-libraries=my libraries", "sketch.ino"

    succeeds("marvel-gen", "arduino", "motor_current", "-o", "my libraries", cwd=tmp_path)
    log = succeeds(*build, cwd=tmp_path)
    assert "Sketch uses" in log
    assert "motor_current" not in log  # no warning about the library

    emit_arduino(marvel_gen.load("motor_current"), tmp_path / "my libraries", numbers="float64")
    assert "#error" in fails(*build, cwd=tmp_path)


def test_the_properties_are_the_users_to_edit(tmp_path):
    problem, library = marvel_gen.load("oscillator"), tmp_path / "law"
    assert library / "library.properties" in emit_arduino(problem, tmp_path, name="law").changed
    edit(library / "library.properties", "author=marvel-gen", "author=us")
    assert emit_arduino(problem, tmp_path, name="law").changed == ()
    assert "author=us" in (library / "library.properties").read_text()
    assert marvel_gen.check(library / "src").proved


def test_a_refusal_writes_nothing(tmp_path):
    assert "Refused" in fails("marvel-gen", "arduino", "b5", "--timeout", "1", cwd=tmp_path)
    assert not any(tmp_path.iterdir())


def test_another_library_of_that_name_is_left_alone(tmp_path):
    (tmp_path / "Servo").mkdir()
    (header := tmp_path / "Servo" / "Servo.h").touch()
    with pytest.raises(marvel_gen.InputError, match="is in the way"):
        emit_arduino(marvel_gen.load("oscillator"), tmp_path, name="Servo")
    assert list(header.parent.iterdir()) == [header]
