import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from marvel_gen.program.formats import FLOAT32, FLOAT64

TINY = FLOAT32.rounding.absolute


@given(st.floats(-FLOAT32.rounding.largest, FLOAT32.rounding.largest))
@example(1e-40)
@example(-0.0)
@example(0.1)
def test_outward_gives_the_closest_constants_on_each_side(value):
    low, high = FLOAT32.outward(value, value)
    assert low <= value <= high
    assert "-0.0" not in (repr(low), repr(high))
    assert all(end == float(np.float32(end)) for end in (low, high))
    if float(np.float32(value)) == value and not 0 < abs(value) < TINY:
        assert low == high
    elif abs(value) < TINY:
        assert (low, high) in [(0, TINY), (-TINY, 0)]
    else:
        assert float(np.nextafter(np.float32(low), np.float32(high))) == high
        assert FLOAT64.outward(value, value) == (value, value)
