"""Whatever goes wrong, an output is whole or absent, and what was there is not lost."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.disks import full_disk
from support.problems import problem

from marvel_gen import load
from marvel_gen.outputs import write_text, writing

LAG = problem("abs(x) <= 2", {"x": [0.9, 1.1]}, "u = -1.5*x", ode={"x": "u"})
KERNEL = "--device kernel --runs 4"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "verify lag.toml --flowpipe out.json",
        "verify lag.toml --junit out.xml",
        "verify lag.toml --plot out.svg",
        f"sim lag.toml {KERNEL} --csv out.csv",
        f"sim lag.toml {KERNEL} --record out.rec",
        f"sim lag.toml {KERNEL} --junit out.xml",
        "repair lag.toml -o out.toml",
        "learn lag.toml -o out.toml",
        "report lag.toml -o out.html",
        "emit lag.toml -o out",
        "harness lag.toml -o out",
        "arduino lag.toml -o out",
    ],
)
def test_a_full_disk_is_named_and_loses_nothing(marvel_gen_cli, tmp_path, command):
    Path("lag.toml").write_text(LAG.text)
    assert marvel_gen_cli(*command.split()).status == 0
    Path("lag.toml").write_text(LAG.text.replace("-1.5", "-1.4"))
    before = contents(tmp_path)
    with full_disk():
        ran = marvel_gen_cli(*command.split())
    assert ran.status == 2
    assert "error: out" in ran.err and "File too large" in ran.err
    assert contents(tmp_path) == before


@pytest.mark.parametrize("command", ["emit", "harness", "arduino"])
def test_a_first_run_that_failed_is_not_in_the_way(marvel_gen_cli, command):
    Path("lag.toml").write_text(LAG.text)
    with full_disk():
        assert marvel_gen_cli(command, "lag.toml").status == 2
    assert marvel_gen_cli(command, "lag.toml").status == 0


def test_an_interrupt_leaves_the_old_file(tmp_path):
    write_text(path := tmp_path / "out", "old")
    with pytest.raises(KeyboardInterrupt), writing(path) as file:
        file.write("new" * 100_000)
        assert path.read_text() == "old"  # so a kill would leave it too
        raise KeyboardInterrupt
    assert contents(tmp_path) == {path: b"old"}


def test_writers_at_once_never_show_a_mixture(tmp_path):
    def write_and_read(letter):
        write_text(tmp_path / "out", letter * 100_000)
        return (tmp_path / "out").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, "ab" * 10)) <= {"a" * 100_000, "b" * 100_000}


def test_a_link_and_permissions_are_kept(tmp_path):
    (real := tmp_path / ("x" * 255)).touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    write_text(link, "new")
    assert link.is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o600)


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        heard = pool.submit(pipe.read_text)
        write_text(pipe, "text")
        assert heard.result(30) == "text"
    assert pipe.is_fifo()


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
@pytest.mark.parametrize("mode", ["w", "a"])
def test_standard_output_may_be_a_file(tmp_path, name, mode):
    with (tmp_path / "log").open(mode) as log:
        print("earlier", file=log, flush=True)
        command = sys.executable, "-m", "marvel_gen", "new", name, "--from", "b1"
        subprocess.run(command, stdout=log, check=True)
    assert (tmp_path / "log").read_text() == f"earlier\n{load('b1').text}Wrote {name}\n"


def test_several_outputs_may_be_discarded(marvel_gen_cli):
    assert (
        marvel_gen_cli("verify", "b1", "--flowpipe", os.devnull, "--junit", os.devnull).status == 0
    )


def test_a_link_into_a_missing_folder_is_refused_before_the_work(marvel_gen_cli):
    Path("link").symlink_to("absent/out.toml")
    ran = marvel_gen_cli("repair", "b5", "-o", "link")
    assert ran.status == 2 and "link: is in a folder that does not exist" in ran.err


@pytest.mark.parametrize("command", ["emit", "harness"])
def test_a_file_is_no_folder_for_code(marvel_gen_cli, command):
    Path("b1.c").write_text("mine")
    ran = marvel_gen_cli(command, "b1", "-o", "b1.c")
    assert ran.status == 2 and "b1.c: is not a folder" in ran.err
    assert Path("b1.c").read_text() == "mine"


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    command = sys.executable, "-m", "marvel_gen", "list"
    assert subprocess.run(command, stdout=writer, stderr=subprocess.PIPE).stderr == b""
    os.close(writer)
