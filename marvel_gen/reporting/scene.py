"""What a picture of a closed loop shows: bounds on all runs, and some runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hil_sim.campaign import Campaign, Plan
from hil_sim.runner import Bench
from hil_sim.traces import columns
from marvel_gen.dynamics.tape import Floats
from marvel_gen.problem.model import Problem
from marvel_gen.simulation.counterexamples import Counterexample
from marvel_gen.simulation.reference import BatchKernel
from marvel_gen.simulation.results import Traces
from marvel_gen.simulation.translation import claim_of, system_of
from marvel_gen.verification.results import Flowpipe, Verification

Run = Mapping[str, Floats]  # a value at each sample, by the name of a trace's column
_RUNS = 16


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


def scene_of_traces(problem: Problem, title: str, traces: Traces) -> Scene:
    names, rows, flowpipe = traces
    runs = {
        number: dict(zip(names, rows[rows[:, 0] == number].T, strict=True))
        for number in np.unique(rows[:, 0])
    }
    failing = next((runs.pop(number) for number in list(runs) if number < 0), None)
    return Scene(problem, title, flowpipe, list(runs.values()), failing)


def scene_of_verdict(problem: Problem, result: Verification) -> Scene:
    """With runs of the Kernel, so that no compiler is needed."""
    system, batches = system_of(problem, result.kernel), list[Floats]()
    bench = Bench(system, BatchKernel(result.kernel), None, claim_of(result))
    script = None
    if result.counterexample:
        script = Counterexample.model_validate(result.counterexample.to_json()).script(problem)
    Campaign(bench, Plan(problem.spec.steps, _RUNS, traced=_RUNS), batches.append).run(script)
    title = f"{problem.name}: {result.verdict}"
    return scene_of_traces(
        problem, title, Traces(columns(system), np.vstack(batches), result.flowpipe)
    )
