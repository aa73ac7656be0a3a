import pytest
from support.builds import edit, fails, succeeds
from support.programs import needs

import marvel_gen

pytestmark = needs("cmake", "ninja", "cc")
CONFIGURE = "cmake", "-B", "out dir", "-G", "Ninja"
BUILD = "cmake", "--build", "out dir"


def write_project(folder, body, languages="C"):
    glue = succeeds("marvel-gen", "glue", "cmake", cwd=folder).strip()
    (folder / "CMakeLists.txt").write_text(
        f'cmake_minimum_required(VERSION 3.19)\nproject(p {languages})\ninclude("{glue}")\n{body}'
    )


def write_problem(path, more=""):
    path.write_text(marvel_gen.load("oscillator").text + more)
    return path


def test_one_library_serves_two_programs_under_the_problems_own_name(tmp_path):
    problem = write_problem(tmp_path / "Bob's loop.toml", '\n[emit]\nname = "first"\n')
    main = tmp_path / "main.c"
    main.write_text('#include "first.h"\nint main(void) { first_state_t s; first_init(&s); }\n')
    write_project(
        tmp_path,
        """marvel_gen_add_controller(law PROBLEM "Bob's loop.toml")
        foreach(program a b)
          add_executable(${program} main.c)
          target_link_libraries(${program} law)
        endforeach()""",
    )
    succeeds(*CONFIGURE, cwd=tmp_path)
    assert succeeds(*BUILD, cwd=tmp_path).count("Proved:") == 1

    edit(problem, '"first"', '"second"')
    edit(main, "first", "second")
    assert succeeds(*BUILD, cwd=tmp_path).count("Linking C executable") == 2


def test_options_reach_a_target_of_another_directory(tmp_path):
    (tmp_path / "control").mkdir()
    (tmp_path / "control" / "CMakeLists.txt").write_text(
        "marvel_gen_add_controller(app PROBLEM oscillator NAME law NUMBERS ${FORMAT})"
    )
    (tmp_path / "main.c").write_text(
        '#include "law.h"\n#include <stdio.h>\n'
        'int main(void) { printf("%d", (int)sizeof(law_commands_t)); }\n'
    )
    write_project(tmp_path, "add_executable(app main.c)\nadd_subdirectory(control)")
    for numbers, size in ("float32", "4"), ("float64", "8"):
        succeeds(*CONFIGURE, f"-DFORMAT={numbers}", cwd=tmp_path)
        succeeds(*BUILD, cwd=tmp_path)
        assert succeeds(tmp_path / "out dir" / "app", cwd=tmp_path) == size


def test_ctest_checks_committed_code(tmp_path):
    problem = write_problem(tmp_path / "loop.toml")
    marvel_gen.emit(marvel_gen.load(problem), tmp_path / "my code")
    body = 'enable_testing()\nmarvel_gen_add_check(proof DIRECTORY "my code")'
    write_project(tmp_path, body, languages="NONE")
    succeeds(*CONFIGURE, cwd=tmp_path)
    assert "1/1 Test #1: proof" in succeeds("ctest", cwd=tmp_path / "out dir")

    edit(problem, "steps = ", "steps = 1")
    report = fails("ctest", "--output-on-failure", cwd=tmp_path / "out dir")
    assert "loop.toml has changed since the code was emitted" in report


@pytest.mark.parametrize(
    ("arguments", "languages", "message"),
    [
        ("PROBLEM oscillator NUMBER fixed", "NONE", "Expected PROBLEM and optionally NAME"),
        ("NAME law", "NONE", "Expected PROBLEM"),
        ("PROBLEM oscillator", "NONE", "Add C to the languages"),
        ("PROBLEM absent.toml", "C", "absent.toml: no such file"),
    ],
)
def test_a_wrong_call_stops_the_configuration(tmp_path, arguments, languages, message):
    write_project(tmp_path, f"marvel_gen_add_controller(law {arguments})", languages)
    assert message in fails(*CONFIGURE, cwd=tmp_path)
