"""Learn a program that steers the ant. Ctrl-C saves the best so far."""

import argparse
import time
from functools import partial

from maze import SENSORS, Practice
from walkers import load_walkers

import marvel_gen

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("walkers", help="the primitives' weights (.npz)")
parser.add_argument("output", help="the program to write (.json)")
parser.add_argument("--updates", type=int, default=60)
parser.add_argument("--runs", type=int, default=27, help="in an update")
parser.add_argument("--steps", type=int, default=250, help="in a training run")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()


def show(iteration):
    print(f"{time.process_time():5.0f} CPU s: mean reward {iteration.loss:5.1f}", flush=True)


trained = marvel_gen.train(
    partial(Practice, options.steps),
    primitives=load_walkers(options.walkers),
    sensors=SENSORS,
    depth=3,
    hold=4,
    updates=options.updates,
    runs=options.runs,
    seed=options.seed,
    timeout=3600,
    progress=show,
)
trained.save(options.output)
print(f"Wrote {options.output}. Its mean reward without noise is {trained.reward:.1f}.")
