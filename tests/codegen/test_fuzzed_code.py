"""Whatever is done to emitted code, gate 2 refuses it, or it runs as the Kernel does."""

import os
import random
import re
from dataclasses import replace

import pytest
from support.controllers import as_if_proved, controller, every_feature, printed, tree
from support.emitted_c import assert_folder_equals_interpreter
from support.emitted_python import assert_counts_equal_kernel, assert_equals_kernel
from support.mutation import mutated
from support.ports import on_unix
from support.programs import needs

from marvel_gen.codegen.equivalence import code_fault

MUTANTS = int(os.environ.get("MARVEL_GEN_MUTANTS", 40))
RANGES = (-1.5, 2.25), (-1, 0.5), (0.125, 1.5)
PROBLEMS = {
    "features": every_feature,
    "smooth": lambda: controller("u = 0.3*x if x >= 2*y else -y", branches="smooth"),
    "tree": lambda: tree(24),
}


def accepted_versions(problem, kernel, names, language):
    """The printed files, and then those mutants that gate 2 accepts, each with one file changed."""
    comment = r"(?s)/\*.*?\*/" if language == "c" else " *#.*"
    files = {name: re.sub(comment, "", text) for name, text in printed(problem, kernel).items()}

    def changed(name, text):
        twins = ["law.py", "law_viper.py"] if "law_viper.py" in files else [name]
        return files | dict.fromkeys(twins, text)  # twins that differ are refused for that alone

    unchanged = changed(names[0], files[names[0]])
    assert code_fault(problem, kernel, "law", unchanged) is None  # or refusing all would pass
    yield unchanged
    for seed in range(MUTANTS):
        name = (rng := random.Random(f"{seed}{problem.digest}")).choice(names)
        mutant = changed(name, mutated(files[name], rng, language))
        if mutant != unchanged and code_fault(problem, kernel, "law", mutant) is None:
            yield mutant


@needs("gcc")
@pytest.mark.parametrize("numbers", ["float32", "fixed"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_c(tmp_path, name, numbers):
    problem = PROBLEMS[name]()
    kernel = replace(as_if_proved(problem, RANGES, numbers=numbers), optimize="size")
    for files in accepted_versions(problem, kernel, ["law.c"] * 4 + ["law.h"], "c"):
        for file, text in files.items():
            (tmp_path / file).write_text(text)
        assert_folder_equals_interpreter(tmp_path, kernel, 240, ["-w"])


@needs("micropython")
@pytest.mark.parametrize(
    ("numbers", "module"), [("float32", "law"), ("fixed", "law"), ("fixed", "law_viper")]
)
@pytest.mark.parametrize("name", ["features", "smooth"])
def test_micropython(name, numbers, module):
    problem = PROBLEMS[name]()
    kernel = as_if_proved(problem, RANGES, target="micropython", numbers=numbers)
    for files in accepted_versions(problem, kernel, [f"{module}.py"], "py"):
        if numbers == "fixed":
            assert_counts_equal_kernel(on_unix, problem, kernel, module, text=files["law.py"])
        else:
            assert_equals_kernel(on_unix, problem, kernel, text=files["law.py"])
