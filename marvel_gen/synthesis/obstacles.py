"""Specs that no controller can meet, as far as that can be seen at once."""

from dataclasses import replace
from fractions import Fraction

from marvel_gen.problem.expressions import Name, Number, conjuncts, names_in, since
from marvel_gen.problem.model import Problem, Range
from marvel_gen.program.kernel import Kernel
from marvel_gen.verification.falsifier import falsify


def unsafe_start(problem: Problem, kernel: Kernel) -> str | None:
    """An initial state that breaks a part of `safe` which the controller has no say in."""
    plant, spec = problem.plant, problem.spec
    controlled = {*problem.actuators, *(memory.name for memory in kernel.memory)}
    for name, definition in plant.lets.items():
        if names_in(definition) & controlled:
            controlled.add(name)
    parts = [part for clause in spec.safe.values() for part in conjuncts(clause)]
    safe = {str(i): part for i, part in enumerate(parts) if not names_in(part) & controlled}
    if not safe:
        return None
    # The same problem with time standing still.
    zero = Fraction(0)
    clocks = dict.fromkeys(("t", "step", *map(since, plant.parameters)), Number(zero))
    still = replace(
        plant,
        continuous=False,
        dynamics={state: Name(state) for state in problem.states},
        lets={**clocks, **plant.lets},
        parameters={name: replace(p, hold=None) for name, p in plant.parameters.items()},
        latency=Range(zero, zero),
    )
    at_once = replace(spec, steps=1, safe=safe, goal=None, final=None, forever=False)
    found = falsify(replace(problem, plant=still, spec=at_once), kernel)
    if found is None or found.failure != "safe":
        return None
    return ", ".join(f"{name} = {value:.6g}" for name, value in found.scenario["initial"].items())
