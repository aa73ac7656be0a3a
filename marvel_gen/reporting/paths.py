"""Which way through its branches the controller went, at each sample of some runs."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hil_sim.traces import READING, STATUS
from marvel_gen.program.kernel import Kernel
from marvel_gen.program.lowering import lower
from marvel_gen.reporting.scene import Scene
from marvel_gen.simulation.coverage import guards_of
from marvel_gen.simulation.reference import BatchKernel

_MOST_SAMPLES = 3000
_MOST_PATHS = 10


class Paths(NamedTuple):
    """Paths are numbered from 1, the most taken first. Rare ones are left out."""

    taken: dict[tuple[int, int], int]  # by run and step
    shares: list[tuple[float, str]]  # of the samples, and the guards along it
    readings: list[str]  # the columns of those that the guards name


def paths_in(scene: Scene, kernel: Kernel) -> Paths:
    if kernel.build.numbers == "fixed":  # its guards are shifts of counts, which nobody can read
        kernel = lower(scene.problem, replace(kernel.build, target="c", numbers="float64"))
    guards, replayed, lane = guards_of(kernel), BatchKernel(kernel), np.zeros(1, np.intp)
    described: dict[tuple[int, int], str] = {}
    for number, run in enumerate(scene.runs if guards else ()):
        replayed.reset(1)
        readings = np.array([run[READING + given.name] for given in kernel.inputs])
        for step in np.flatnonzero(~np.isnan(run[STATUS]))[: _MOST_SAMPLES - len(described)]:
            replayed.arms.clear()
            replayed.step(lane, readings[:, [step]])
            arms = [arm for arm, count in replayed.arms.items() if count and arm[0] in guards]
            said = (guards[key] if holds else f"not ({guards[key]})" for key, holds in arms)
            described[number, int(step)] = " and ".join(said)
    common = Counter(described.values()).most_common(_MOST_PATHS)
    numbers = {path: number for number, (path, _) in enumerate(common, 1)}
    taken = {sample: numbers[path] for sample, path in described.items() if path in numbers}
    named = set(re.findall(r"\w+", " ".join(guards.values())))
    return Paths(
        taken,
        [(count / len(described), path) for path, count in common],
        [READING + name for name in scene.problem.sensors if name in named],
    )
