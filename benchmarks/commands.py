"""Times every command and every public function, on small and large inputs.

    python benchmarks/commands.py [PATTERN]

PATTERN is a regular expression that chooses rows: `^emit`, `tree`, `\\(\\)` for the functions.
The exit status is 1 if a row fails, or if a command or a function has no row.
"""

import argparse
import json
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

from timing import PROGRAM, Cost, least_seconds, plain_loop, process_cost

import marvel_gen
from marvel_gen.cli import commands

WORKLOADS = sys.executable, Path(__file__).resolve().with_name("workloads.py")
COLD = "emit small.toml, with nothing compiled"
# Each with the inputs that take the place of its braces. `workloads.py` makes them.
COMMANDS = {
    "--help": "",
    "list": "",
    "schema": "",
    "new": "",
    "glue name {}.toml": "small tree",
    "verify {}.toml": "small wide long tree wide_broken",
    "emit {}.toml": "small wide tree",
    "emit {}": "oscillator heater",
    "emit {}.toml --numbers fixed --target micropython": "small tree",
    "check {}": "small tree",
    "arduino {}.toml": "small tree",
    "harness {}.toml": "small tree",
    "report {}.toml": "small wide long tree",
    "sim {}.toml": "small wide tree",
    "sim small.toml --runs {}": "10000",
    "sim small.toml --runs {} --csv all.csv": "1000",
    "sim {}.toml --runs 4 --faults 0": "long",
    "sim {0}.toml --replay {0}.csv": "long",
    "repair {}_broken.toml -o out.toml": "small medium",
    "harden {}_smooth.toml -o out.toml": "small medium",
    "learn {}_open.toml -o out.toml": "small medium",
    "extract {}_open.toml --oracle oracle.py:act -o out.toml": "small medium",
}
FUNCTIONS = {
    **dict.fromkeys(("load", "loads", "verify", "emit"), "small wide tree"),
    **dict.fromkeys(("new_problem", "load_oracle"), "small"),
    **dict.fromkeys(
        ("from_state_space", "verify_all", "simulate", "report", "make_env"), "small wide"
    ),
    **dict.fromkeys(("check", "emit_arduino", "write_harness", "footprint"), "small tree"),
    **dict.fromkeys(("import_tree", "tree_of", "Robustness"), "small tree"),
    **dict.fromkeys(("repair", "harden", "learn", "train", "extract"), "small medium"),
    "region_of_attraction": "small medium",
    "replay": "small long",
}


def uncovered():
    """A capital marks a class, which holds a result unless it has a row."""
    named = {module.name for module in pkgutil.iter_modules(commands.__path__)}
    named -= {line.split()[0] for line in COMMANDS}
    return sorted(named) + [n for n in marvel_gen.__all__ if n.islower() and n not in FUNCTIONS]


def command_costs(line):
    command, *words = line.split()
    if command == "check":
        process_cost([PROGRAM, "emit", f"{words[0]}.toml", "-o", words[0]])
    refused = command == "verify" and "broken" in line
    return [process_cost([PROGRAM, command, *words], status=int(refused))]


def cold_costs():
    empty = os.environ | {"MARVEL_GEN_CACHE": "compiled"}
    return [process_cost([PROGRAM, "emit", "small.toml"], env=empty)]


def function_costs(function, sizes):
    done = subprocess.run([*WORKLOADS, function, *sizes], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-500:])
    return [Cost(*figures) for figures in json.loads(done.stdout)]


def measurements(chosen):
    """The labels of some rows, and what measures them."""
    if chosen(COLD):
        yield [COLD], cold_costs
    for template, sizes in COMMANDS.items():
        for line in filter(chosen, map(template.format, sizes.split() or [""])):
            yield [line], partial(command_costs, line)
    for function, sizes in FUNCTIONS.items():
        rows = {size: row for size in sizes.split() if chosen(row := f"{function}() {size}")}
        if rows:
            yield list(rows.values()), partial(function_costs, function, rows)


def table(pattern):
    """Returns how many rows failed."""
    subprocess.run(WORKLOADS, check=True)
    process_cost([PROGRAM, "verify", "oscillator", "b5"], status=1)  # compiles all there is
    yardstick, failures = least_seconds(plain_loop, keep_on=0.5), 0
    print(f"The yardstick, 300,000 rounds of `x = x*0.5 + i`, takes {1e3 * yardstick:.1f} ms.\n")
    print(f"| {'Row':62} |  Wall s |   CPU s | Yardsticks |    MB |\n|---|--:|--:|--:|--:|")
    for labels, measure in measurements(re.compile(pattern).search):
        try:
            for label, (wall, cpu, megabytes) in zip(labels, measure(), strict=True):
                figures = f"{wall:7.3f} | {cpu:7.3f} | {cpu / yardstick:10.1f} | {megabytes:5.0f}"
                print(f"| {f'`{label}`':62} | {figures} |", flush=True)
        except RuntimeError as error:
            failures += 1
            print(f"FAILED {', '.join(labels)}: {error}", flush=True)
    return failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    chosen_rows = parser.parse_args().pattern
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        failed = table(chosen_rows)
    if missing := uncovered():
        print(f"No row for: {', '.join(missing)}")
    sys.exit(bool(failed or missing))
