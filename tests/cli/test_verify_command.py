import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from marvel_gen.problem.files import builtin_names


def test_a_proof_as_json_with_its_flowpipe(marvel_gen_cli):
    status, out, _ = marvel_gen_cli("verify", "b2", "--json", "--flowpipe", "pipe.json")
    document, pipe = json.loads(out), json.loads(Path("pipe.json").read_text())
    assert (status, document["verdict"], document["loss"]) == (0, "proved", 0)
    assert pipe["states"] == ["x1", "x2"]
    assert (len(pipe["samples"]), len(pipe["segments"])) == (10, 9)


def test_a_bounded_proof_says_so_and_how_to_ask_for_more(marvel_gen_cli):
    out = marvel_gen_cli("verify", "b2").out
    assert "and no longer; to ask for more, set `forever = true`" in out


def test_a_violation_replays(marvel_gen_cli):
    status, out, _ = marvel_gen_cli("verify", "b5", "--json")
    assert (status, json.loads(out)["verdict"]) == (1, "violated") and json.loads(out)["loss"] > 0
    Path("run.json").write_text(out)
    replayed = marvel_gen_cli("sim", "b5", "--replay", "run.json", "--device", "kernel")
    assert replayed.status == 1 and "final" in replayed.out


def test_many_problems_give_a_table_and_junit(marvel_gen_cli):
    status, out, _ = marvel_gen_cli("verify", "b2", "b5", "pendulum", "--junit", "out.xml")
    assert status == 1 and out.endswith("2 of 3 proved\n")
    cases = ElementTree.parse("out.xml").findall(".//testcase")
    assert {case.get("name"): len(case) for case in cases} == {"b2": 0, "b5": 1, "pendulum": 0}


@pytest.mark.parametrize(("name", "start"), [("plot.png", b"\x89PNG"), ("plot.svg", b"<?xml")])
@pytest.mark.parametrize("command", [("verify",), ("sim", "--device", "kernel", "--runs", 4)])
def test_plots(marvel_gen_cli, command, name, start):
    assert marvel_gen_cli(*command, "b2", "--plot", name).status == 0
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("verify", "oscilator"), "Did you mean `oscillator`?"),
        (("verify", "tora_paper"), "there is no program"),
        (("verify", "mine.toml", "--flowpipe", "mine.toml"), "would be overwritten"),
        (("report", "mine.toml", "-o", "mine.toml"), "would be overwritten"),
        (("verify", "b2", "--plot", "plot.gif"), "End it in .png"),
        (("verify", "b2", "--junit", "nowhere/out.xml"), "folder that does not exist"),
        (("verify", "b2", "b3", "--plot", "plot.png"), "take one problem"),
    ],
)
def test_bad_input_is_status_2_and_loses_nothing(marvel_gen_cli, arguments, message):
    marvel_gen_cli("new", "mine")
    before = Path("mine.toml").read_text()
    status, _, err = marvel_gen_cli(*arguments)
    assert status == 2 and message in err and Path("mine.toml").read_text() == before


def test_list_names_every_built_in(marvel_gen_cli):
    assert [line.split()[0] for line in marvel_gen_cli("list").out.splitlines()] == builtin_names()


def test_help_loads_nothing_heavy():
    command = sys.executable, "-X", "importtime", "-m", "marvel_gen", "--help"
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and not loaded & {"numpy", "numba", "z3", "pydantic", "matplotlib"}
