"""Time and memory of gate 1 at a problem's horizon and at ten times that.

`python benchmarks/horizon.py [PROBLEM ...]`. Each spec is made a bounded one with `safe` alone,
since a proof for ever or of a goal may stop early. Memory is the peak that Python and numpy hold;
the compiled code allocates none.
"""

import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

from timing import timed

import marvel_gen

EXAMPLES = Path(__file__).parents[1] / "examples" / "problems"
DEFAULTS = [EXAMPLES / f"{name}.toml" for name in ("drone_hover", "spindle", "boat_track", "kiln")]


def measure(problem, steps):
    """The verdict, CPU seconds and peak megabytes, with the tapes already built."""
    spec = replace(problem.spec, steps=steps, forever=False, goal=None, final=None)
    bounded = replace(problem, spec=spec)
    verdict = marvel_gen.verify(bounded).verdict
    _, seconds = timed(marvel_gen.verify, bounded)
    tracemalloc.start()
    marvel_gen.verify(bounded)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return verdict, seconds, peak / 1e6


def main(sources):
    print(f"{'problem':16}{'steps':>8}{'verdict':>9}{'CPU s':>8}{'ratio':>7}{'MB':>8}{'ratio':>7}")
    for problem in map(marvel_gen.load, sources):
        horizons = problem.spec.steps, 10 * problem.spec.steps
        short, _ = rows = [measure(problem, steps) for steps in horizons]
        for steps, (verdict, seconds, megabytes) in zip(horizons, rows, strict=True):
            print(
                f"{problem.name:16}{steps:8}{verdict:>9}{seconds:8.3f}{seconds / short[1]:7.1f}"
                f"{megabytes:8.2f}{megabytes / short[2]:7.1f}"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or DEFAULTS)
