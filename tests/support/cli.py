"""Runs the command line in this process, so that nothing is loaded twice."""

import sys
from typing import NamedTuple

import pytest

from marvel_gen.cli.app import run


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def marvel_gen_cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["marvel-gen", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            run()
        return Ran(ended.value.code or 0, *capsys.readouterr())

    return call
