"""From a Problem and a Verification to the plain callables and arrays that `hil_sim` takes."""

from functools import partial

import numpy as np

from hil_sim import system
from marvel_gen.problem.expressions import Apply, Operator, since, walk
from marvel_gen.problem.model import Problem, Range
from marvel_gen.program.kernel import Kernel
from marvel_gen.simulation.formulas import Compiler
from marvel_gen.simulation.wire import digitise, realise
from marvel_gen.verification.results import Verification


def system_of(problem: Problem, kernel: Kernel) -> system.System:
    compiler, spec = Compiler(problem.plant.lets), problem.spec
    formula = compiler.formula
    sensors, actuators = {}, {}
    for given, (name, s) in zip(kernel.inputs, problem.sensors.items(), strict=True):
        convert = partial(digitise, kernel, given, s.resolution)
        sensors[name] = system.Sensor(formula(s.value), convert, float(s.noise), s.delay, s.every)
    for command, (name, a) in zip(kernel.commands, problem.actuators.items(), strict=True):
        convert = partial(realise, command, a.resolution)
        actuators[name] = system.Actuator(convert, float(a.initial), a.delay)
    safe = {name: formula(clause) for name, clause in spec.safe.items()}
    goal, final = (formula(each) if each else None for each in (spec.goal, spec.final))
    return system.System(
        _plant(problem, compiler),
        sensors,
        actuators,
        system.Spec(spec.steps, safe, goal, final, spec.forever),
    )


def claim_of(verification: Verification) -> system.Claim:
    if pipe := verification.flowpipe:
        return system.Claim(verification.proved, pipe.samples, pipe.segments)
    return system.Claim(verification.proved, np.empty((0, 0, 2)), np.empty((0, 0, 2)))


def _floats(bounds: Range) -> tuple[float, float]:
    return float(bounds.low), float(bounds.high)


def _plant(problem: Problem, compiler: Compiler) -> system.Plant:
    plant, formula = problem.plant, compiler.formula
    # A proof has these initial states to the last bit, where floats would lose some by cancelling.
    known = {n: p.range.low for n, p in plant.parameters.items() if p.range.low == p.range.high}
    exact = Compiler(plant.lets, known).formula
    guards = [
        node.operands[0]
        for expression in (*plant.dynamics.values(), *plant.lets.values())
        for node in walk(expression)
        if isinstance(node, Apply) and node.operator is Operator.CHOOSE
    ]
    return system.Plant(
        period=plant.period,
        continuous=plant.continuous,
        switches=any(compiler.names_behind(guard) & plant.dynamics.keys() for guard in guards),
        dynamics={name: formula(expression) for name, expression in plant.dynamics.items()},
        initial={n: (exact(low), exact(high)) for n, (low, high) in problem.spec.initial.items()},
        parameters={
            name: system.Parameter(*_floats(p.range))
            if p.hold is None
            else system.Parameter(*_floats(p.range), float(p.hold), since(name))
            for name, p in plant.parameters.items()
        },
        disturbances={name: _floats(bounds) for name, bounds in plant.disturbances.items()},
        latency=_floats(plant.latency),
    )
