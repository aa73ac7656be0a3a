"""With `--optimize size`, a tree's tables are its branches."""

import re
from dataclasses import replace

import pytest
from support.controllers import as_if_proved, controller, tree
from support.emitted_c import assert_equals_interpreter
from support.mutants import Subject
from support.programs import needs


def ladder(indent):
    """Every relation, either way round, with 0 among the limits and two variables set."""
    lines = []
    for rung in range(28):
        sides = ["xy"[rung % 3 == 0], ["<", "<="][rung % 2], str((rung - 12) / 8)]
        if rung % 5 == 0:
            sides = [sides[2], sides[1].replace("<", ">"), sides[0]]
        lines += [f"{'el' * bool(rung)}if {' '.join(sides)}:", f" u = {rung % 7}", f" a = {-rung}"]
    return "".join(f"{indent}{line}\n" for line in [*lines, "else:", " a = 0.5", " u = -1"])


@needs("gcc")
@pytest.mark.parametrize("numbers", ["float32", "float64", "fixed"])
def test_two_trees_within_other_code(tmp_path, numbers):
    problem = controller(f"if x + y > 0:\n{ladder(' ')} u += x\nelse:\n{ladder(' ')}u += a")
    kernel = replace(as_if_proved(problem, numbers=numbers), optimize="size")
    assert_equals_interpreter(tmp_path, problem, kernel, rows=1200)
    assert (tmp_path / "law.c").read_text().count("while") == 2


def test_a_small_tree_stays_as_branches():
    assert "while" not in Subject(tree(15), "size").files["law.c"]


@pytest.fixture(scope="module", params=["float32", "fixed"])
def tabled(request):
    return Subject(tree(24), "size", numbers=request.param)


def test_entries_of_every_table_changed(tabled):
    first_or_last = r"(?<=\{\n    )\d+|\d(?=[uf]?(,\n|\n\}))"
    assert tabled.survivors(first_or_last, lambda digits: str(int(digits) ^ 1)) == []


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("tree_node < 24u", "tree_node < 25u", "can leave"),
        ("tree_node < 24u", "tree_node < 23u", "wrap round"),
        ("tree_node < 24u", "in->x < in->y", "may not end"),
        ("tree_node - 24u", "tree_node - 23u", "can leave"),
        ("tree_node = 0u", "tree_node = 1u", "may not be"),
        ("tree_node = tree_below[tree_node];", "", "may not end"),
        ("tree_node = tree_below", "tree_node = tree_above", "may not be"),
        ("static const uint8_t tree_below", "static uint8_t tree_below", "not modelled"),
        ("static const uint8_t tree_below", "const uint8_t tree_below", "not modelled"),
        ("uint8_t tree_node", "uint8_t tree_below = 0u; uint8_t tree_node", "is taken"),
        ("uint8_t tree_node", "uint8_t tree_readings = 0u; uint8_t tree_node", "twice"),
    ],
)
def test_mutants(tabled, old, new, fault):
    assert re.search(fault, tabled.fault_after(old, new))


def test_a_limit_too_wide_for_its_table():
    subject = Subject(tree(24), "size", numbers="fixed")
    assert "overflow" in subject.fault_after("int32_t tree_limit", "int16_t tree_limit")
