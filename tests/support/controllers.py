"""Controllers for testing printers and readers, with no plant worth proving."""

import math
import random
from dataclasses import replace
from fractions import Fraction
from itertools import cycle, islice

import numpy as np

from marvel_gen import loads
from marvel_gen.codegen.backends import print_files
from marvel_gen.codegen.equivalence import code_fault
from marvel_gen.program.counts import FIXED
from marvel_gen.program.fixed.conversion import in_fixed_point
from marvel_gen.program.interpreter import Interpreter
from marvel_gen.program.kernel import Constant, Opcode, Operation, Reading, Variable, walk
from marvel_gen.program.lowering import choose_build, lower


def controller(program, sensors=None, actuators=None, tables="", branches="hard"):
    """Sensors and actuators map a name to the inside of its TOML table."""
    sensors, actuators = sensors or {"x": "", "y": ""}, actuators or {"u": ""}
    lines = [
        "[plant]\nperiod = 0.01",
        f"inputs = {list(actuators)}",
        '[plant.update]\nplant_state = "0"',
        "[sensors]",
        *(f'"{n}" = {{ value = "plant_state"{t and ", " + t} }}' for n, t in sensors.items()),
        "[actuators]",
        *(f'"{name}" = {{ {table} }}' for name, table in actuators.items()),
        '[spec]\nsteps = 5\nsafe = "plant_state < 1"\ninitial = { plant_state = 0 }',
        f"[controller]\nbranches = '{branches}'\nprogram = '''\n{program}\n'''",
        tables,
    ]
    return loads("\n".join(lines))


def as_if_proved(problem, ranges=((-1.5, 2.25),), steps=5, **build):
    """The Kernel, with these ranges dealt out to its readings in turn."""
    build, dealt = choose_build(problem, **build), list(islice(cycle(ranges), len(problem.sensors)))
    if build.numbers != "fixed":
        return lower(problem, build).covering(dealt, steps)
    doubles = lower(problem, replace(build, target="c", numbers="float64"))
    kernel = in_fixed_point(problem, doubles, build, _samples(doubles, dealt))
    counts = [
        map(i.scaling.count, map(Fraction, r)) for i, r in zip(kernel.inputs, dealt, strict=True)
    ]
    return kernel.covering(counts, steps)


def _samples(kernel, ranges):
    """Short runs on random readings."""
    readings = np.random.default_rng(0).uniform(*np.transpose(ranges), (120, len(ranges)))
    memories = []
    for index, row in enumerate(readings.tolist()):
        if index % 12 == 0:
            interpreter = Interpreter(kernel)
        memories.append(interpreter.memory)
        interpreter.step(row)
    return {
        **{Reading(given.name): readings[:, i] for i, given in enumerate(kernel.inputs)},
        **{Variable(name): np.array([m[name] for m in memories]) for name in memories[0]},
    }


def every_feature():
    return controller(
        """
error = x - y
integral = clip(integral + ki*error, -3, 3)
if x <= 0.5 and not y < -0.25:
    u = 2*error + integral
    v = 1
elif abs(error) > z or x >= 0:
    u = -integral/z
    v = -1
else:
    u = 0.1
    v = 0
""",
        sensors={"x": "", "y": "valid = [-10, 10]", "z": 'valid = [0, 2], unit = "m/s"'},
        actuators={"u": 'limits = [-4, 4], fallback = "hold"', "v": "fallback = -1"},
        tables="[controller.memory]\nintegral = 0.25\n[controller.gains]\nki = 0.2",
    )


def tree(branches, seed=0):
    """A balanced decision tree over x and y. Some readings reach each leaf."""
    rng = random.Random(seed)

    def node(count, indent, box):
        if count == 0:
            return f"{indent}u = {rng.uniform(-4, 4):.3f}\n"
        left, inner = (count - 1) // 2, indent + " "
        low, high = box[name := rng.choice("xy")]
        limit = round(low + (high - low) * rng.uniform(0.3, 0.7), 4)
        below = node(left, inner, box | {name: (low, limit)})
        above = node(count - 1 - left, inner, box | {name: (limit, high)})
        return f"{indent}if {name} <= {limit}:\n{below}{indent}else:\n{above}"

    program = node(branches, "", dict.fromkeys("xy", (-2, 2)))
    return controller(program, actuators={"u": "limits = [-5, 5]"})


