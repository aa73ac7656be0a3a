"""A region of attraction, each step of whose search is a question for gate 1."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tomlkit

from marvel_gen.dynamics.scaling import build_kernel
from marvel_gen.errors import InputError, suggestion
from marvel_gen.problem.model import Numbers, Problem, Target
from marvel_gen.program.loading import loads
from marvel_gen.program.lowering import choose_build
from marvel_gen.program.names import NamePool
from marvel_gen.verification.reachability import Prover
from marvel_gen.verification.results import Verification
from marvel_gen.verification.verifier import decide

_WORK = 200_000_000  # for one radius
_DOUBLINGS, _HALVINGS = 12, 4


@dataclass(frozen=True)
class Attraction:
    """`problem` states the claim for `radius`, and `verification` is gate 1's answer for it.

    `radius` is None if even the least one was not proved.
    """

    radius: float | None
    problem: Problem
    verification: Verification


def region_of_attraction(
    problem: Problem,
    within: float,
    *,
    centre: Mapping[str, float] | None = None,
    steps: int | None = None,
    target: Target | None = None,
    numbers: Numbers | None = None,
) -> Attraction:
    """The largest box found from which every run is proved to settle.

    A run that starts with every state within `radius` of `centre` (0 by default) keeps `safe` for
    ever, and from sample `steps` on (by default the spec's) stays within `within` of it.
    """
    centre = dict.fromkeys(problem.states, 0.0) | {n: float(x) for n, x in (centre or {}).items()}
    if strangers := centre.keys() - set(problem.states):
        name = min(strangers)
        raise InputError(f"`{name}` is not a state", suggestion(name, problem.states))
    if not 0 < within < math.inf:
        raise InputError("`within` must be a number above 0")
    build = choose_build(problem, target, numbers)

    def attempt(radius: float) -> Attraction:
        claim = _settling(problem, centre, radius, within, steps or problem.spec.steps)
        verification = decide(Prover(claim, build_kernel(claim, build)), _WORK)
        return Attraction(radius if verification.proved else None, claim, verification)

    best, beyond, halvings = attempt(within), math.inf, 0
    while best.radius and best.radius < within * 2**_DOUBLINGS and halvings < _HALVINGS:
        halvings += beyond < math.inf
        radius = float(f"{min(2 * best.radius, (best.radius + beyond) / 2):.3g}")
        if (wider := attempt(radius)).radius:
            best = wider
        else:
            beyond = radius
    return best


def _settling(
    problem: Problem, centre: Mapping[str, float], radius: float, within: float, steps: int
) -> Problem:
    document: Any = tomlkit.parse(problem.text).unwrap()
    safe = document["spec"].get("safe", {})
    clauses = {"safe": safe} if isinstance(safe, str) else safe
    near = " and ".join(f"abs({name} - ({value})) <= {within}" for name, value in centre.items())
    clauses[NamePool(clauses).fresh("settled")] = f"step < {steps} or ({near})"
    initial = {name: [f"{x} - {radius}", f"{x} + {radius}"] for name, x in centre.items()}
    document["spec"] = {"steps": steps, "forever": True, "safe": clauses, "initial": initial}
    return loads(tomlkit.dumps(document), problem.name)
