"""What a picture of a closed loop shows: bounds on all runs, and some runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hil_sim.campaign import Campaign
from hil_sim.plans import Plan
from hil_sim.runner import Bench
from hil_sim.traces import COMMAND, READING, RUN, columns
from marvel_gen.dynamics.tape import Floats
from marvel_gen.problem.expressions import Name, names_in, since
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Kernel
from marvel_gen.reporting.requirements import margin_in_force, values_of
from marvel_gen.simulation.counterexamples import script_of
from marvel_gen.simulation.reference import BatchKernel
from marvel_gen.simulation.results import Traces
from marvel_gen.simulation.translation import claim_of, system_of
from marvel_gen.simulation.wire import real, realise
from marvel_gen.verification.results import Flowpipe, Verification

Run = Mapping[str, Floats]  # at each sample: a trace's columns, and signals by their own names
_RUNS = 16
_MOST_BOXES = 600


@dataclass(frozen=True)
class Scene:
    problem: Problem
    title: str
    flowpipe: Flowpipe | None
    runs: Sequence[Run]
    counterexample: Run | None = None

    @property
    def every_run(self) -> list[Run]:
        return [*self.runs, *filter(None, [self.counterexample])]

    @cached_property
    def boxes(self) -> Run:
        """For each state and `t`, [box, low or high]. A long flowpipe is merged."""
        if self.flowpipe is None or not len(segments := self.flowpipe.segments):
            return {}
        starts = np.arange(0, len(segments), len(segments) // _MOST_BOXES + 1)
        lows = np.minimum.reduceat(segments[..., 0], starts)
        highs = np.maximum.reduceat(segments[..., 1], starts)
        times = np.c_[starts, [*starts[1:], len(segments)]] * float(self.problem.plant.period)
        states = np.stack([lows.T, highs.T], axis=-1)
        return {"t": times, **dict(zip(self.problem.states, states, strict=True))}

    @cached_property
    def margins(self) -> dict[str, list[Floats]]:
        """Of each `safe` clause, along every run. A clause that reads memory has none."""
        found = {}
        for name, clause in self.problem.spec.safe.items():
            each = [margin_in_force(self.problem, clause, run) for run in self.every_run]
            margins = [margin for margin in each if margin is not None]
            if any(np.isfinite(margin).any() for margin in margins):
                found[name] = margins
        return found

    @cached_property
    def least_margins(self) -> dict[str, float]:
        return {name: np.nanmin(np.concatenate(each)) for name, each in self.margins.items()}


def scene_of_traces(problem: Problem, title: str, traces: Traces) -> Scene:
    runs = {}
    for number in np.unique(traces.rows[:, RUN]):
        trace = dict(zip(traces.columns, traces.rows[traces.rows[:, RUN] == number].T, strict=True))
        runs[number] = _with_signals(problem, traces.kernel, trace)
    failing = next((runs.pop(number) for number in list(runs) if number < 0), None)
    return Scene(problem, title, traces.flowpipe, list(runs.values()), failing)


def _with_signals(problem: Problem, kernel: Kernel, trace: Run) -> Run:
    """With readings in their units, the inputs in force, timers, and the spec's `let` names."""
    run, times = dict(trace), trace["t"]
    for given in kernel.inputs:
        run[READING + given.name] = real(trace[READING + given.name], given.scaling)
    for command, (name, actuator) in zip(kernel.commands, problem.actuators.items(), strict=True):
        commands = realise(command, actuator.resolution, trace[COMMAND + name])
        inputs = np.r_[[float(actuator.initial)] * actuator.delay, commands][: len(times)]
        run[name] = np.r_[inputs[:-1], inputs[-2:][:1]]  # the last sample keeps the old input
    for name in problem.plant.parameters:
        jumps = np.where(np.diff(trace[name], prepend=trace[name][0]) != 0, times, 0)
        run[since(name)] = times - np.maximum.accumulate(jumps)
    read = set().union(*map(names_in, problem.spec.formulas))
    lets = {name: values_of(problem, Name(name), run) for name in read & problem.plant.lets.keys()}
    return run | {name: values for name, values in lets.items() if values is not None}


def scene_of_verdict(problem: Problem, result: Verification) -> Scene:
    """With runs of the Kernel, so that no compiler is needed."""
    system, batches = system_of(problem, result.kernel), list[Floats]()
    bench = Bench(system, BatchKernel(result.kernel), None, claim_of(result))
    script = script_of(problem, result)
    Campaign(bench, Plan(problem.spec.steps, _RUNS, traced=_RUNS), batches.append).run(script)
    traces = Traces(columns(system), np.vstack(batches), result.flowpipe, result.kernel)
    return scene_of_traces(problem, f"{problem.name}: {result.verdict}", traces)
