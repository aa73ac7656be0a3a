"""Whatever is done to a file that a command reads, the answer is a result or a message."""

import json
import os
import random
from contextlib import suppress

import pytest
from support.mutation import mutated, mutated_json
from support.problems import problem

import marvel_gen
from marvel_gen import InputError

MUTANTS = int(os.environ.get("MARVEL_GEN_MUTANTS", 40))
pytestmark = pytest.mark.filterwarnings("error")


def lag(safe):
    return problem(
        safe,
        {"x": [0.9, 1.1]},
        "u = -1.5*y",
        steps=4,
        ode={"x": "k*u + w + load"},
        parameters={"k": [0.9, 1.1], "load": {"range": [0, 0.1], "hold": 0.2}},
        disturbances={"w": [-0.1, 0.1]},
        latency=[0, 0.01],
        sensors={"y": {"value": "x", "noise": 0.01}},
    )


SAFE, UNSAFE = lag("abs(x) <= 2"), lag("x >= 0.5")


def spoilt(path, change):
    """Rewrites the file again and again."""
    text = path.read_text()
    for seed in range(MUTANTS):
        path.write_text(change(text, random.Random(seed)), "utf-8")
        yield seed


def results_of_spoilt(path, change, read):
    """What `read` gives for the versions that it does not refuse. There must be some."""
    results = []
    for _ in spoilt(path, change):
        with suppress(InputError):
            results.append(read())
    assert results
    return results


@pytest.mark.parametrize("numbers", ["float32", "fixed"])
def test_a_log(tmp_path, numbers):
    options = {"device": "kernel", "numbers": numbers}
    marvel_gen.simulate(SAFE, runs=1, faults=0, csv=(log := tmp_path / "log.csv"), **options)
    log.write_text("".join(f"{','.join(row.split(',')[-3:])}\n" for row in log.read_text().split()))
    assert marvel_gen.replay(SAFE, log, **options).passed
    results = results_of_spoilt(log, mutated, lambda: marvel_gen.replay(SAFE, log, **options))
    assert all(result.statuses for result in results)


@pytest.fixture
def recording(tmp_path):
    marvel_gen.simulate(SAFE, runs=2, faults=0, device="kernel", record=tmp_path / "lag.rec")
    return tmp_path / "lag.rec"


def against(recording, subject=SAFE):
    return marvel_gen.simulate(subject, runs=2, faults=0, device="kernel", against=recording)


def test_no_recording_lets_another_controller_pass(recording):
    other = marvel_gen.loads(SAFE.text.replace("-1.5", "-1.4"))
    results = results_of_spoilt(recording, mutated, lambda: against(recording, other))
    assert not any(result.passed for result in results)


def test_a_recording_as_a_spreadsheet_saves_it(recording):
    title, settings, *table = recording.read_text().splitlines()
    rows = [f"{title},,,", f"{settings},,", *table, ",,,", " "]
    recording.write_text("\r\n".join(rows), "utf-8-sig")
    assert against(recording).passed
    recording.write_text("\n".join([title, settings, *(row.replace(",", ";") for row in table)]))
    with pytest.raises(InputError, match="line 3: expected names with commas between"):
        against(recording)


def test_a_recording_of_no_run_is_refused(recording):
    recording.write_text(recording.read_text().replace("\n0,", "\n,").replace("\n1,", "\n-1,"))
    with pytest.raises(InputError, match="runs 0, 1 and so on"):
        against(recording)


@pytest.mark.parametrize("change", [mutated, mutated_json])
def test_no_counterexample_breaks_a_proved_spec(tmp_path, change):
    found = marvel_gen.verify(UNSAFE).counterexample
    (path := tmp_path / "run.json").write_text(json.dumps(found.to_json(), indent=1))
    assert not marvel_gen.replay(UNSAFE, path, device="kernel").passed
    results = results_of_spoilt(
        path, change, lambda: marvel_gen.replay(SAFE, path, device="kernel")
    )
    assert all(result.passed for result in results)


@pytest.mark.parametrize("change", [mutated, mutated_json])
def test_a_certificate_passes_only_with_its_claims_unchanged(tmp_path, change):
    def claims():
        document = json.loads(path.read_text("utf-8-sig"))
        document["problem"].setdefault("text", None)
        return document | {"seal": "", "tools": ""}

    (source := tmp_path / "lag.toml").write_text(SAFE.text)
    path = marvel_gen.emit(marvel_gen.load(source), tmp_path).paths[-1]
    honest = claims()
    for _ in spoilt(path, change):
        assert not marvel_gen.check(tmp_path).proved or claims() == honest


def test_a_certificate_may_be_laid_out_in_any_way(tmp_path):
    path = marvel_gen.emit(SAFE, tmp_path).paths[-1]
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True), "utf-8-sig")
    assert marvel_gen.check(tmp_path).proved
