"""Integrates a batch of ODEs by Radau collocation, each lane with its own step size.

All stages of all lanes are one call of the right-hand side, which is what makes numpy fast here.
The stage equations are solved by plain iteration, or by Newton's once the plant shows itself stiff.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Legendre
from numpy.polynomial.legendre import legint, legval, legvander

from hil_sim.system import Flags, Floats, Indices

TOLERANCE = 1e-10  # of one step, anywhere along it, relative to the state's scale
POINTS = np.linspace(0, 1, 17)  # where along each step the solution is reported
_STAGES = 8
_MAX_ITERATIONS = 16
_LOOK_FOR_STIFFNESS = 12  # attempts between two looks
_CHATTER, _STUCK = 200, 2000  # attempts in one call, with and without a switch in the plant
_STIFF = 20  # time constants in a period
_SHORTEST_STEP = 1e-12  # of a period
_COARSE_STEP = 1 / 32  # of a period; the shortest once a lane makes no headway, as in chatter
_FORCED_ITERATIONS = 3  # for a step that is taken whatever its error

Rates = Callable[[Floats, Floats], Floats]  # (times [point, lane], states [state, point, lane])


def _integrals(nodes: Floats, ends: Floats) -> Floats:
    """The matrix from a polynomial's values at `nodes` to its integrals from 0 to `ends`."""
    coefficients = np.linalg.inv(legvander(2 * nodes - 1, len(nodes) - 1))
    return np.array(legval(2 * ends - 1, legint(coefficients, lbnd=-1, scl=0.5)), float).T


# The matrices named _TO_... take the stages' moves from the start of a step.
_NODES = (np.sort((Legendre.basis(_STAGES) - Legendre.basis(_STAGES - 1)).roots().real) + 1) / 2
_NODES[-1] = 1.0
_BUTCHER = _integrals(_NODES, _NODES)
_TO_SLOPES = np.linalg.inv(_BUTCHER)
_TO_POINTS = _integrals(_NODES, POINTS) @ _TO_SLOPES
_TO_POINTS[0], _TO_POINTS[-1] = 0, np.eye(_STAGES)[-1]
_TO_FIRST_SLOPE = (
    legvander(-1.0, _STAGES - 1) @ np.linalg.inv(legvander(2 * _NODES - 1, _STAGES - 1))
)[0] @ _TO_SLOPES
# To the highest Legendre coefficient of the polynomial through the start and the stages.
_TO_TAIL = np.linalg.inv(legvander(2 * np.append(0, _NODES) - 1, _STAGES))[-1, 1:]
# The Butcher matrix's eigenvalues come in conjugate pairs, so one of each pair is enough.
_EIGENVALUES, _MODES = np.linalg.eig(_BUTCHER)
_UPPER = _EIGENVALUES.imag > 0
_TO_MODES, _FROM_MODES = np.linalg.inv(_MODES)[_UPPER], 2 * _MODES[:, _UPPER]


class Stretch(NamedTuple):
    """One accepted step of some lanes, at `POINTS`."""

    lanes: Indices
    times: Floats  # [point, lane]
    states: Floats  # [state, point, lane]


def scale_of(sizes: Floats) -> Floats:
    """What errors are relative to. A state that has stayed near zero borrows from the others."""
    scale: Floats = sizes + (1e-6 * sizes.max(axis=0) + 1e-200)
    return scale


