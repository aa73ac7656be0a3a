"""Where to look for an invariant: directions to bound, and cases in which to bound them."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations, islice, pairwise

import numpy as np
from numpy.typing import NDArray

from marvel_gen.dynamics.tape import Floats
from marvel_gen.verification.smt.claims import Case, Inequality
from marvel_gen.verification.smt.graph import (
    Affine,
    AtMostZero,
    Choice,
    Rounded,
    constant,
    symbol,
)
from marvel_gen.verification.smt.runs import TOLERANCE, Runs
from marvel_gen.verification.smt.system import System

_MAX_PIECES = 6  # of one comparison
_MAX_GUARDS = 24
_MAX_MODES = 8  # a variable that takes more values is not a mode
_MAX_RATES = 200


def matrix(directions: Sequence[Affine], variables: int) -> Floats:
    weights = np.zeros((len(directions), variables))
    for row, direction in zip(weights, directions, strict=True):
        for position, weight in direction.terms:
            row[position] = weight
    return weights


class Cases:
    """Tests many states against many cases at once."""

    def __init__(self, cases: Sequence[Case], variables: int) -> None:
        tests = [test for case in cases for test in case]
        self._weights = matrix([test.direction for test in tests], variables)
        self._bounds = np.array([t.bound + (-TOLERANCE if t.strict else TOLERANCE) for t in tests])
        owners = np.repeat(np.arange(len(cases)), [len(case) for case in cases])
        self._owns = (np.arange(len(cases))[:, None] == owners).astype(np.float32)

    def containing(self, points: Floats) -> NDArray[np.bool_]:
        """[case, point], of points given as [variable, point]."""
        failed = self._weights @ points > self._bounds[:, None]
        return np.asarray(self._owns @ failed.astype(np.float32) == 0)


class Templates:
    """`directions` begins with each variable and its negation; `cases` with the empty case.

    Cases are modes and signs. Only `thorough` adds each side of each guard, and steady drifts,
    which are seldom needed and often mislead.
    """

    def __init__(self, system: System, runs: Runs, thorough: bool) -> None:
        self.system, self.runs, self.thorough = system, runs, thorough
        self.points = runs.points
        guards = list(dict.fromkeys(self._guards()))
        self.levels = sorted({Fraction(0), *(sign * g.bound for g in guards for sign in (1, -1))})
        guards.sort(key=lambda guard: len(guard.direction.terms))
        variables = [symbol(position) for position in range(len(system.variables))]
        guarded = list(dict.fromkeys(guard.direction for guard in guards))[:_MAX_GUARDS]
        plain = _with_negations(variables + guarded)
        self.cases = self._cases(guards if thorough else [])
        untimed = [v for i, v in enumerate(variables) if i not in (system.step, system.wait)]
        pairs = [form for a, b in combinations(untimed, 2) for form in (a - b, a + b)]
        rates = islice(dict.fromkeys(self._rates(plain)), _MAX_RATES)
        self.directions = list(dict.fromkeys([*plain, *_with_negations(pairs), *rates]))

    def _guards(self) -> Iterator[Inequality]:
        """The loop's comparisons in terms of its variables, as if there were no noise."""
        system = self.system
        pieces = {v.node: [symbol(position)] for position, v in enumerate(system.variables)}

        def expanded(form: Affine) -> list[Affine]:
            sums = [constant(form.offset)]
            for node, weight in form.terms:
                parts = pieces.get(node, [constant(0)])
                sums = [total + part * weight for total in sums for part in parts][:_MAX_PIECES]
            return sums

        for index in system.period_nodes:
            match system.graph.nodes[index]:
                case Choice(_, then, otherwise):
                    both = dict.fromkeys(expanded(then) + expanded(otherwise))
                    pieces[index] = list(both)[:_MAX_PIECES]
                case Rounded(exact):
                    pieces[index] = expanded(exact)
                case AtMostZero(form) if index < system.first_limit_node:
                    for piece in filter(lambda piece: piece.terms, expanded(form)):
                        scaled = piece * (1 / piece.terms[0][1])
                        is_reversed = piece.terms[0][1] < 0
                        yield Inequality(Affine(scaled.terms), -scaled.offset, is_reversed)

    def _cases(self, guards: list[Inequality]) -> list[Case]:
        modes: list[Case] = []
        splits = []
        for position, values in enumerate(self.points):
            variable, taken = symbol(position), np.unique(values.round(9))
            if len(taken) <= _MAX_MODES:
                middles = [Fraction(f"{(low + high) / 2:.6g}") for low, high in pairwise(taken)]
                cuts = [Inequality(variable, middle) for middle in middles]
                modes += [(low.negated(), high) for low, high in pairwise(cuts)]
                splits += cuts
            elif taken[0] < 0 < taken[-1]:
                splits.append(Inequality(variable, Fraction(0)))
        splits = list(dict.fromkeys(splits + guards[:_MAX_GUARDS]))
        cases = [(), *((side,) for split in splits for side in (split, split.negated())), *modes]
        spec = self.system.spec
        clock = self.system.wait if spec.forever else self.system.step
        if clock is None or not spec.goal:
            return cases
        waiting = Inequality(-symbol(clock), Fraction(-1))  # the goal has just been missed
        return list(dict.fromkeys(cases + [(waiting, *case) for case in cases]))

    def _rates(self, directions: list[Affine]) -> Iterator[Affine]:
        """direction - rate*clock, which never rises if the direction never rises faster."""
        system, (states, reached, *_) = self.system, self.runs
        by_variable = states.transpose(1, 0, 2)
        before, after = by_variable[:, :-1][:, reached[1:]], by_variable[:, 1:][:, reached[1:]]
        cases = Cases(self.cases, len(before))
        stays = cases.containing(before) & cases.containing(after)
        clocks = [clock for clock in (system.wait, system.step) if clock is not None]
        directions = [d for d in directions if not any(i in clocks for i, _ in d.terms)]
        rises = matrix(directions, len(before)) @ (after - before)
        for clock in clocks:
            for case, inside in zip(self.cases, stays & (after[clock] > 0), strict=True):
                fastest = rises[:, inside].max(axis=1, initial=-np.inf)
                for direction, rate in zip(directions, fastest, strict=True):
                    may_drift = self.thorough and not case and clock == system.step
                    if -np.inf < rate < -TOLERANCE or (may_drift and rate > TOLERANCE):
                        yield direction - symbol(clock) * _just_above(rate)


def _with_negations(directions: list[Affine]) -> list[Affine]:
    return list(dict.fromkeys(d for direction in directions for d in (-direction, direction)))


def _just_above(rate: float) -> Fraction:
    """The rate itself if it is a short decimal. Else the runs have only come near the true one."""
    if math.isclose(short := Fraction(f"{rate:.3g}"), rate, rel_tol=1e-9):
        return short
    return Fraction(f"{rate + 0.1 * abs(rate):.2g}")
