"""Pieces against exact reachable sets, in every direction and not only along the axes.

Each loop leaves one term of the enclosure with no other to hide behind.
"""

import math
from functools import partial
from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from scipy.optimize import linprog
from support.problems import problem

from marvel_gen.dynamics.jit import entry_point
from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.verification import conclusions
from marvel_gen.verification.arguments import initial_claim
from marvel_gen.verification.attempts import all_proved
from marvel_gen.verification.boxes import plain_box, wide_entries
from marvel_gen.verification.flows import Flow
from marvel_gen.verification.reachability import QUICK, Prover
from marvel_gen.verification.sets import zonotopes
from marvel_gen.verification.sets.facets import MAX_FACETS
from marvel_gen.verification.sets.forms import CENTRE, ERROR, FIRST_TERM, HIGH, LOW
from marvel_gen.verification.tasks import Task
from marvel_gen.verification.workspaces import workspace

LONG_STEPS = QUICK._replace(tolerance=1e9, refinements=0)  # so that terms of high order are large
SLACK = 1e-5  # for the quadrature
LAGS = (np.arange(500) + 0.5) / 500
ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)
DIRECTIONS = np.column_stack((np.cos(ANGLES), np.sin(ANGLES)))
UNIT = [-1, 1]


def prover_of(loop):
    return Prover(loop, lower(loop, choose_build(loop)))


def flow_to_the_end(model, effort, boxes=None):
    claim = initial_claim(model)
    boxes = boxes or [claim.box]
    space = workspace(model, effort, len(wide_entries(model, boxes[0])), model.constants)
    flow = Flow(model, space, boxes, claim.aim)
    flow.map_to_initial_states()
    assert Task(flow.extend(claim.periods)).finish()
    return flow


def extent(centre, generators):
    """How far a zonotope goes in each direction."""
    return DIRECTIONS @ centre + abs(DIRECTIONS @ generators).sum(axis=1)


def reach(flow, given=()):
    """The extent of the first two states, with these values for the first variables."""
    variables = flow.space.machine.space.variables
    degrees = range(1, flow.model.degree(variables) + 1)
    monomials = [m for d in degrees for m in combinations_with_replacement(range(variables), d)]
    extents = []
    for rows, width in zip(flow.pieces[:, 1:3], flow.space.pool.widths, strict=False):
        terms = {(): rows[:, CENTRE]}
        for column, monomial in enumerate(monomials, FIRST_TERM):
            free = tuple(v for v in monomial if v >= len(given))
            known = math.prod(given[v] for v in monomial if v < len(given))
            terms[free] = terms.get(free, 0) + known * rows[:, column]
        centre, symbols = terms.pop(()), rows[:, FIRST_TERM + len(monomials) : width]
        generators = np.column_stack([*terms.values(), symbols, np.diag(rows[:, ERROR])])
        extents.append(extent(centre, generators))
    return np.max(extents, axis=0)


def exact_reach(response, given=()):
    """The worst input in a direction has the sign of the response in that direction."""
    return extent(np.zeros(2), np.array([response(lag, *given) for lag in LAGS]).T / len(LAGS))


def from_rest(ode, steps, **more):
    """It runs for one second."""
    loop = problem("t < 2", dict.fromkeys(ode, 0), ode=ode, period=1 / steps, steps=steps, **more)
    return prover_of(loop).model


# The ODE, and the effect on x and y at t = 1 of an impulse in w that came s earlier.
DISTURBED = {
    "second order": ({"x": "y", "y": "w"}, lambda s: (s, 1)),
    "second order, on a diagonal": ({"x": "z", "y": "w - z", "z": "w"}, lambda s: (s, 1 - s)),
    "third order": ({"x": "z - w/6", "y": "w", "z": "y"}, lambda s: (s * s / 2 - 1 / 6, 1)),
    "a gain that varies": ({"x": "(t - 0.5)*w", "y": "w"}, lambda s: (0.5 - s, 1)),
    "a coupling that varies": ({"x": "(t - 0.5)*y", "y": "w"}, lambda s: (s * (1 - s) / 2, 1)),
}


