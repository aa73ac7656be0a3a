"""Building emitted C and holding it to the interpreter."""

import subprocess

import numpy as np

from marvel_gen.program.interpreter import Interpreter
from support.controllers import awkward_readings, proved_files

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wdouble-promotion", "-Wshadow"]
RUN_LENGTH = 12  # steps between calls of init
_DRIVER = """
#include <stdio.h>
#include "law.h"
int main(void) {
    law_state_t state;
    law_sensors_t in;
    law_commands_t out;
    for (int row = 0; fread(&in, sizeof in, 1, stdin) == 1; row++) {
        if (row % RUN_LENGTH == 0) law_init(&state);
        uint64_t status = law_step(&state, &in, &out), mask = state.sensor_mask;
        fwrite(&status, 8, 1, stdout);
        fwrite(&mask, 8, 1, stdout);
        fwrite(&out, sizeof out, 1, stdout);
        fwrite(&state, 1, MEMORY_BYTES, stdout);
    }
    return 0;
}
"""


def run(*command, folder, given=b""):
    done = subprocess.run(command, cwd=folder, input=given, capture_output=True, check=False)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout


def write_proved(folder, problem, kernel, name="law"):
    for file, text in proved_files(problem, kernel, name).items():
        (folder / file).write_text(text)


def assert_equals_interpreter(folder, problem, kernel, rows=240):
    """Statuses, masks, commands and memory, bit for bit and under UBSan. Gives each status."""
    write_proved(folder, problem, kernel)
    return assert_folder_equals_interpreter(folder, kernel, rows, WARNINGS)


def assert_folder_equals_interpreter(folder, kernel, rows, warnings):
    (folder / "driver.c").write_text(_DRIVER)
    readings = awkward_readings(kernel, rows)
    sizes = f"-DRUN_LENGTH={RUN_LENGTH}", f"-DMEMORY_BYTES={len(kernel.memory) * readings.itemsize}"
    flags = "-O1", "-fsanitize=undefined", "-fno-sanitize-recover", *warnings
    run("gcc", *flags, *sizes, "driver.c", "law.c", "-o", "driver", folder=folder)
    output = run("./driver", folder=folder, given=readings.tobytes())
    found, seen = np.frombuffer(output, np.uint8).reshape(rows, -1), set()
    for index, row in enumerate(readings.tolist()):
        if index % RUN_LENGTH == 0:
            interpreter = Interpreter(kernel)
        status, commands = interpreter.step(row)
        counts = np.array([status, interpreter.mask], np.uint64)
        numbers = np.array([*commands, *interpreter.memory.values()], readings.dtype)
        assert found[index].tobytes() == counts.tobytes() + numbers.tobytes(), (index, row)
        seen.add(status)
    return seen
