"""A plan of runs, made on a session's device, and the checks that they pass or fail."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from hil_sim.campaign import Campaign
from hil_sim.devices.base import DeviceError
from hil_sim.findings import Kind, Tally
from hil_sim.plans import Outcome, Plan
from hil_sim.scripted import Script
from hil_sim.system import Floats
from hil_sim.traces import RUN, columns
from marvel_gen.junit import Check
from marvel_gen.outputs import Location
from marvel_gen.parallel.crew import Crew
from marvel_gen.simulation.files import csv_writer, rescue
from marvel_gen.simulation.results import Simulation, Traces
from marvel_gen.simulation.session import Session
from marvel_gen.simulation.sharing import Sharing

_OUR_FAULT = "THIS IS A FAULT IN MARVEL-GEN. Do not rely on the proof, and please report it. "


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
            if (wanted := rows[:, RUN] < plan.traced).any():
                kept.append(rows[wanted])
            if writer:
                writer.write(rows)

        crew = stack.enter_context(Crew(session.rig.executor, in_processes=True))
        sharing = None if session.rig.is_board else Sharing(session, crew, progress)
        tracing = replace(plan, traced=plan.runs) if csv else plan
        outcome = Campaign(session.bench, tracing, keep, progress, sharing).run(script)
    subject = session.subject
    traces = Traces(names, np.vstack(kept), subject.verification.flowpipe, subject.kernel)
    return _result(session, outcome, plan.steps, traces, csv)


def _result(
    session: Session, outcome: Outcome, length: int, traces: Traces, csv: Location | None
) -> Simulation:
    rescued = None
    if outcome.interrupted is not None:
        rescued = Path(csv) if csv else rescue(traces.columns, outcome.interrupted)
    faults = {
        fault.value: {"runs": outcome.injected[fault], "broke_spec": outcome.broke_spec[fault]}
        for fault in sorted(outcome.injected, key=str)
    }
    return session.result(
        outcome.covered.runs,
        outcome.covered.statuses,
        _checks(session, outcome, length),
        margins={clause: m for clause, m in outcome.margins.items() if m < np.inf},
        integration_error=outcome.integration_error,
        faults=faults,
        rescued_trace=rescued,
        traces=traces,
    )


def _found(kind: Kind, tallies: Iterable[Tally]) -> str:
    """The first finding of this kind, in words. Empty if there is none."""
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
            refutes_gate_1 = kind is not Kind.SPEC or (verification.proved and not disagreement)
            yield Check(kind.value, False, _OUR_FAULT + found if refutes_gate_1 else found)
        elif not outcome.device_error:
            yield Check(kind.value, True, holds)