@pytest.mark.parametrize(("ode", "response"), DISTURBED.values(), ids=DISTURBED)
def test_a_step_holds_every_disturbance(ode, response):
    flow = flow_to_the_end(from_rest(ode, 1, disturbances={"w": UNIT}), LONG_STEPS)
    assert (reach(flow) >= exact_reach(response) - SLACK).all()


UNCERTAIN = {
    "p*y": lambda s, p, q: (p * s, 1),
    "q*y": lambda s, p, q: (q * s, 1),
    "(p - q)*y": lambda s, p, q: ((p - q) * s, 1),
    "p*q*y": lambda s, p, q: (p * q * s, 1),
}


@pytest.mark.parametrize("symbols", [1, 12])
@pytest.mark.parametrize("slope", UNCERTAIN)
def test_a_parameter_times_a_disturbed_state(slope, symbols):
    unknowns = {"parameters": {"p": UNIT, "q": UNIT}, "disturbances": {"w": UNIT}}
    model = from_rest({"x": slope, "y": "w"}, 20, **unknowns)
    flow = flow_to_the_end(model, LONG_STEPS._replace(symbols=symbols))
    for corner in product(UNIT, UNIT):
        assert (reach(flow, corner) >= exact_reach(UNCERTAIN[slope], corner) - SLACK).all()


@pytest.mark.parametrize("power", range(3))
@pytest.mark.parametrize("degree", range(1, 7))
def test_a_step_keeps_terms_of_every_degree(degree, power):
    initial, ode = {"x": 0, "y": f"p^{degree}"}, {"x": f"p^{power}*y", "y": "0"}
    loop = problem("t < 2", initial, ode=ode, period=1, steps=1, parameters={"p": UNIT})
    flow = flow_to_the_end(prover_of(loop).model, LONG_STEPS)
    for p in np.linspace(-1, 1, 5):
        assert (reach(flow, [p]) >= DIRECTIONS @ (p ** (degree + power), p**degree) - SLACK).all()


@entry_point
def _add_zonotope(forms, generators):
    return zonotopes.add_zonotope(forms, FIRST_TERM, generators, generators.shape[1])


@pytest.mark.parametrize("errors", [(0, 0), (0, 100), (100, 0)])
def test_a_parallelotope_holds_its_zonotope(errors):
    rng = np.random.default_rng(0)
    generators = rng.normal(size=(2, 2)) @ rng.normal(size=(2, 7))
    forms = np.zeros((2, FIRST_TERM + 2))
    forms[:, ERROR] = errors
    width = _add_zonotope(forms, generators.copy())
    framed = np.hstack((forms[:, FIRST_TERM:width], np.diag(forms[:, ERROR] - errors)))
    assert (extent((0, 0), framed) >= extent((0, 0), generators) - SLACK).all()


def is_in(point, piece, width, fences):
    """Whether some symbols give the point, and keep the fences within their bounds."""
    rows = piece[[1, 2, *fences]]
    rows[:2, LOW] = rows[:2, HIGH] = point
    terms, room = rows[:, FIRST_TERM:width], rows[:, ERROR] + SLACK
    above, below = rows[:, HIGH] - rows[:, CENTRE], rows[:, CENTRE] - rows[:, LOW]
    limits = np.concatenate((above + room, below + room))
    return linprog(0 * terms[0], np.vstack((terms, -terms)), limits, bounds=UNIT).success


