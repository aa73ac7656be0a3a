"""`simulate`: emitted code in closed loop, over many runs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from hil_sim.campaign import Campaign, Outcome, Plan
from hil_sim.devices.base import DeviceError
from hil_sim.findings import Kind, Tally
from hil_sim.recording import FormatError, Recording, read_recording
from hil_sim.scripted import Script
from hil_sim.system import Floats
from hil_sim.traces import columns
from marvel_gen.errors import InputError
from marvel_gen.junit import Check
from marvel_gen.outputs import Location, require_apart, writing
from marvel_gen.parallel.crew import Crew
from marvel_gen.problem.model import Problem
from marvel_gen.simulation.counterexamples import Counterexample
from marvel_gen.simulation.devices import SERIAL
from marvel_gen.simulation.options import Rig, RigOptions, read_text
from marvel_gen.simulation.results import Simulation, Traces
from marvel_gen.simulation.session import Session, csv_writer, rescue
from marvel_gen.simulation.sharing import Sharing

_RUNS, _RUNS_ON_A_BOARD = 200, 4
_FOREVER_HORIZONS = 3  # how many times `spec.steps` an endless run is followed
_RECORDED_RUNS = 4
_SHOWN_RUNS = 8
_TOLERANCE = 1e-6
_OUR_FAULT = "THIS IS A FAULT IN MARVEL-GEN. Do not rely on the proof, and please report it. "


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
    require_apart([problem.path, against], [csv])
    require_apart([problem.path, csv], [record])
    baseline = _read_baseline(against, tolerance) if against else None
    if runs is None:
        runs = _RUNS_ON_A_BOARD if rig.device.startswith(SERIAL) else _RUNS
    plan = _plan(problem, runs, steps, faults, seed, baseline)
    recorded = baseline.runs if baseline else min(plan.sampled, _RECORDED_RUNS) * bool(record)
    session = Session(problem, rig)
    witness = session.subject.verification.counterexample
    script = Counterexample.model_validate(witness.to_json()).script(problem) if witness else None
    result = run_plan(
        session,
        replace(plan, traced=max(recorded, min(plan.sampled, _SHOWN_RUNS))),
        script,
        csv,
        progress,
    )
    if result.traces is None:
        return result
    names, rows, *_ = result.traces
    rows = rows[(rows[:, 0] >= 0) & (rows[:, 0] < recorded)]
    if baseline and result.checks[0].name != "device":
        result = replace(result, checks=(*result.checks, _compared(baseline, names, rows)))
    if record and result.passed:
        allowed = _TOLERANCE if tolerance is None else tolerance
        with writing(record) as file:
            Recording(plan.seed, plan.steps, allowed, names, rows).write(file)
    return result


def horizon(problem: Problem) -> int:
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
    steps, sampled = steps or horizon(problem), max(runs - runs // 4, min(runs, _RECORDED_RUNS))
    if baseline:
        seed, sampled = baseline.seed, max(sampled, baseline.runs)
        steps = baseline.steps if problem.spec.forever else min(baseline.steps, problem.spec.steps)
    faults = 3 * min(-(-runs // 20), 10) if faults is None else faults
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


def run_plan(
    session: Session,
    plan: Plan,
    script: Script | None,
    csv: Location | None,
    progress: Callable[[float], None] = lambda _: None,
) -> Simulation:
    """The result has the rows of the plan's traced runs. `csv` gets those of every run."""
    names = columns(session.bench.system)
    kept = [np.empty((0, len(names)))]
    with ExitStack() as stack:
        try:
            session.connect(stack)
        except DeviceError as error:
            return session.result(0, {}, [Check("device", False, str(error))])
        writer = stack.enter_context(csv_writer(csv, names)) if csv else None

        def keep(rows: Floats) -> None:
            if (wanted := rows[:, 0] < plan.traced).any():
                kept.append(rows[wanted])
            if writer:
                writer.write(rows)

        traced = plan.runs if csv else plan.traced
        crew = stack.enter_context(Crew(session.rig.executor, in_processes=True))
        sharing = (
            None if session.rig.device.startswith(SERIAL) else Sharing(session, crew, progress)
        )
        campaign = Campaign(session.bench, replace(plan, traced=traced), keep, progress, sharing)
        outcome = campaign.run(script)
    rescued = None
    if outcome.interrupted is not None:
        rescued = Path(csv) if csv else rescue(names, outcome.interrupted)
    faults = {
        fault.value: {"runs": runs, "broke_spec": broke}
        for fault, (runs, broke) in sorted(outcome.faults.items(), key=str)
    }
    return session.result(
        outcome.covered.runs,
        outcome.covered.statuses,
        _checks(session, outcome, plan.steps),
        margins={clause: m for clause, m in outcome.margins.items() if m < np.inf},
        integration_error=outcome.integration_error,
        faults=faults,
        rescued_trace=rescued,
        traces=Traces(
            names, np.vstack(kept), session.subject.verification.flowpipe, session.subject.kernel
        ),
    )


def _found(kind: Kind, tallies: Iterable[Tally]) -> str:
    for tally in tallies:
        if kind in tally.first:
            return f"{tally.failed[kind]:,} of {tally.runs:,} runs, such as {tally.first[kind]}"
    return ""


def _checks(session: Session, outcome: Outcome, length: int) -> Iterator[Check]:
    covered, verification = outcome.covered, session.subject.verification
    disagreement = _found(Kind.DISAGREEMENT, [covered, outcome.faulty])
    steps = covered.steps + outcome.faulty.steps
    yield from session.device_checks(outcome.device_error, disagreement, steps)
    claims = {Kind.SPEC: f"no run of up to {length:,} steps breaks it"}
    if pipe := verification.flowpipe:
        claims[Kind.FLOWPIPE] = f"no run leaves it, in the {len(pipe.segments):,} steps it covers"
    if verification.proved:
        claims[Kind.STATUS] = "every step gives 0"
    for kind, holds in claims.items():
        if found := _found(kind, [covered]):
            ours = kind is not Kind.SPEC or (verification.proved and not disagreement)
            yield Check(kind.value, False, _OUR_FAULT * ours + found)
        elif not outcome.device_error:
            yield Check(kind.value, True, holds)
