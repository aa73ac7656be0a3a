"""The experiments of Wang and Zhu (2022), learned from nothing. Times are CPU seconds, warm.

python benchmarks/learning.py table1          b1 to b6
python benchmarks/learning.py mountain_car
python benchmarks/learning.py figure4 -o DIR  the loss and reward curves of four problems
python benchmarks/learning.py others          the other built-in problems with a continuous command
python benchmarks/learning.py keep-reward     plain repair against `--keep-reward`
python benchmarks/learning.py F.toml ...      any problems
"""

import argparse
import statistics
from pathlib import Path

from timing import timed

import marvel_gen
from marvel_gen.reporting.loss_plot import plot_loss
from marvel_gen.synthesis.learning.pipeline import learn
from marvel_gen.synthesis.repairing import repair

GROUPS = {
    "table1": ["b1", "b2", "b3", "b4", "b5", "b6"],
    "others": [
        *("oscillator", "acc", "unicycle", "pendulum", "cartpole", "motor_current"),
        *("tora_paper", "unicycle_paper"),
    ],
}
FIGURE_4 = "acc", "oscillator", "tora_forever", "unicycle_paper"


def table(names, seeds, **options):
    print("problem           proved  median s  worst s  shortest program")
    for name in names:
        problem = marvel_gen.load(name)
        runs = [timed(learn, problem, seed=seed, **options) for seed in range(seeds)]
        seconds = [spent for _, spent in runs]
        programs = [" ".join(result.program.split()) for result, _ in runs if result.proved]
        row = f"{problem.name:17} {len(programs):3}/{seeds:<2} {statistics.median(seconds):9.2f}"
        print(f"{row} {max(seconds):8.2f}  {min(programs, key=len, default='')}", flush=True)


def figure_4(folder):
    """Structure search comes first here, as in the paper."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in FIGURE_4:
        result, seconds = timed(learn, marvel_gen.load(name), method="reinforcement")
        plot_loss(result.history, path := folder / f"{name}.png", name)
        print(f"{name:17} {result.verification.verdict} in {seconds:.1f} s: {path}", flush=True)


def kept_rewards(seeds):
    print("problem           seed  proved  plain repair  --keep-reward  seconds")
    for name in "acc", "oscillator_paper":
        for seed in range(seeds):
            result, seconds = timed(repair, marvel_gen.load(name), seed=seed, keep_reward=True)
            plain, kept = result.rewards or (float("nan"),) * 2
            row = f"{name:17} {seed:4}  {result.proved!s:6} {plain:13.4g} {kept:14.4g}"
            print(f"{row} {seconds:8.1f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("experiments", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--method", choices=["auto", "reinforcement"], default="auto")
    parser.add_argument("--timeout", type=float)
    parser.add_argument("-o", "--output", type=Path, default=Path("figure4"))
    options = parser.parse_args()
    learn(marvel_gen.load("b2"))
    if options.experiments == ["figure4"]:
        figure_4(options.output)
    elif options.experiments == ["keep-reward"]:
        kept_rewards(options.seeds)
    else:
        names = [name for word in options.experiments for name in GROUPS.get(word, [word])]
        table(names, options.seeds, method=options.method, timeout=options.timeout)
