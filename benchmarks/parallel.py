"""Wall time on one core and on all, or on a cluster. It needs Linux and an idle machine.

python benchmarks/parallel.py [--scheduler ADDRESS] [--repeats N] [WORD]

WORD picks the cases that have it in their name. Each case must give the same result both ways.
"""

import argparse
import math
import os
import sys
import time
from functools import partial
from pathlib import Path

import marvel_gen
from marvel_gen.parallel.executors import cluster
from marvel_gen.verification.batches import verify_all

PROBLEMS = Path(__file__).parent.parent / "examples" / "problems"


def proofs(paths, executor):
    return [r.to_json() for r in verify_all(list(map(marvel_gen.load, paths)), executor=executor)]


def repair(name, branches, executor):
    problem = marvel_gen.load(name)
    return marvel_gen.repair(problem, branches=branches, executor=executor).problem.text


def campaign(name, runs, executor):
    return marvel_gen.simulate(marvel_gen.load(name), runs=runs, executor=executor).to_json()


CASES = {
    "verify servo": partial(proofs, [PROBLEMS / "servo.toml"]),
    "verify two_tanks": partial(proofs, [PROBLEMS / "two_tanks.toml"]),
    "verify all examples": partial(proofs, sorted(PROBLEMS.glob("*.toml"))),
    "repair cartpole, hard": partial(repair, "cartpole", "hard"),
    "sim b2, 200,000 runs": partial(campaign, "b2", 200_000),
}


def on_cores(case, cores, executor):
    os.sched_setaffinity(0, cores)
    start = time.perf_counter()
    result = case(executor)
    return time.perf_counter() - start, result


def compare(word, repeats, executor):
    cores = os.sched_getaffinity(0)
    marvel_gen.repair(marvel_gen.load("b5"))  # loads the compiled code
    print(f"{'':30}{'1 core':>9}{'cluster' if executor else f'{len(cores)} cores':>10}{'ratio':>7}")
    for name, case in CASES.items():
        if word not in name:
            continue
        alone = shared = math.inf
        for _ in range(repeats):
            one, expected = on_cores(case, {min(cores)}, None)
            many, result = on_cores(case, cores, executor)
            if result != expected:
                sys.exit(f"{name}: the results differ")
            alone, shared = min(alone, one), min(shared, many)
        print(f"{name:30}{alone:7.2f} s{shared:8.2f} s{alone / shared:7.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--scheduler", metavar="ADDRESS")
    parser.add_argument("--repeats", type=int, default=2, metavar="N")
    given = parser.parse_args()
    with cluster(given.scheduler) as executor:
        compare(given.word, given.repeats, executor)
