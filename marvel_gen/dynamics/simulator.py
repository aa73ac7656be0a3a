"""The batched closed-loop simulator that searches use. It proposes, and proves nothing."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from marvel_gen.dynamics.fallbacks import BAD_READING, with_fallbacks
from marvel_gen.dynamics.loop import Kind, Loop
from marvel_gen.dynamics.point_integrator import ATTEMPTS, PACE_FIELDS, STEP, new_scratch
from marvel_gen.dynamics.scenarios import Scenarios, Space, list_signals
from marvel_gen.dynamics.stepping import Accuracy, Fleet, Log, Wiring, advance
from marvel_gen.dynamics.tape import NEAREST, Floats, assemble
from marvel_gen.problem.model import Problem
from marvel_gen.program.kernel import Kernel, Memory

SEARCHING = Accuracy()


def driven(kernel: Kernel) -> Kernel:
    """A Kernel with no law, for `Runs.step`. Limits, delays and resolutions still apply."""
    commands = {command.name: Memory(command.name, 0.0) for command in kernel.commands}
    memory = {memory.name: memory for memory in kernel.memory} | commands
    return replace(kernel, body=(), memory=tuple(memory.values()))


class Simulator:
    """Keeps a loop's tapes. `loop.kernel_slots` says where in `constants` the Kernel's stand."""

    def __init__(self, problem: Problem, kernel: Kernel) -> None:
        self.problem, self.kernel = problem, kernel
        self.loop = loop = Loop(problem, with_fallbacks(kernel), for_points=True)
        self.latency = loop.add_row("latency", Kind.SOURCE, *problem.plant.latency)
        self.signals = list_signals(loop, self.latency)
        recorders = loop.start, loop.sense, loop.control, loop.plant, loop.tick, loop.safe
        code, tapes = assemble([*recorders, loop.goal], len(loop.rows))
        start, sense, control, plant, tick, safe, goal = tapes
        self.registers = max(tape.registers for tape in tapes)
        self.table = loop.constants.table()
        self.constants = self.table[:, NEAREST].copy()
        self.wiring = Wiring(
            code,
            *(start, sense, control, plant, tick, safe, goal),
            signals=np.array([s[:2] for s in self.signals], np.int64).reshape(-1, 2),
            plant_rows=len(loop.states) + len(loop.parameters),
            step=loop.step,
            elapsed=loop.elapsed,
            pending=loop.pending,
            latency=self.latency,
            bad_reading=loop.memory[BAD_READING],
            period=float(problem.plant.period),
            continuous=problem.plant.continuous,
        )

    def space(self, steps: int, cycle: int = 16) -> Space:
        return Space(self.loop, self.signals, steps, cycle)

    def start(
        self, scenarios: Scenarios, tables: Floats | None = None, accuracy: Accuracy = SEARCHING
    ) -> "Runs":
        """A run for each table of constants and each scenario, in that order."""
        return Runs(self, scenarios, self.constants[None] if tables is None else tables, accuracy)

    def typical_runs(self, count: int, steps: int) -> tuple[Floats, NDArray[np.bool_]]:
        """The rows [run, period, row] of seeded runs, half of them from corners, and the periods
        up to the one in which each ends or breaks the spec.
        """
        spec, space, random = self.problem.spec, self.space(steps), np.random.default_rng(0)
        points = space.corners(count // 2, random), space.samples(count // 2, random)
        log = self.start(space.scenarios(np.concatenate(points))).advance(steps, keep_rows=True)
        ends = ~(log.during >= 0).all(axis=2)
        if spec.goal and not spec.forever:
            ends |= log.goal[..., 0] >= 0
        return log.rows, np.cumsum(ends, axis=1) == ends


class Runs:
    """A batch of runs that all stand at one sample, with their readings taken."""

    def __init__(
        self, simulator: Simulator, scenarios: Scenarios, tables: Floats, accuracy: Accuracy
    ) -> None:
        self.loop, self.wiring, self.accuracy = simulator.loop, simulator.wiring, accuracy
        first, every, levels = (np.concatenate([part] * len(tables)) for part in scenarios)
        self.count = count = len(first)
        registers, pace = np.zeros((count, simulator.registers)), np.zeros((count, PACE_FIELDS))
        registers[:, : first.shape[1]] = first
        pace[:, STEP] = self.wiring.period
        constants = np.repeat(tables, len(scenarios.first), axis=0)
        scratch = new_scratch(count, len(self.loop.states))
        self.fates = np.zeros(count, np.int64)
        self.fleet = Fleet(constants, registers, every, levels, pace, scratch, self.fates)
        advance(self.wiring, self.fleet, accuracy, self._log(0, 0), True)

    def advance(self, periods: int, keep_rows: bool = False) -> Log:
        """With `keep_rows`, `log.rows[run, period, row]` has states, readings and commands."""
        log = self._log(periods, len(self.loop.rows) if keep_rows else 0)
        advance(self.wiring, self.fleet, self.accuracy, log, False)
        return log

    def step(self, commands: Floats) -> Log:
        """One period with these [run, command], for a simulator of a `driven` Kernel."""
        rows = [self.loop.memory[f"kept {name}"] for name in self.loop.commands]
        self.fleet.registers[:, rows] = commands
        return self.advance(1, keep_rows=True)

    def values(self, rows: Iterable[int]) -> Floats:
        """The present values of rows such as `loop.readings.values()`, by run."""
        return self.fleet.registers[:, list(rows)]

    @property
    def attempts(self) -> Floats:
        """How many steps the integrator has tried so far, by run."""
        return self.fleet.pace[:, ATTEMPTS]

    def _log(self, periods: int, rows: int) -> Log:
        clauses, shape = self.wiring.safe.outputs, (self.count, periods)
        widths = (clauses,), (clauses,), (self.wiring.goal.outputs,), (), (), (rows,)
        return Log(*(np.full(shape + width, np.nan) for width in widths))