@pytest.mark.parametrize("seed", range(4))
def test_facets_cut_only_empty_corners(seed):
    update = {"x": "0.6*x - 0.8*y if x < 9 else 0", "y": "0.8*x + 0.6*y"}  # a guard brings fences
    model = prover_of(problem("t < 2", {"x": 0, "y": 0}, update=update, steps=3)).model
    rng, ranges = np.random.default_rng(seed), initial_claim(model).box.ranges
    boxes = [plain_box(model, ranges.copy()) for _ in range(4)]
    for box in boxes:
        box.ranges[:2] = rng.uniform(-1, 1, (2, 1)) + rng.uniform(0.1, 0.4, (2, 1)) * UNIT
    flow = flow_to_the_end(model, QUICK._replace(facets=MAX_FACETS), boxes)
    (piece,), width = flow.pieces, flow.space.pool.widths[0]
    fences = range(model.fences.start, len(piece))
    turn = np.linalg.matrix_power([[0.6, -0.8], [0.8, 0.6]], 3)
    corners = [turn @ corner for box in boxes for corner in product(*box.ranges[:2])]
    assert all(is_in(corner, piece, width, fences) for corner in corners)
    of_the_box = piece[1:3, CENTRE] + piece[1:3, FIRST_TERM:width].sum(axis=1)
    assert is_in(of_the_box, piece, width, []) and not is_in(of_the_box, piece, width, fences)


def test_a_parameter_without_a_hold_varies_like_a_disturbance():
    """Over one whole swing a constant does nothing. The symbols are reduced many times in it."""
    ode = {"x": "2*pi*y", "y": "w - 2*pi*x"}
    model = from_rest(ode, 1, parameters={"w": {"range": UNIT, "hold": 0}})
    flow = flow_to_the_end(model, QUICK._replace(symbols=1, coarsest=6, pieces=2))
    swing = exact_reach(lambda s: (np.sin(2 * np.pi * s), np.cos(2 * np.pi * s)))
    assert (reach(flow) >= swing - SLACK).all()


def by_jumps(safe, **update):
    """A proof by induction alone, or None. p and q may each jump at sample 2, and again at 4."""
    update = {"x": "0.5*x + p - q", "y": "p"} | update
    jumping = {name: {"range": UNIT, "hold": 2} for name in "pq"}
    spec = {"safe": safe, "forever": True}
    loop = problem(spec, {"x": 0, "y": "p"}, update=update, period=1, steps=20, parameters=jumping)
    prover = prover_of(loop)
    constants = prover.model.constants
    proof = Task(prover.arguments[0](partial(prover.whole, QUICK, constants))).finish()
    assert proof[0].claim.collects
    return conclusions.proved(prover.model, proof) if all_proved(proof) else None


JUMP_PAIRS = {
    "the second at its first chance": (
        "step != 1 or since(q) > 0.5",
        "step != 2 or since(q) > 0.5 or since(p) < 1.5",
    ),
    "both at once, late": (
        "step < 99 or abs(p - y) < 2.1",
        "step < 99 or since(p) > 0.5 or since(q) > 0.5",
    ),
    "the first stays still": ("2*since(p) < 99 or x < 5", "2*since(p) < 99 or x < 3.99"),
    "the second stays still": ("2*since(q) < 99 or x < 5", "2*since(q) < 99 or x < 3.99"),
}


@pytest.mark.parametrize(("true", "false"), JUMP_PAIRS.values(), ids=JUMP_PAIRS)
def test_induction_follows_two_jumping_parameters(true, false):
    assert by_jumps(true)
    assert not by_jumps(false)


def test_the_flowpipe_of_an_induction_holds_a_jump_at_any_time():
    changes = by_jumps("x < 9", x="p - y").flowpipe.samples[3:, 0]
    assert len(changes) and (changes[:, LOW] <= -2).all() and (changes[:, HIGH] >= 2).all()


def test_a_sum_that_grows_from_jump_to_jump_is_not_proved():
    assert not by_jumps("x < 1e6", x="x + p")


def test_without_a_hold_the_first_sample_may_follow_a_jump(reachability):
    def loop(hold):
        jumping = {"p": {"range": UNIT, "hold": hold}}
        safe = "step > 0 or abs(x - p) < 1.9"
        return problem(safe, {"x": "p"}, update={"x": "0"}, steps=1, parameters=jumping)

    assert reachability(loop(1e-9))
    assert not reachability(loop(0))
