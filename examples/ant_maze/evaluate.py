"""Show a saved program, and count how often it reaches each goal."""

import argparse
import re
from collections import Counter

from maze import GOALS, CrossMaze
from walkers import load_walkers

import marvel_gen

FIRST_SEED = 2**31  # training draws its seeds from below this

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("walkers", help="the primitives' weights (.npz)")
parser.add_argument("program", help="what train.py wrote (.json)")
parser.add_argument("--runs", type=int, default=100, help="for each goal")
options = parser.parse_args()


def ending(maze, controller, seed):
    observation, _ = maze.reset(seed=seed)
    while True:
        observation, _, arrived, late, info = maze.step(controller(observation))
        if arrived or late:
            return "arrived" if arrived else "on its back" if info["fallen"] else "late"


trained = marvel_gen.TrainedProgram.load(options.program, load_walkers(options.walkers))
# All eight joints have the same weights, so the first speaks for them.
print(re.sub(r" *u[1-7] = .*\n|_u0|(?<=u)0", "", trained.program))
for number, goal in enumerate(GOALS):
    maze, first = CrossMaze([goal]), FIRST_SEED + number * options.runs
    ends = Counter(ending(maze, trained.controller(), first + run) for run in range(options.runs))
    counts = ", ".join(f"{ends[end]} {end}" for end in ("arrived", "on its back", "late"))
    print(f"goal {goal}: {counts}", flush=True)
