"""`simulate`: emitted code in closed loop, over many runs."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Unpack

from hil_sim.faults import Fault
from hil_sim.plans import Plan
from hil_sim.recording import FormatError, Recording, read_recording
from hil_sim.system import Floats
from hil_sim.traces import RUN
from marvel_gen.errors import InputError
from marvel_gen.junit import Check
from marvel_gen.outputs import Location, require_apart, writing
from marvel_gen.problem.model import Problem
from marvel_gen.simulation.closed_loop import run_plan
from marvel_gen.simulation.counterexamples import script_of
from marvel_gen.simulation.files import read_text
from marvel_gen.simulation.options import Rig, RigOptions, require_tolerance
from marvel_gen.simulation.results import Simulation
from marvel_gen.simulation.session import Session

_RUNS, _RUNS_ON_A_BOARD = 200, 4
_FOREVER_HORIZONS = 3  # how many times `spec.steps` an endless run is followed
_RECORDED_RUNS = 4
_SHOWN_RUNS = 8
_RUNS_A_FAULT, _MOST_OF_A_FAULT = 20, 10  # by default, of each kind of fault
_TOLERANCE = 1e-6


def simulate(
    problem: Problem,
    *,
    runs: int | None = None,
    steps: int | None = None,
    faults: int | None = None,
    seed: int = 0,
    csv: Location | None = None,
    record: Location | None = None,
    against: Location | None = None,
    tolerance: float | None = None,
    progress: Callable[[float], None] = lambda _: None,
    **options: Unpack[RigOptions],
) -> Simulation:
    """Run the controller's code around the plant, from corners, at random and at its worst.

    `faults` more runs have a sensor fault. `against` brings its own seed and steps. `record` is
    written only if the simulation passes. A large campaign uses all cores, or the `executor`.
    """
    rig = Rig(**options)
    require_tolerance(tolerance)
    require_apart([problem.path, against], [csv])
    require_apart([problem.path, csv], [record])
    baseline = _read_baseline(against, tolerance) if against else None
    if runs is None:
        runs = _RUNS_ON_A_BOARD if rig.is_board else _RUNS
    plan = _plan(problem, runs, steps, faults, seed, baseline)
    recorded = baseline.runs if baseline else min(plan.sampled, _RECORDED_RUNS if record else 0)
    plan = replace(plan, traced=max(recorded, min(plan.sampled, _SHOWN_RUNS)))
    session = Session(problem, rig)
    script = script_of(problem, session.subject.verification)
    result = run_plan(session, plan, script, csv, progress)
    if result.traces is None:
        return result
    names, rows = result.traces.columns, result.traces.rows
    rows = rows[(rows[:, RUN] >= 0) & (rows[:, RUN] < recorded)]
    if baseline and result.checks[0].name != "device":
        result = replace(result, checks=(*result.checks, _compared(baseline, names, rows)))
    if record and result.passed:
        allowed = _TOLERANCE if tolerance is None else tolerance
        with writing(record) as file:
            Recording(plan.seed, plan.steps, allowed, names, rows).write(file)
    return result


def horizon(problem: Problem) -> int:
    """How many steps a run has by default."""
    return problem.spec.steps * (_FOREVER_HORIZONS if problem.spec.forever else 1)


def _plan(
    problem: Problem,
    runs: int,
    steps: int | None,
    faults: int | None,
    seed: int,
    baseline: Recording | None,
) -> Plan:
    if runs < 1 or (steps is not None and steps < 1) or (faults or 0) < 0 or not 0 <= seed < 10**18:
        raise InputError("runs and steps start at 1, and faults and the seed at 0")
    if not problem.spec.forever and (steps or 0) > problem.spec.steps:
        fix = "Raise `spec.steps`, or set `spec.forever`."
        raise InputError(f"the spec ends after {problem.spec.steps} steps", fix, key="--steps")
    steps = steps or horizon(problem)
    sampled = max(runs - runs // 4, min(runs, _RECORDED_RUNS))  # the rest look for the worst case
    if baseline:
        seed, sampled = baseline.seed, max(sampled, baseline.runs)
        steps = baseline.steps if problem.spec.forever else min(baseline.steps, problem.spec.steps)
    if faults is None:
        faults = len(Fault) * min(math.ceil(runs / _RUNS_A_FAULT), _MOST_OF_A_FAULT)
    return Plan(steps, sampled, max(runs - sampled, 0), faults, seed)


def _read_baseline(path: Location, tolerance: float | None) -> Recording:
    try:
        baseline = read_recording(read_text(path))
    except FormatError as error:
        raise InputError(str(error), "Write one with --record.", file=str(path)) from None
    return baseline if tolerance is None else replace(baseline, tolerance=tolerance)


def _compared(baseline: Recording, names: list[str], rows: Floats) -> Check:
    difference = baseline.difference(names, rows)
    same = f"{baseline.runs} runs are as recorded, to {baseline.tolerance:g} of each signal's size"
    return Check("recording", not difference, difference or same)
