"""The Kernel for any build. In fixed point, its inner scales come from simulated runs."""

from dataclasses import replace

import numpy as np

from marvel_gen.problem.model import Problem
from marvel_gen.program.dead_branches import without_dead_branches
from marvel_gen.program.fixed.conversion import in_fixed_point
from marvel_gen.program.fixed.signals import coarse_signals
from marvel_gen.program.fixed.survey import Samples, Survey
from marvel_gen.program.kernel import Build, Kernel, Reading, Variable
from marvel_gen.program.lowering import lower

_PERIODS = 40_000  # in all the runs together, unless four runs are longer
_MOST_RUNS = 64
_LONGEST_RUN = 50_000
_FOREVER_HORIZONS = 4
_MOST_SAMPLES = 2_000


def build_kernel(problem: Problem, build: Build) -> Kernel:
    if build.numbers != "fixed":
        return without_dead_branches(lower(problem, build))
    in_doubles = _in_doubles(problem, build)
    return in_fixed_point(problem, in_doubles, build, _samples(problem, in_doubles))


def precision_advice(problem: Problem, build: Build) -> str:
    """Why a proof may have failed in fixed point: the signals that have too few bits."""
    if build.numbers != "fixed":
        return ""
    in_doubles = _in_doubles(problem, build)
    return " ".join(coarse_signals(problem, Survey(in_doubles, _samples(problem, in_doubles))))


def _in_doubles(problem: Problem, build: Build) -> Kernel:
    return lower(problem, replace(build, target="c", numbers="float64"))


def _samples(problem: Problem, kernel: Kernel) -> Samples:
    """Steps of seeded runs, up to where each ends or breaks the spec."""
    from marvel_gen.dynamics.simulator import Simulator  # late: most proofs do without it

    spec, simulator = problem.spec, Simulator(problem, kernel)
    steps = min(spec.steps * (_FOREVER_HORIZONS if spec.forever else 1), _LONGEST_RUN)
    rows, running = simulator.typical_runs(min(max(_PERIODS // steps, 4), _MOST_RUNS), steps)
    samples = {Reading(name): rows[..., row] for name, row in simulator.loop.readings.items()}
    before = {}
    for memory in kernel.memory:
        after = rows[:, :-1, simulator.loop.memory[memory.name]]
        before[Variable(memory.name)] = np.insert(after, 0, memory.initial, axis=1)
    table = np.array([values[running] for values in (*samples.values(), *before.values())])
    known = np.nan_to_num(table)
    spread = np.arange(0, table.shape[1], table.shape[1] // _MOST_SAMPLES + 1)
    chosen = np.concatenate([spread, known.argmin(axis=1), known.argmax(axis=1)])
    return dict(zip([*samples, *before], table[:, chosen], strict=True))
