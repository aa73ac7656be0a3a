import re

import pytest
from support.problems import problem

import marvel_gen
from marvel_gen.reporting import figures
from marvel_gen.reporting.paths import paths_in
from marvel_gen.reporting.scene import scene_of_verdict


def page_of(given, folder):
    emission = marvel_gen.report(given, folder / "report.html")
    assert [path.name for path in folder.iterdir()] == ["report.html"]
    return emission, (folder / "report.html").read_text()


def test_a_proved_page_stands_alone(tmp_path):
    emission, page = page_of(marvel_gen.load("oscillator"), tmp_path)
    assert emission.proved and 'class="proved"' in page and "Which branch acts where" in page
    assert [source[:5] for source in re.findall('(?:src|href)="([^"]*)', page)] == ["data:"] * 2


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
        ("motor_current", ["flowpipe", "runs"]),
    ],
)
def test_the_picture_shows_what_there_is(name, keys):
    given = marvel_gen.load(name)
    figure = figures.overview(scene_of_verdict(given, marvel_gen.verify(given)))
    assert [text.get_text() for text in figure.legends[0].texts] == keys


def test_each_sample_is_put_on_the_path_that_it_took():
    relay = problem("x < 2", {"x": [-1, 1]}, "u = -1 if x > 0 else 1", ode={"x": "u"})
    result = marvel_gen.verify(relay)
    scene = scene_of_verdict(relay, result)
    taken, shares = paths_in(scene, result.kernel)
    guards = {
        (shares[n - 1][1], scene.runs[run]["out.u"][step]) for (run, step), n in taken.items()
    }
    assert guards == {("x > 0", -1), ("not (x > 0)", 1)}