class Integrator:
    """Moves `states` [state, lane] in place.

    `sizes` is the most that each state has been, or has moved in a step. `error` is the sum of its
    estimated errors, relative to `scale_of(sizes)`.
    """

    def __init__(self, states: Floats, period: float, switches: bool) -> None:
        self.states, self.period = states, period
        self.sizes = np.abs(states)
        self.error = np.zeros(states.shape)
        self.stiff = False
        self._switches, self._chatters = switches, False
        self._first_step = np.full(states.shape[1], period)

    def advance(
        self, rates_of: Callable[[Indices], Rates], lanes: Indices, now: Floats, end: Floats
    ) -> Iterator[Stretch]:
        """Take these lanes from `now` to `end`. One that has no solution becomes NaN."""
        # Each lane's next step size, and whether it has yet to take a step in this call.
        wish, fresh = self._first_step[lanes], np.ones(len(lanes), bool)
        for attempt in count(1):
            rates = rates_of(lanes)
            if attempt % _LOOK_FOR_STIFFNESS == 0 and not self.stiff:
                self.stiff = self._is_stiff(rates, lanes, now)
            floor = self._shortest_step(attempt)
            wish = np.maximum(wish, floor)
            last = wish >= end - now
            size = np.where(last, end - now, wish)
            moves, errors = self._try(rates, lanes, now, size, size <= floor)
            error = errors.max(axis=0)
            taken = (error <= TOLERANCE) | (size <= floor)
            growth = np.fmin(np.fmax(0.8 * (TOLERANCE / error) ** (1 / _STAGES), 0.2), 6)
            wish = np.where(taken & last, np.maximum(wish, size * growth), size * growth)
            self._first_step[lanes[taken & fresh]] = wish[taken & fresh]
            if taken.any():
                times = (now + size * POINTS[:, None])[:, taken]
                yield self._accept(lanes[taken], times, moves[..., taken], errors[:, taken])
            going = ~(taken & (last | ~np.isfinite(error)))
            if not going.any():
                return
            now, fresh = np.where(taken, now + size, now)[going], (fresh & ~taken)[going]
            lanes, end, wish = lanes[going], end[going], wish[going]

    def move_to(self, lanes: Indices, states: Floats, error: Floats | float = 0.0) -> None:
        self.states[:, lanes] = states
        self.sizes[:, lanes] = np.maximum(self.sizes[:, lanes], np.abs(states))
        self.error[:, lanes] += error + 4 * np.finfo(float).eps

    def _shortest_step(self, attempt: int) -> float:
        self._chatters |= self._switches and attempt > _CHATTER
        is_stalled = self._chatters or attempt > _STUCK
        return self.period * (_COARSE_STEP if is_stalled else _SHORTEST_STEP)

    def _accept(self, lanes: Indices, times: Floats, moves: Floats, errors: Floats) -> Stretch:
        """An error spreads to the other states, but chatter in one mostly averages out in them."""
        error = errors.max(axis=0)
        path = self.states[:, None, lanes] + _TO_POINTS @ moves
        path[..., ~np.isfinite(error)] = np.nan
        self.move_to(lanes, path[:, -1], np.maximum(errors, np.minimum(error, TOLERANCE)))
        return Stretch(lanes, times, path)

    def _try(
        self, rates: Rates, lanes: Indices, now: Floats, size: Floats, forced: Flags
    ) -> tuple[Floats, Floats]:
        """How far each stage is from the start, and each state's estimated error."""
        start, times = self.states[:, None, lanes], now + size * _NODES[:, None]
        slope, sizes = size * rates(now[None], start), self.sizes[:, lanes]
        solve = self._newton(rates, lanes, now, size) if self.stiff else None
        moves = slope * _NODES[:, None] * (solve is None)
        for iteration in range(_MAX_ITERATIONS):
            change = _BUTCHER @ rates(times, start + moves) * size - moves
            if solve:
                change = (_FROM_MODES @ solve(_TO_MODES @ change)).real
            moves += change
            if solve or iteration % 2:
                scale = scale_of(reach := np.maximum(sizes, np.abs(moves[:, -1])))
                unsolved = np.abs(change).max(axis=1) / scale
                iterating = ~forced | (iteration < _FORCED_ITERATIONS)
                if not (unsolved[:, iterating] > TOLERANCE / 30).any():
                    break
        # Even a step that is refused shows how large a state that starts from zero will be.
        self.sizes[:, lanes] = np.where(unsolved.max(axis=0) < TOLERANCE, reach, sizes)
        # The polynomial is not fitted to the slope at the start, so its miss there shows its error.
        defect = slope - (_TO_FIRST_SLOPE @ moves)[:, None]
        if solve:  # a fast mode magnifies that slope; damping it hides too much, so add the tail
            defect = np.abs(solve(defect)[:, :1]) + np.abs(_TO_TAIL @ moves)[:, None]
        return moves, unsolved + 0.1 * np.abs(defect[:, 0]) / scale

    def _jacobian(self, rates: Rates, lanes: Indices, now: Floats, side: int = 1) -> Floats:
        """[lane, rate, state], by differences."""
        order = len(self.states)
        nudges = side * 1e-7 * np.maximum(scale_of(self.sizes[:, lanes]), 1e-9)
        points = self.states[:, None, lanes] + np.eye(order, order + 1)[..., None] * nudges[:, None]
        slopes = rates(now[None], points)
        jacobian = (slopes[:, :-1] - slopes[:, -1:]) / nudges
        return np.nan_to_num(jacobian, posinf=0, neginf=0).transpose(2, 0, 1)

    def _is_stiff(self, rates: Rates, lanes: Indices, now: Floats) -> bool:
        """A switch nearby looks stiff too, but from one side only."""
        jacobians = [self._jacobian(rates, lanes, now, side) for side in (1, -1)]
        decays = -np.linalg.eigvals(jacobians).real.min(axis=-1)
        return bool(decays.min(axis=0).max() * self.period > _STIFF)

    def _newton(
        self, rates: Rates, lanes: Indices, now: Floats, size: Floats
    ) -> Callable[[Any], Any]:
        """Solves (1 - size * eigenvalue * Jacobian) x = b, for b indexed [state, mode, lane]."""
        scaled = self._jacobian(rates, lanes, now) * size[:, None, None]
        matrices = np.eye(len(self.states)) - _EIGENVALUES[_UPPER, None, None, None] * scaled
        inverses = np.linalg.inv(matrices)
        return lambda b: (inverses @ b.transpose(1, 2, 0)[..., None])[..., 0].transpose(2, 0, 1)
