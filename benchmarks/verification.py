"""Repeated `marvel_gen.verify` against tuned Flow*.

    python benchmarks/verification.py [--flowstar DIR]

DIR holds a program for each problem, named after it, that runs Flow* and prints its CPU
milliseconds as its last line. Without it, recorded Flow* times are scaled to this machine by a
plain Python loop.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean

from timing import least_seconds, plain_loop

import marvel_gen

# The fastest settings of the Flow* in Wang and Zhu's VEL artifact that still prove each spec.
RECORDED_FLOWSTAR_MS = {"b1": 1320, "b2": 2.3, "b3": 120, "b4": 4.4, "b6": 4.6, "cartpole": 5100}
RECORDED_LOOP_MS = 8.2
OTHERS = "oscillator", "pendulum", "motor_current", "heater", "mountain_car", "pong"


def best_ms(action):
    return 1e3 * least_seconds(action, time.perf_counter, keep_on=1.0)


def verify_ms(name):
    problem = marvel_gen.load(name)
    if not marvel_gen.verify(problem).proved:
        sys.exit(f"{name} is not proved")
    return best_ms(lambda: marvel_gen.verify(problem))


def flowstar_ms(program):
    printed = []

    def run():
        output = subprocess.run([program], capture_output=True, text=True, check=True).stdout
        printed.append(float(output.split()[-1]))

    best_ms(run)
    return min(printed)


def compare(flowstar):
    slowness = best_ms(plain_loop) / RECORDED_LOOP_MS
    print(f"This machine runs Python {slowness:.2f} times as slowly as the recorded one.")
    print(f"{'problem':14}{'verify ms':>10}{'Flow* ms':>10}{'ratio':>8}")
    ratios = []
    for name, recorded in RECORDED_FLOWSTAR_MS.items():
        ours = verify_ms(name)
        theirs = flowstar_ms(flowstar / name) if flowstar else recorded * slowness
        ratios.append(theirs / ours)
        print(f"{name:14}{ours:10.3f}{theirs:10.1f}{ratios[-1]:8.0f}")
    print(f"{'geometric mean':34}{geometric_mean(ratios):8.0f}")
    for name in OTHERS:
        print(f"{name:14}{verify_ms(name):10.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flowstar", type=Path, metavar="DIR")
    compare(parser.parse_args().flowstar)
