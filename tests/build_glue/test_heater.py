"""The Pico application, on a real MicroPython and a simulated board."""

import pytest
from support.builds import copy_of_example, succeeds
from support.programs import needs

pytestmark = needs("micropython")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    copy = copy_of_example("heater", tmp_path_factory.mktemp("pico"))
    succeeds("marvel-gen", "emit", "heater.toml", "--target", "micropython", cwd=copy)
    return copy


def run(folder, **variables):
    """The simulation's rows, and the statuses that the application reported."""
    log = succeeds(
        "micropython", "main.py", cwd=folder, MICROPYPATH="desktop:generated", **variables
    )
    lines = log.splitlines()[1:]
    rows = [tuple(map(float, line.split(","))) for line in lines if "status" not in line]
    return rows, [line for line in lines if "status" in line]


def test_the_block_meets_its_spec(folder):
    rows, statuses = run(folder)
    assert statuses == []
    assert len(rows) == 900
    assert all(block <= 64 and (seconds < 200 or block >= 56) for seconds, block, _ in rows)
    assert {relay for *_, relay in rows[200:]} == {0, 1}


def test_the_relay_opens_when_the_thermometer_is_unplugged(folder):
    rows, statuses = run(folder, UNPLUGGED_AT="30")
    assert statuses == ["status 2 at nan C"]
    assert [seconds for seconds, _, relay in rows if relay] == list(range(2, 31))
