"""Real processes: a dask cluster on the loopback interface, and the standard pool."""

import json
import multiprocessing
import os
import signal
import socket
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from support.executors import local_cluster

import marvel_gen
from marvel_gen.parallel import crew, executors, shipping
from marvel_gen.simulation import sharing
from marvel_gen.verification import batches, lookahead

FILES = "b2", "b5", "mountain_car", "pendulum"


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as connected:
        yield connected


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        yield processes


@pytest.fixture(autouse=True)
def share_at_once(monkeypatch):
    monkeypatch.setattr(lookahead, "_ALONE", 0.0)
    monkeypatch.setattr(batches, "_ALONE", -1.0)
    monkeypatch.setattr(crew, "_PATIENCE", 120.0)  # or on a busy machine, jobs would be done here


def jobs_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def summary(result):
    return result.to_json(), result.flowpipe.to_json()


def test_the_command_gives_the_same_on_a_cluster(client, marvel_gen_cli):
    here = [json.loads(marvel_gen_cli("verify", name, "--json").out) for name in FILES]
    before = jobs_done(client)
    status, out, err = marvel_gen_cli(
        "verify", *FILES, "--json", "--scheduler", client.scheduler.address
    )
    assert (status, json.loads(out), err) == (1, {"problems": here}, "")
    assert jobs_done(client) - before == len(FILES)


def test_a_certificate_is_the_same_from_a_cluster(client, marvel_gen_cli):
    there = "--scheduler", client.scheduler.address
    assert marvel_gen_cli("emit", "mountain_car", "-o", "here").status == 0
    assert marvel_gen_cli("emit", "mountain_car", "-o", "there", *there)[::2] == (0, "")
    files = [{p.name: p.read_bytes() for p in Path(name).iterdir()} for name in ("here", "there")]
    assert files[0] == files[1]


def test_a_campaign_is_the_same_on_a_cluster(client, marvel_gen_cli, monkeypatch):
    command = "sim", "pendulum", "--runs", 3000, "--steps", 5, "--device", "kernel", "--json"
    here = marvel_gen_cli(*command)
    monkeypatch.setattr(sharing, "_WORTH_SHARING", 0.0)
    before = jobs_done(client)
    assert marvel_gen_cli(*command, "--scheduler", client.scheduler.address) == here
    assert jobs_done(client) > before


def test_a_pool_of_processes_gives_the_same_proof(pool, caplog):
    problem = marvel_gen.load("mountain_car")
    assert summary(marvel_gen.verify(problem, executor=pool)) == summary(marvel_gen.verify(problem))
    assert not caplog.records


ENDLESS = """
from marvel_gen.parallel.stopping import checkpoint
(folder / "started").touch()
try:
    while True:
        checkpoint()
finally:
    (folder / "ended").touch()
"""


@pytest.mark.parametrize("where", ["client", "pool"])
def test_a_job_that_is_called_off_ends(where, request, tmp_path):
    given = request.getfixturevalue(where)
    with crew.Crew(given if where == "pool" else given.get_executor()) as helpers:
        helpers.start(partial(exec, ENDLESS, {"folder": tmp_path}))
        assert appears(tmp_path / "started") and not (tmp_path / "ended").exists()
    assert appears(tmp_path / "ended")


def appears(path):
    end = time.monotonic() + 60
    while not path.exists() and time.monotonic() < end:
        time.sleep(0.01)
    return path.exists()


def test_a_cluster_of_another_release_is_refused(client, marvel_gen_cli, monkeypatch):
    monkeypatch.setattr(executors, "release", partial(str, "0.0.1 (abc)"))
    status, _, err = marvel_gen_cli("verify", "b2", "--scheduler", client.scheduler.address)
    assert status == 2 and f"has marvel-gen 0.0.1 (abc), and this is {shipping.release()}" in err


def test_a_proof_survives_a_killed_worker(client, monkeypatch):
    victims, wait = list(client.run(os.getpid).values())[:1], crew.Crew.wait

    def kill_and_wait(helpers, needed):
        if victims and len(helpers.running) > 1:
            os.kill(victims.pop(), signal.SIGKILL)
        wait(helpers, needed)

    problem = marvel_gen.load("mountain_car")
    expected = summary(marvel_gen.verify(problem))
    monkeypatch.setattr(lookahead, "_REMOTE_SLICE", 0.0)  # or one job might do the whole proof
    monkeypatch.setattr(crew.Crew, "wait", kill_and_wait)
    assert summary(marvel_gen.verify(problem, executor=client.get_executor())) == expected
    assert not victims


@pytest.mark.parametrize(
    "address", ["tcp://127.0.0.1:{}", "", "127.0.0.1:port", "web://127.0.0.1:{}"]
)
def test_a_bad_address_is_named(address, marvel_gen_cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(executors, "_CONNECT_TIMEOUT", 0.2)
    with socket.socket() as closed:  # bound, so that nothing else has the port, but not listening
        closed.bind(("127.0.0.1", 0))
        address = address.format(closed.getsockname()[1])
        status, _, err = marvel_gen_cli("verify", "b2", "--scheduler", address)
    assert status == 2 and f"--scheduler: cannot reach `{address}`" in err


def test_a_missing_extra_is_named(marvel_gen_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, err = marvel_gen_cli("verify", "b2", "--scheduler", "unused")
    assert status == 3 and "[cluster]" in err
