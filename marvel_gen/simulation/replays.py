"""`replay`: a counterexample in closed loop, or a board's logged readings with no plant."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from hil_sim.devices.base import DeviceError
from hil_sim.logs import Log, read_log
from hil_sim.open_loop import Playback, play
from hil_sim.plans import Plan
from hil_sim.recording import FormatError, allowances, first_departure
from hil_sim.scripted import objections
from hil_sim.system import Floats
from hil_sim.traces import COMMAND, READING, STATUS
from marvel_gen.errors import InputError
from marvel_gen.junit import Check
from marvel_gen.outputs import Location, require_apart
from marvel_gen.problem.model import Problem
from marvel_gen.program.counts import FIXED
from marvel_gen.simulation.closed_loop import run_plan
from marvel_gen.simulation.counterexamples import read_counterexample
from marvel_gen.simulation.files import csv_writer, read_text, rescue
from marvel_gen.simulation.options import Rig, RigOptions, require_tolerance
from marvel_gen.simulation.results import Simulation
from marvel_gen.simulation.session import Session
from marvel_gen.simulation.wire import representable

_LOG_TOLERANCE = 1e-3  # a log has few digits


def replay(
    problem: Problem,
    path: Location,
    *,
    csv: Location | None = None,
    tolerance: float | None = None,
    **options: Unpack[RigOptions],
) -> Simulation:
    """Run a counterexample from `verify --json` again, or feed the code the readings of a CSV log.

    Commands that the log has too must be within `tolerance` times their largest magnitude.
    """
    require_tolerance(tolerance)
    require_apart([problem.path, path], [csv])
    text, rig = read_text(path), Rig(**options)
    if Path(path).suffix.lower() == ".json" or text.lstrip().startswith("{"):
        return _replay_counterexample(problem, path, rig, csv)
    try:
        log = read_log(text, list(problem.sensors), list(problem.actuators))
    except FormatError as error:
        fix = "A log has a row of plain numbers for each step, under the sensors' names."
        raise InputError(str(error), fix, file=str(path)) from None
    allowed = _LOG_TOLERANCE if tolerance is None else tolerance
    return _replay_log(Session(problem, rig), log, csv, allowed)


def _replay_counterexample(
    problem: Problem, path: Location, rig: Rig, csv: Location | None
) -> Simulation:
    found = read_counterexample(path)
    if rig.code is None:
        rig = replace(rig, **{key: getattr(rig, key) or choice for key, choice in found.build})
    session, script = Session(problem, rig), found.script(problem)
    if objection := next(objections(script, session.bench.system), None):
        cause = f"is not a run of {problem.source}: {objection}"
        raise InputError(cause, "Run `verify` again for a new one.", file=str(path))
    return run_plan(session, Plan(script.steps, 0), script, csv)


def _replay_log(session: Session, log: Log, csv: Location | None, tolerance: float) -> Simulation:
    problem, readings = session.subject.problem, representable(session.subject.kernel, log.readings)
    fractions = np.argwhere(np.floor(log.readings) < log.readings)
    if session.subject.kernel.format is FIXED and fractions.size:
        fix = "In fixed point, log the counts that the code was given."
        raise InputError(f"line {log.lines[fractions[0, 0]]} of the log has a fraction", fix)
    with ExitStack() as stack:
        try:
            session.connect(stack)
            played = play(session.bench, readings, log.runs)
        except DeviceError as error:
            played = Playback(device_error=str(error))
    names = [*(COMMAND + name for name in problem.actuators), STATUS]
    outputs = np.reshape(played.outputs, (-1, len(names)))
    done, columns = len(outputs), ["step", *(READING + name for name in problem.sensors), *names]
    rows = np.column_stack([np.arange(done), readings[:done], outputs])
    rescued = None
    if csv:
        with csv_writer(csv, columns) as writer:
            writer.write(rows)
    if played.device_error and done:
        rescued = Path(csv) if csv else rescue(columns, rows)
    differs = played.disagreement
    disagreement = f"line {log.lines[differs[0]]}: {differs[1]}" if differs else ""
    checks = [*session.device_checks(played.device_error, disagreement, done)]
    if not played.device_error:
        checks += _against_log(log, dict(zip(names, outputs.T, strict=True)), tolerance)
    return session.result(len(set(log.runs)), played.statuses, checks, rescued_trace=rescued)


def _against_log(log: Log, given: dict[str, Floats], tolerance: float) -> Iterator[Check]:
    if not (names := list(log.outputs)):
        return
    logged, now = (np.array([each[name] for name in names]).T for each in (log.outputs, given))
    allowed = allowances(logged, tolerance) * [name != STATUS for name in names]
    if place := first_departure(logged, now, allowed):
        where = f"line {log.lines[place[0]]}, step {place[0]}"
        what = f"{names[place[1]]} was {logged[place]:.9g}, and is {now[place]:.9g}"
        yield Check("log", False, f"{where}: {what}")
    else:
        yield Check("log", True, f"{', '.join(names)} as logged, to {tolerance:g} of their size")