def random_controller(seed, huge="1e30"):
    """Any statement of the language, dead and idle ones too."""
    rng = random.Random(seed)
    smooth = seed % 4 == 3

    def value(depth):
        if depth == 0 or rng.random() < 0.25:
            return rng.choice(["x", "y", "z", "m", "a", "u", "0", "-0.3", "2", huge, "gain"])
        a, b = value(depth - 1), value(depth - 1)
        forms = [f"({a} {sign} {b})" for sign in "+-*"] + [f"({a} / (z + {b}))", f"-{a}"]
        return rng.choice([*forms, f"abs({a})", f"min({a}, {b})", f"max({a}, {b})"])

    def test(depth):
        relation = rng.choice(["<", "<=", ">", ">=", *["==", "!="] * (not smooth)])
        if smooth or depth == 0 or rng.random() < 0.5:
            sides = rng.choice(["x", "y", value(1)]), rng.choice(["0", "-0.3", "2", value(1)])
            return f" {relation} ".join(rng.sample(sides, 2))
        a, b = test(depth - 1), test(depth - 1)
        return rng.choice([f"({a} and {b})", f"({a} or {b})", f"(not {a})"])

    def block(depth, indent):
        lines = []
        for _ in range(rng.randint(1, 3)):
            if depth == 0 or rng.random() < 0.5:
                lines.append(f"{indent}{rng.choice(['u', 'v', 'm', 'a', 'dead'])} = {value(2)}")
                continue
            for keyword in ["if", "elif", "else"][: rng.randint(1, 3)]:
                lines.append(f"{indent}{keyword}{'' if keyword == 'else' else ' ' + test(2)}:")
                lines += block(depth - 1, indent + " ")
        return lines

    limits = ["", "limits = [-1, 1]", "limits = [0, 3]", "limits = [-2, 0]", "limits = [-9, -1]"]
    valid = ["", "", "valid = [-3, 3]", "valid = [0, 1e31]", "valid = [-1, 0]"]
    return controller(
        "\n".join(["a = x", "u = y", "v = 1", *block(2, "")]),
        sensors={name: rng.choice(valid) for name in "xyz"},
        actuators={"u": rng.choice(limits), "v": 'limits = [-1, 2], fallback = "hold"'},
        tables=f"[controller.memory]\nm = '{rng.choice(['1', 'x'])}'\n"
        "[controller.gains]\ngain = -0.7",
        branches="smooth" if smooth else "hard",
    )


def printed(problem, kernel, name="law"):
    return print_files(problem, kernel, name, proved=True)


def gate_2_fault(problem, kernel):
    return code_fault(problem, kernel, "law", printed(problem, kernel))


def proved_files(problem, kernel, name="law"):
    """The emitted text, which gate 2 must accept."""
    files = printed(problem, kernel, name)
    assert code_fault(problem, kernel, name, files) is None
    return files


def awkward_readings(kernel, count, seed=0):
    """Rows of readings: every guard and bound, one ulp either side, and the special values."""
    bounds = [b for given in kernel.inputs for b in (*(given.valid or ()), *(given.proved or ()))]
    bounds += [b for command in kernel.commands for b in command.limits or ()]
    guards = [node.value for node in walk(kernel.body) if isinstance(node, Constant)]
    if kernel.format is FIXED:
        return _awkward_counts(kernel, np.array([0, *bounds, *guards]), count, seed)
    real = np.dtype(f"f{kernel.format.width // 8}").type
    edges = np.array([0.0, -0.0, *bounds, *guards], real)
    limits = np.finfo(real)
    pool = [*edges, *np.nextafter(edges, limits.max), *np.nextafter(edges, limits.min)]
    pool += [sign * x for x in (limits.max, limits.tiny, math.inf, math.nan) for sign in (1, -1)]
    pool += [math.copysign(math.nan, -1)]
    rng = np.random.default_rng(seed)
    rows = rng.uniform(-1, 1, (count, len(kernel.inputs))) * rng.choice([0.1, 1, 3], (count, 1))
    rows = np.where(rng.random(rows.shape) < 0.5, abs(rows), rows)
    return np.where(rng.random(rows.shape) < 0.35, rng.choice(pool, rows.shape), rows).astype(real)


def _awkward_counts(kernel, edges, count, seed):
    pool = [*edges, *edges + 1, *edges - 1, -(2**31), 2**31 - 1]
    rng, shape = np.random.default_rng(seed), (count, len(kernel.inputs))
    lows, highs = np.transpose([given.proved or given.valid for given in kernel.inputs])
    rows = np.clip(rng.uniform(lows, highs, shape) * rng.choice([1, 1, 30], shape), -2e9, 2e9)
    return np.where(rng.random(shape) < 0.35, rng.choice(pool, shape), rows).astype(np.int32)


def apply(operator, *operands):
    """An operation of a fixed-point Kernel. An int stands for a constant."""
    values = (Constant(part) if isinstance(part, int) else part for part in operands)
    return Operation(Opcode(operator), tuple(values))
