"""Time and success of `repair`, in process and warm.

python benchmarks/repair.py [--seeds N]       the paper's problems, by both methods
python benchmarks/repair.py --detuned 50      randomly detuned controllers of other problems
"""

import argparse
import statistics
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from timing import timed

import marvel_gen
from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.synthesis.knobs import find_knobs
from marvel_gen.synthesis.repairing import repair
from marvel_gen.synthesis.rewriting import retuned
from marvel_gen.verification.falsifier import falsify

# The best of five runs in the logs of the paper's artifact (VEL), on a 12-core desktop.
ARTIFACT_SECONDS = {
    "b5": 1.7,
    "oscillator_forever": 22,
    "tora_forever": 128,
    "unicycle": 12,
    "quadrotor": 14,
    "acc": 132,
}


def paper_problems(method, seeds, timeout):
    print(
        f"\n{method}\nproblem               proved  median s  worst s  iterations  artifact/median"
    )
    ratios = []
    for name in [*ARTIFACT_SECONDS, "oscillator_paper"]:
        problem = marvel_gen.load(name)
        runs = [
            timed(repair, problem, method=method, seed=seed, timeout=timeout)
            for seed in range(seeds)
        ]
        results, seconds = zip(*runs, strict=True)
        searched = [sum(i.phase != "polish" for i in result.history) for result in results]
        median = statistics.median(seconds)
        row = f"{name:20} {sum(r.proved for r in results):4}/{seeds:<2} {median:9.2f}"
        row += f" {max(seconds):8.2f} {statistics.median(searched):11.0f}"
        if name in ARTIFACT_SECONDS and all(result.proved for result in results):
            ratios.append(ARTIFACT_SECONDS[name] / median)
            row += f" {ratios[-1]:16.0f}"
        print(row, flush=True)
    if ratios:
        print(f"geometric mean of these {len(ratios)}: {statistics.geometric_mean(ratios):.0f}")


def detuned(problem, random):
    """Each number is scaled by e^N(0, 1) and one in ten changes sign, until the spec is broken."""
    build = choose_build(problem)
    knobs = find_knobs(problem, lower(problem, build))
    while True:
        factors = random.lognormal(size=len(knobs))
        factors *= random.choice([1, -1], len(knobs), p=[0.9, 0.1])
        values = [
            min(max(float(f"{knob.value * factor:.3g}"), knob.low), knob.high)
            for knob, factor in zip(knobs, factors, strict=True)
        ]
        broken = marvel_gen.loads(retuned(problem, knobs, values, build.branches)[0], problem.name)
        if falsify(broken, lower(broken, build)):
            return broken


def detuned_problems(count, timeout):
    paths = sorted(Path(__file__).with_name("repair_problems").glob("*.toml"))
    random, runs = np.random.default_rng(0), []
    for path in islice(cycle(paths), count):
        runs.append(timed(repair, detuned(marvel_gen.load(path), random), timeout=timeout))
        result, seconds = runs[-1]
        print(f"{path.stem:12} {seconds:6.2f} s  {result.reason or 'proved'}", flush=True)
    median = statistics.median(seconds for _, seconds in runs)
    print(f"{sum(result.proved for result, _ in runs)} of {count} repaired, median {median:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--method", choices=["evolution", "random-search"])
    parser.add_argument("--detuned", type=int, metavar="COUNT")
    parser.add_argument("--timeout", type=float, default=60)
    options = parser.parse_args()
    repair(marvel_gen.load("oscillator_forever"))  # loads all the compiled code
    if options.detuned:
        detuned_problems(options.detuned, options.timeout)
    else:
        for method in [options.method] if options.method else ["evolution", "random-search"]:
            paper_problems(method, options.seeds, options.timeout)
