"""Executors that misbehave, and a dask cluster on the loopback interface."""

import itertools
from concurrent.futures import Executor, Future
from contextlib import contextmanager

import pytest

from marvel_gen.parallel import crew
from marvel_gen.simulation import sharing
from marvel_gen.synthesis import judging
from marvel_gen.verification import lookahead


class Inline(Executor):
    """Does each job at once, by way of bytes, but treats them in turn as `fates` says."""

    _max_workers = 3

    def __init__(self, *fates):
        self.fates, self.jobs = itertools.cycle(fates or ["do"]), 0

    def submit(self, function, /, *arguments):
        future, fate = Future(), next(self.fates)
        self.jobs += 1
        if fate == "refuse":
            raise RuntimeError("the pool is broken")
        if fate == "cancel":
            future.cancel()
        elif fate == "fail":
            future.set_exception(OSError("the worker was killed"))
        elif fate == "do":
            future.set_result(function(*arguments))
        else:
            assert fate == "drop"
        return future


def faulty():
    return Inline("drop", "do", "fail", "cancel", "do", "refuse")


@pytest.fixture
def eager(monkeypatch):
    """Even small work is shared out, in small jobs, and a lost job is soon missed."""
    for name in "_ALONE", "_SLICE", "_REMOTE_SLICE":
        monkeypatch.setattr(lookahead, name, 0.0)
    for name in "_PERIODS_FOR_A_THREAD", "_SECONDS_FOR_A_THREAD", "_SECONDS_FOR_A_WORKER":
        monkeypatch.setattr(judging, name, 1e-9)
    monkeypatch.setattr(sharing, "_WORTH_SHARING", 0.0)
    monkeypatch.setattr(crew, "_PATIENCE", 0.0)


@contextmanager
def local_cluster(workers):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
