import re
from xml.etree import ElementTree

import numpy as np
import pytest
from support.builds import CHECKOUT, shell_blocks, succeeds
from support.problems import problem
from support.programs import needs

import marvel_gen
from marvel_gen.problem.parsing import parse_condition
from marvel_gen.reporting import figures
from marvel_gen.reporting.paths import paths_in
from marvel_gen.reporting.requirements import best_margin
from marvel_gen.reporting.scene import scene_of_verdict


def page_of(given, folder):
    emission = marvel_gen.report(given, folder / "report.html")
    assert [path.name for path in folder.iterdir()] == ["report.html"]
    return emission, (folder / "report.html").read_text()


def test_a_proved_page_stands_alone(tmp_path):
    emission, page = page_of(marvel_gen.load("oscillator"), tmp_path)
    assert emission.proved and 'class="proved"' in page and "Which branch acts where" in page
    assert [source[:5] for source in re.findall('(?:src|href)="([^"]*)', page)] == ["data:"] * 2


@needs("arm-none-eabi-gcc")
def test_the_page_gives_the_codes_size_or_says_why_not(tmp_path, monkeypatch):
    given = problem("x < 2", {"x": 1}, "u = -x", ode={"x": "u"})
    assert re.search(r"cortex-m0 with -Os: \d+ bytes of flash", page_of(given, tmp_path)[1])
    monkeypatch.setenv("PATH", "")
    page = page_of(given, tmp_path)[1]
    assert "were not measured" in page and "bytes of flash" not in page


@needs("bash", "cc")
def test_the_manuals_commands(tmp_path):
    [script] = shell_blocks(CHECKOUT / "docs/report.md")
    succeeds("bash", "-ec", script, cwd=tmp_path)
    assert ElementTree.parse(tmp_path / "acc.svg").getroot().tag.endswith("svg")
    assert (tmp_path / "heater.png").read_bytes().startswith(b"\x89PNG")


def test_a_refusal_is_reported_and_claims_nothing(tmp_path):
    emission, page = page_of(marvel_gen.load("b5"), tmp_path)
    assert not emission.proved and 'class="violated"' in page and "What is proved" not in page


def test_users_text_stays_text(tmp_path):
    hostile = "<script>alert(1)</script> $\\frac$"
    loop = {"ode": {"x": "-x"}, "initial": {"x": 1}, "actuators": {"u": {"unit": hostile}}}
    _, page = page_of(
        problem({"safe": {hostile: "x < 2"}}, program=f"u = 0 # {hostile}", **loop), tmp_path
    )
    assert "<script" not in page and "&lt;script&gt;" in page


def test_an_escaping_run_can_be_drawn(tmp_path):
    _, page = page_of(problem("x < 1e9", {"x": 2, "y": 0}, ode={"x": "x^2", "y": "x"}), tmp_path)
    assert 'class="proved"' not in page and "data:image/png" in page


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("oscillator", ["flowpipe", "runs", "unsafe", "goal"]),
        ("acc", ["flowpipe", "runs", "counterexample", "unsafe"]),
        ("b5", ["flowpipe", "runs", "counterexample", "goal"]),
        ("pong", ["runs", "unsafe", "goal"]),
    ],
)
def test_the_picture_shows_what_there_is(name, keys):
    given = marvel_gen.load(name)
    figure = figures.overview(scene_of_verdict(given, marvel_gen.verify(given)))
    assert [text.get_text() for text in figure.legends[0].texts] == keys


@pytest.mark.parametrize("numbers", ["float32", "fixed"])
def test_each_sample_is_put_on_the_path_that_it_took(numbers):
    relay = problem("x < 2", {"x": [-1, 1]}, "u = -1 if x > 0 else 1", ode={"x": "u"})
    result = marvel_gen.verify(relay, numbers=numbers)
    scene = scene_of_verdict(relay, result)
    taken, shares, _ = paths_in(scene, result.kernel)
    guards = {(shares[n - 1][1], scene.runs[run]["u"][step]) for (run, step), n in taken.items()}
    assert guards == {("x > 0", -1), ("not (x > 0)", 1)}


@pytest.mark.parametrize(
    ("clause", "broken"),
    [
        ("x < 1 and y < 1", [False, True]),
        ("x < 1 or y < 1", [False, False]),
        ("not (x > 1 and y > 1)", [False, False]),
        ("not (x > 1 or y > 1)", [False, True]),
        ("x + y < 1", [False, False]),
    ],
)
def test_a_place_is_shaded_only_if_no_other_signal_can_save_it(clause, broken):
    given = problem(clause, {"x": 0, "y": 0}, ode={"x": "0", "y": "0"})
    margin = best_margin(given, parse_condition(clause), {"x": np.array([0.0, 2.0])})
    assert list(margin < 0) == broken


def test_a_margin_is_never_in_seconds():
    clauses = {"late": "t < 0.25 or x <= 100", "never": "t < 99 or x <= 0"}
    given = problem({"safe": clauses}, {"x": 1}, ode={"x": "0"})
    scene = scene_of_verdict(given, marvel_gen.verify(given))
    assert scene.least_margins == {"late": 99}
    assert list(np.isnan(scene.margins["late"][0])) == list(scene.runs[0]["t"] < 0.25)


@pytest.mark.parametrize("numbers", ["float32", "fixed"])
def test_inputs_are_drawn_in_their_units_when_they_act(numbers):
    actuators = {"u": {"scale": 0.25, "delay": 2, "initial": 1}}
    given = problem("x < 99", {"x": 0}, "u = 3", ode={"x": "u"}, actuators=actuators)
    scene = scene_of_verdict(given, marvel_gen.verify(given, numbers=numbers))
    assert list(scene.runs[0]["u"][:4]) == [1, 1, 3, 3]
