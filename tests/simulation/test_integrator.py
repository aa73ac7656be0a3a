import numpy as np
import pytest
from scipy.integrate import solve_ivp

from hil_sim.integrator import Integrator, scale_of


def integrate(slopes, start, end, switches=False):
    """The integrator after one period, and the stretches on its way."""
    motion = Integrator(np.array(start, float), end, switches)
    lanes = np.arange(motion.states.shape[1])

    def rates(times, states):
        return np.array([row + np.zeros(states.shape[1:]) for row in slopes(times, *states)])

    with np.errstate(all="ignore"):
        ends = np.full(len(lanes), float(end))
        stretches = list(motion.advance(lambda _: rates, lanes, 0 * ends, ends))
    return motion, stretches


CLOSED_FORMS = {
    "rotation": (lambda t, x, y: (y, -x), [0, 1], 20, lambda t: (np.sin(t), np.cos(t))),
    "pole ahead": (lambda t, x: (x * x,), [1], 0.9, lambda t: (1 / (1 - t),)),
    "from zero": (lambda t, x: (t**12,), [0], 1, lambda t: (t**13 / 13,)),
    "kink": (
        lambda t, x: (abs(t - 0.37),),
        [1],
        1,
        lambda t: (1 + (0.37**2 + (t - 0.37) * abs(t - 0.37)) / 2,),
    ),
    "jump": (lambda t, x: (1.0 * (t > 0.003),), [1], 1, lambda t: (1 + np.maximum(t - 0.003, 0),)),
    "stiff": (
        lambda t, x: (-1e8 * (x - np.cos(t)) - np.sin(t),),
        [2],
        3,
        lambda t: (np.cos(t) + np.exp(-1e8 * t),),
    ),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_the_whole_path_is_within_the_estimated_error(name):
    slopes, start, end, solution = CLOSED_FORMS[name]
    motion, stretches = integrate(slopes, np.array(start)[:, None], end)
    assert len(stretches) < 100
    assert stretches[-1].times[-1, 0] == pytest.approx(end, rel=1e-14)
    assert motion.stiff == (name == "stiff")
    assert motion.error.max() < 3e-9
    allowed = 10 * motion.error * scale_of(motion.sizes)
    for _, times, states in stretches:
        assert (np.abs(states - np.array(solution(times))) <= allowed[:, None]).all()


def test_a_stiff_nonlinear_plant_agrees_with_scipy():
    def robertson(_, a, b, c):
        return -0.04 * a + 1e4 * b * c, 0.04 * a - 1e4 * b * c - 3e7 * b * b, 3e7 * b * b

    motion, _ = integrate(robertson, [[1, 0.5], [0, 0], [0, 0.5]], 40)
    for lane, start in enumerate([[1, 0, 0], [0.5, 0, 0.5]]):
        peer = solve_ivp(
            lambda t, y: robertson(t, *y), (0, 40), start, "Radau", rtol=1e-10, atol=1e-14
        )
        assert motion.states[:, lane] == pytest.approx(peer.y[:, -1], rel=1e-8)


def test_a_lane_that_escapes_does_not_disturb_the_others():
    motion, _ = integrate(lambda t, x: (x * x,), [[2, 0.5]], 1)
    assert not np.isfinite(motion.states[0, 0])
    assert motion.states[0, 1] == pytest.approx(1, rel=1e-10)


def test_chatter_ends_and_owns_up_to_its_error():
    motion, _ = integrate(lambda t, x: (np.where(x > 0, -1.0, 1.0),), [[0.3]], 1, switches=True)
    assert not motion.stiff
    assert abs(motion.states[0, 0]) < min(0.04, 10 * motion.error[0, 0] * 0.3)
