"""`emit` writes all or nothing, and `check` accepts only what is still proved."""

import json
import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.builds import edit

from marvel_gen import InputError, load, loads
from marvel_gen.codegen.backends import print_files
from marvel_gen.codegen.seal import sealed
from marvel_gen.gate import check, checking, emission, emit, prove
from marvel_gen.gate.certificate import digest
from marvel_gen.gate.ranges import with_ranges
from marvel_gen.gate.writing import write_all

PROBLEM = """\
[plant]
period = 0.1
inputs = ["u"]
[plant.ode]
x = "u"
[spec]
steps = 20
safe = "abs(x) <= 2"
final = "abs(x) <= 0.5"
[spec.initial]
x = [0.9, 1.1]
[controller]
program = "u = -1.5*x"
"""


@pytest.fixture
def source(tmp_path):
    (path := tmp_path / "law.toml").write_text(PROBLEM)
    return path


@pytest.fixture
def out(source):
    assert emit(load(source), source.parent / "out").proved
    return source.parent / "out"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def forge(folder, **claims):
    """Makes every checksum and hash agree with the files as they now are."""
    certificate = json.loads((folder / "law.cert.json").read_text()) | claims
    for name in certificate["files"]:
        (folder / name).write_text(text := sealed((folder / name).read_text()))
        certificate["files"][name] = digest(text)
    (folder / "law.cert.json").write_text(sealed(json.dumps(certificate)))


def failure(folder):
    result = check(folder)
    assert not result.proved
    return " ".join(result.failures.values())


def test_emitted_files_pass_wherever_the_project_moves(out, tmp_path):
    assert sorted(contents(out)) == ["law.c", "law.cert.json", "law.h"]
    assert not any(str(tmp_path).encode() in text for text in contents(out).values())
    (moved := tmp_path / "moved").mkdir()
    for name in "law.toml", "out":
        shutil.move(tmp_path / name, moved)
    assert check(moved / "out").passed == ("law.cert.json",)


def test_a_checkout_may_change_line_ends(source, out):
    for path in source, *out.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert check(out).proved
    assert emit(load(source), out).changed == ()


def test_built_in_and_string_problems_share_a_folder(tmp_path):
    emit(load("b2"), tmp_path, numbers="float64")
    emit(loads(PROBLEM, "b3"), tmp_path)
    assert check(tmp_path).passed == ("b2.cert.json", "b3.cert.json")


def test_identical_files_are_not_touched(source, out):
    before = {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in out.iterdir()}
    assert emit(load(source), out).changed == ()
    assert before == {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in out.iterdir()}


def test_a_refusal_leaves_earlier_output_and_makes_no_folder(source, out):
    before = contents(out)
    edit(source, "-1.5*x", "1.5*x")
    for folder in out, out / "new":
        refused = emit(load(source), folder)
        assert (refused.proved, refused.files, refused.paths) == (False, {}, ())
    assert contents(out) == before


def test_a_faulty_printer_is_stopped_by_gate_2(source, tmp_path, monkeypatch):
    def faulty(*arguments, **options):
        files = print_files(*arguments, **options)
        return files | {"law.c": files["law.c"].replace("-1.5f", "-1.5000001f")}

    monkeypatch.setattr(emission, "print_files", faulty)
    assert "command `u`" in emit(load(source), tmp_path / "out").reason
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["law.c", "law.h", "law.cert.json"])
@pytest.mark.parametrize("spoil", [lambda text: b"mine \xff", lambda text: text + b" "])
def test_a_foreign_or_edited_file_is_never_overwritten(source, out, name, spoil):
    (out / name).write_bytes(spoil((out / name).read_bytes()))
    before = contents(out)
    edit(source, "-1.5*x", "-1.6*x")
    with pytest.raises(InputError, match=f"{name}: is in the way"):
        emit(load(source), out)
    assert contents(out) == before
    assert not check(out).proved


def failing_after(successes, real):
    calls = iter(range(successes))

    def sometimes(*arguments, **options):
        if next(calls, None) is None:
            raise OSError(28, "No space left on device")
        return real(*arguments, **options)

    return sometimes


@pytest.mark.parametrize("successes", [0, 1, 2])
def test_a_full_disk_changes_nothing(source, out, monkeypatch, successes):
    before = contents(out)
    monkeypatch.setattr(Path, "write_text", failing_after(successes, Path.write_text))
    with pytest.raises(OSError, match="No space"):
        emit(load(source), out, numbers="float64")
    assert contents(out) == before


@pytest.mark.parametrize("successes", [1, 2])
@pytest.mark.parametrize("name", ["law", "another"])
def test_half_an_output_fails_until_emit_mends_it(source, out, monkeypatch, successes, name):
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "replace", failing_after(successes, Path.replace))
        emit(load(source), out, numbers="float64", name=name)
    assert not check(out).proved
    emit(load(source), out, numbers="float64", name=name)
    assert check(out).proved


