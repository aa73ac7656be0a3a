import pytest

from hil_sim.logs import read_log
from hil_sim.recording import FormatError


def read(text):
    return read_log(text, ["speed", "gap"], ["u"])


@pytest.mark.parametrize(
    "text",
    [
        "speed,gap\n1.5,-2\n3,1e-3\n",
        "speed,gap\n1/s,m\n1.5,-2\n3,1e-3\n",
        'time,GAP [m],Speed (m/s),note\r\n0,-2,1.5,"a, b"\r\n\r\n1,1E-03,3,\r\n,,,\r\n',
        "Log of speed, 2 May\n\nsep=;\nspeed;gap;\n1,5;\N{MINUS SIGN}2;\n3;0,001;\n",
        'speed, gap\n"1,5", -2\n+3, "0,001"',
        "# in.speed\tspeed\tin.gap\n1.5\t9\t-2\n# a remark\n3\t9\t.001\n",
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(text):
    assert read(text).readings.tolist() == [[1.5, -2], [3, 0.001]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "missing speed, gap"),
        ("speed,distance\n1,2", "missing gap"),
        ("speed,gap\n", "no readings"),
        ("t,speed,gap\n0,1,2\nTotal,1,2", "line 3 is a `Total` row"),
        ("speed,gap,gap\n1,2,3", "two columns"),
        ("speed,gap\n1,2\n3,", "line 3: `gap` is empty"),
        ("speed,gap\n1,#DIV/0!", "line 2: `gap` is '#DIV/0!'"),
        ("speed,gap\n1,5,2,5", "line 2 has 4 cells"),
        ('speed,gap\n"1,234",2', "may separate thousands"),
        ("speed;gap\n1.234;2", "may separate thousands"),
        ("speed;gap\n1.234,5;2", "may separate thousands"),
    ],
)
def test_what_is_unclear_is_named(text, message):
    with pytest.raises(FormatError, match=message):
        read(text)
