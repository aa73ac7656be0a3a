"""Seeded inputs for `commands.py`, and the arguments that each public function is timed on.

python benchmarks/workloads.py                       writes the inputs to the working folder
python benchmarks/workloads.py FUNCTION INPUT ...    prints the cost of a call on each
"""

import json
import random
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from timing import own_megabytes, timed

import marvel_gen
from marvel_gen import load

WARM_UP = "first"  # an input like `small`, whose call loads what the timed ones need
PENDULUMS = {WARM_UP: 1, "small": 1, "medium": 4, "wide": 16}
LAW = "u = -4*x0 - 3*v0"
LAWS = {
    "": LAW,
    "_broken": "u = -0.2*x0 + 0.1*v0",
    "_smooth": f"if x0 >= 0:\n    {LAW}\nelse:\n    u = -5*x0 - 3*v0",
    "_open": "",
}
ORACLE = """import numpy as np
def act(seen):
    return np.tanh(-4 * seen[:, :1] - 3 * seen[:, 1:2])
"""


def chain(pendulums, steps, program=LAW):
    """Pendulums in a row, joined by springs. The first is driven, and stands upright."""
    dice, rates, initial = random.Random(0), "", ""
    for i in range(pendulums):
        springs = "".join(f" + 0.3*(x{j} - x{i})" for j in (i - 1, i + 1) if 0 <= j < pendulums)
        hanging = f"-{dice.uniform(2, 4):.2f}*sin(x{i}) - {dice.uniform(1, 2):.2f}*v{i}"
        own = hanging if i else "sin(x0) + u"
        rates += f'x{i} = "v{i}"\nv{i} = "{own}{springs}"\n'
        initial += f"x{i} = [0.09, 0.11]\nv{i} = 0\n"
    branches = "smooth" if program == LAWS["_smooth"] else "hard"
    return (
        f'[plant]\nperiod = 0.05\ninputs = ["u"]\n[plant.ode]\n{rates}'
        "[actuators]\nu = { limits = [-2, 2] }\n"
        f'[spec]\nsteps = {steps}\nsafe = "abs(x0) <= 0.2"\n[spec.initial]\n{initial}'
        f'[controller]\nbranches = "{branches}"\nprogram = """\n{program}\n"""\n'
    )


def fitted_tree(size):
    """The arguments of `import_tree`, for a fit of `LAW` with 1,001 nodes or with 7."""
    from sklearn.tree import DecisionTreeRegressor

    points = np.random.default_rng(0).uniform(-0.25, 0.25, (20_000, 2))
    model = DecisionTreeRegressor(max_leaf_nodes=501 if size == "tree" else 4, random_state=0)
    return model.fit(points, points @ [-4, -3]), ["x0", "v0"], ["u"]


def linear_plant(size):
    """Dense, with the attributes of python-control's `StateSpace`."""
    states, draw = 2 * PENDULUMS[size], np.random.default_rng(0).normal
    labels = [f"x{i}" for i in range(states)]
    matrices = draw(size=(states, states)), draw(size=(states, 1)), np.eye(states), 0
    names = {"state_labels": labels, "input_labels": ["u"], "output_labels": labels}
    plant = SimpleNamespace(**dict(zip("ABCD", matrices, strict=True)), **names, dt=0.1)
    spec = {"steps": 10, "safe": "x0 < 1", "initial": dict.fromkeys(labels, 0)}
    return plant, np.ones((1, states)), {"spec": spec}


def write_files():
    files = {"oracle.py": ORACLE, "long.toml": chain(1, 20_000)}
    files["tree.toml"] = chain(1, 100, marvel_gen.import_tree(*fitted_tree("tree")).program())
    for size, pendulums in PENDULUMS.items():
        for suffix, law in LAWS.items():
            files[f"{size}{suffix}.toml"] = chain(pendulums, 50 if size == WARM_UP else 100, law)
    for name, text in files.items():
        Path(name).write_text(text)
    for size, rows in (WARM_UP, 10), ("small", 100), ("long", 20_000):
        readings = np.random.default_rng(0).uniform(-0.01, 0.01, (rows, 2))
        np.savetxt(f"{size}.csv", readings, "%.6f", ",", header="x0,v0", comments="")


def emitted(size):
    return marvel_gen.emit(load(f"{size}.toml"), f"checked_{size}")


def arguments(function, size):
    """A dictionary at the end holds those given by name."""
    file = f"{size}.toml"
    return {
        "load": lambda: [file],
        "loads": lambda: [Path(file).read_text()],
        "new_problem": lambda: [f"new_{file}"],
        "from_state_space": lambda: linear_plant(size),
        "verify_all": lambda: [[load(f"{size}{suffix}.toml") for suffix in ("", "_smooth")]],
        "check": lambda: emitted(size) and [f"checked_{size}"],
        "footprint": lambda: [emitted(size)],
        "report": lambda: [load(file), "report.html"],
        "replay": lambda: [load(file), f"{size}.csv"],
        "repair": lambda: [load(f"{size}_broken.toml")],
        "harden": lambda: [load(f"{size}_smooth.toml")],
        "learn": lambda: [load(f"{size}_open.toml")],
        "train": lambda: [load(f"{size}_open.toml"), {"updates": 5}],
        "extract": lambda: [load(f"{size}_open.toml"), "oracle.py:act"],
        "load_oracle": lambda: ["oracle.py:act"],
        "import_tree": lambda: fitted_tree(size),
        "Robustness": lambda: [marvel_gen.import_tree(*fitted_tree(size))],
        "region_of_attraction": lambda: [load(file), 0.02],
    }.get(function, lambda: [load(file)])()


def call(function, size):
    """Wall seconds, CPU seconds, and the most megabytes that this process has held so far."""
    given = list(arguments(function, size))
    options = given.pop() if isinstance(given[-1], dict) else {}
    start = time.perf_counter()
    result, cpu = timed(getattr(marvel_gen, function), *given, **options)
    if not all(getattr(result, success, True) for success in ("proved", "passed")):
        sys.exit(f"{function} did not succeed on {size}")
    return time.perf_counter() - start, cpu, own_megabytes()


if __name__ == "__main__":
    if sys.argv[1:]:
        function, *sizes = sys.argv[1:]
        print(json.dumps([call(function, size) for size in (WARM_UP, *sizes)][1:]))
    else:
        write_files()