def test_writers_at_once_leave_only_whole_files(tmp_path):
    versions = [prove(loads(PROBLEM, "law"), numbers=n).files for n in ("float32", "float64")]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda files: write_all(tmp_path, files), versions * 20))
    assert all(p.read_text() in [files[p.name] for files in versions] for p in tmp_path.iterdir())


def test_a_changed_or_missing_problem_fails(source, out):
    edit(source, "<= 2", "<= 3")
    assert "law.toml has changed" in failure(out)
    source.unlink()
    assert "no such file" in failure(out)


def test_a_missing_file_fails(out):
    (out / "law.h").unlink()
    assert "law.h is missing" in failure(out)
    (out / "law.cert.json").unlink()
    assert "no certificate covers it" in failure(out)


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        ("law.c", "-1.5f", "-1.4f", "not the proved Kernel"),
        ("law.h", "20u", "200u", "not the proved Kernel"),
        ("law.h", "abs(x) <= 0.5", "abs(x) <= 0.005", "not what `emit` writes"),
        ("law.c", "u = -1.5*x", "u = -1.4*x", "not what `emit` writes"),
    ],
)
def test_an_edit_fails_even_with_forged_hashes(out, name, old, new, reason):
    edit(out / name, old, new)
    assert f"{name} has changed" in failure(out)
    forge(out)
    assert reason in failure(out)


@pytest.mark.parametrize(
    "claim",
    [
        {"proved": ["safe, at every instant: x == 0"]},
        {"duration": "for ever"},
        {"assumptions": []},
        {"steps": None},
        {"numbers": "float64"},
        {"branches": "smooth"},
        {"name": "other"},
        {"files": {}},
        {"readings": {}},
        {"readings": {"x": [-math.inf, math.inf]}},
        {"format": 2},
        {"certified_by": "someone"},
    ],
    ids=str,
)
def test_a_forged_claim_fails(out, claim):
    forge(out)
    assert check(out).proved
    forge(out, **claim)
    assert not check(out).proved


def test_a_whole_forgery_for_a_violated_spec_fails(source, out):
    kernel = prove(load(source)).kernel
    edit(source, "<= 0.5", "<= 0.001")
    problem = load(source)
    for name, text in print_files(problem, kernel, "law", proved=True).items():
        (out / name).write_text(text)
    forge(out, problem={"name": "law", "sha256": problem.digest, "path": "../law.toml"})
    assert "the spec is" in failure(out)


@pytest.mark.parametrize("claimed", [(-100.0, 100.0), (0.25, 0.5)])
def test_a_forged_range_fails_though_all_the_files_agree(source, out, claimed):
    kernel = with_ranges(prove(load(source)).kernel, [claimed])
    for name, text in print_files(load(source), kernel, "law", proved=True).items():
        (out / name).write_text(text)
    forge(out, readings={"x": claimed})
    assert "the range of `x`" in failure(out)


@pytest.mark.parametrize("ulps", [-3, 3])
def test_another_machine_may_differ_in_the_last_digits(out, monkeypatch, ulps):
    verify = checking.verify

    def elsewhere(*arguments, **options):
        result = verify(*arguments, **options)
        ends = np.float32(result.kernel.inputs[0].proved)
        nudged = tuple((ends + np.float32([-ulps, ulps]) * abs(np.spacing(ends))).tolist())
        return replace(result, kernel=with_ranges(result.kernel, [nudged]))

    monkeypatch.setattr(checking, "verify", elsewhere)
    assert check(out).proved


@pytest.mark.parametrize("text", ["", "[]", "{", '{"format": 1}'])
def test_a_broken_certificate_fails(out, text):
    (out / "law.cert.json").write_text(text)
    assert "not a certificate" in failure(out)


def test_a_folder_with_nothing_to_check_is_bad_input(tmp_path):
    for folder in tmp_path, tmp_path / "absent":
        with pytest.raises(InputError, match="emit"):
            check(folder)


def test_the_commands(source, marvel_gen_cli):
    emitted = marvel_gen_cli("emit", "law.toml", "--target", "c")
    assert emitted.status == 0
    for words in "forever = true", "no noise, no delay", "no latency", "Wrote generated/law.c":
        assert words in emitted.out
    assert json.loads(marvel_gen_cli("check", "generated", "--json").out)["verdict"] == "proved"
    edit(source, "-1.5*x", "1.5*x")
    assert marvel_gen_cli("check", "generated").status == 1
    refused = marvel_gen_cli("emit", "law.toml", "--numbers", "float64")
    assert refused.status == 1
    assert "marvel-gen repair law.toml --numbers float64 -o law_repaired.toml" in refused.err
