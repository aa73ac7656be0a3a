"""The soundness campaign: `python benchmarks/soundness.py [FIRST [END]]` tries those seeds.

Each problem depends on its seed alone, so an interrupted campaign goes on from the last seed that
it reported. `--show` prints the problem file of seed FIRST. The exit status is 1 after any fault.
"""

import argparse
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.campaign import run_trial
from support.random_problems import random_problem

REPORT_EVERY = 250


def campaign(seeds):
    counts = Counter(faults=0)
    for seed in seeds:
        try:
            trial = run_trial(seed)
            counts.update(trial.counts)
            faults = trial.faults
        except Exception:
            faults = [traceback.format_exc()]
        for fault in faults:
            print(f"FAULT at seed {seed}: {fault}", flush=True)
        counts["faults"] += bool(faults)
        if (seed + 1) % REPORT_EVERY == 0 or seed == seeds[-1]:
            tally = ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))
            print(f"{seeds[0]} to {seed + 1}, {time.process_time():.0f} CPU s: {tally}", flush=True)
    return counts["faults"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, nargs="?", default=0)
    parser.add_argument("end", type=int, nargs="?", default=10_000)
    parser.add_argument("--show", action="store_true")
    given = parser.parse_args()
    if given.show:
        print(random_problem(given.first))
    else:
        sys.exit(bool(campaign(range(given.first, given.end))))
