"""Trouble with the cache of compiled code costs time, and nothing else."""

import os

import pytest
from support.disks import full_disk

from marvel_gen.dynamics import jit


def successor(x):
    return x + 1


def is_cached():
    """As a new process would find it."""
    compiled = jit.entry_point(successor)
    assert compiled(1.0) == 2
    return bool(compiled.stats.cache_hits)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_file_that_was_cut_off_is_written_again(cache, suffix):
    assert not is_cached()
    os.truncate(next(cache.glob(f"*.{suffix}")), 100)
    assert [is_cached(), is_cached()] == [False, True]


def test_a_folder_that_cannot_be_made(cache):
    cache.touch()
    assert not is_cached()


def test_a_full_disk():
    with full_disk():
        assert not is_cached()
    assert [is_cached(), is_cached()] == [False, True]
