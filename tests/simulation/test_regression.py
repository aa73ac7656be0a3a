import csv
import json
import math
import subprocess
import sys
import tracemalloc
from functools import partial
from xml.etree import ElementTree

import pytest
from support.programs import needs
from support.simulation import TANK

import marvel_gen
from marvel_gen.simulation.campaigns import simulate
from marvel_gen.simulation.replays import replay

PROBLEM = marvel_gen.loads(TANK, "tank")
RETUNED = TANK.replace("0.05*", "0.0501*")


def quick(problem=PROBLEM, **options):
    return simulate(problem, **{"device": "kernel", "runs": 8} | options)


@pytest.fixture
def recording(tmp_path):
    quick(record=tmp_path / "tank.rec", seed=7)
    return tmp_path / "tank.rec"


def test_a_recording_does_not_depend_on_the_size_of_the_campaign(recording, tmp_path):
    quick(record=tmp_path / "again.rec", seed=7, runs=50)
    assert (tmp_path / "again.rec").read_bytes() == recording.read_bytes()
    recording.write_bytes(b"\xef\xbb\xbf" + recording.read_bytes().replace(b"\n", b"\r\n"))
    assert quick(against=recording, runs=1).checks[-1][:2] == ("recording", True)


def test_a_changed_gain_fails_at_its_first_step_and_signal(recording):
    before, retuned = recording.read_bytes(), marvel_gen.loads(RETUNED)
    result = quick(retuned, against=recording, record=recording)
    assert not result.passed
    assert result.checks[-1].detail.startswith("run 0, step 0: out.inflow was 1.1")
    assert recording.read_bytes() == before
    assert quick(retuned, against=recording, tolerance=0.01).passed


def test_a_run_of_another_length_fails(recording):
    recording.write_text(recording.read_text().rsplit("\n", 2)[0])
    assert "run 3, step 12: it had 12 samples, and has 13" in str(quick(against=recording))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("# marvel", "marvel", "is not a recording"),
        ("format 1", "format 2", "is in format 2"),
        ("1e-06", "nan", "line 2"),
        ("\n0,1,", "\n<<<<<<< HEAD\n0,1,", "line 5"),
    ],
)
def test_a_damaged_recording_is_bad_input(recording, old, new, message):
    recording.write_text(recording.read_text().replace(old, new, 1))
    with pytest.raises(marvel_gen.InputError, match=message):
        quick(against=recording)


@pytest.mark.parametrize("tolerance", [-0.1, 1, math.inf, math.nan])
def test_a_tolerance_that_means_nothing_is_refused(recording, tmp_path, tolerance):
    (log := tmp_path / "log.csv").write_text("depth,inflow\n0.5,99\n")
    for call in (
        partial(quick, record=tmp_path / "new.rec"),
        partial(quick, against=recording),
        partial(replay, PROBLEM, log, device="kernel"),
    ):
        with pytest.raises(marvel_gen.InputError, match="tolerance must be"):
            call(tolerance=tolerance)
    assert not (tmp_path / "new.rec").exists()


def test_an_output_never_replaces_an_input(recording):
    with pytest.raises(marvel_gen.InputError, match="would be overwritten"):
        quick(against=recording, csv=recording)


def test_a_trace_has_every_run_and_replays_as_a_log(tmp_path):
    quick(csv=(path := tmp_path / "trace.csv"), faults=6)
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert len(rows) == 14 * 13
    assert ",".join(rows[0]) == "run,step,t,level,leak,in.depth,out.inflow,status"
    assert replay(PROBLEM, path, device="kernel", tolerance=0).checks[-1][:2] == ("log", True)
    changed = replay(marvel_gen.loads(RETUNED), path, device="kernel", tolerance=0)
    assert "line 2, step 0: out.inflow was" in changed.checks[-1].detail


def test_memory_does_not_grow_with_the_runs(monkeypatch):
    monkeypatch.setattr("marvel_gen.parallel.crew.cores", lambda: 1)
    quick()
    peaks = []
    for runs in (4000, 20000):
        tracemalloc.start()
        quick(runs=runs, steps=2)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@needs("cc")
def test_the_command_gives_json_junit_and_an_exit_status(recording, tmp_path):
    (problem := tmp_path / "a<b>&.toml").write_text(RETUNED)
    options = ["--against", recording, "--junit", tmp_path / "sim.xml", "--json"]
    command = sys.executable, "-m", "marvel_gen", "sim", problem, *options
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 1, done.stderr
    document = json.loads(done.stdout)
    assert (document["passed"], document["proved"], document["runs"]) == (False, True, 200)
    suite = ElementTree.parse(tmp_path / "sim.xml").find("testsuite")
    assert [suite.get(key) for key in ("name", "tests", "failures")] == ["a<b>&.host", "5", "1"]
    assert "out.inflow" in suite.find("testcase[@name='recording']/failure").get("message")


@needs("cc")
def test_the_fixture_makes_a_test_of_two_lines(recording, tmp_path):
    (tmp_path / "tank.toml").write_text(TANK)
    (tmp_path / "retuned.toml").write_text(RETUNED)
    (tmp_path / "test_tank.py").write_text(
        "def test_same(sil):\n    sil('tank.toml', against='tank.rec')\n"
        "def test_retuned(sil):\n    sil('retuned.toml', against='tank.rec')\n"
    )
    plugins = ["--disable-plugin-autoload", "-p", "marvel_gen.simulation.pytest_plugin"]
    command = [sys.executable, "-m", "pytest", *plugins, tmp_path]
    output = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path.parent).stdout
    assert "1 failed, 1 passed" in output
    assert "FAILED recording: run 0, step 0" in output
