"""The flash and instructions of emitted C beside emlearn's and m2cgen's, and gate 2's time.

python benchmarks/emitted_code.py

Needs arm-none-eabi-gcc with newlib, and emlearn, m2cgen and scikit-learn. Everything is built with
-Os. Flash includes the compiler's routines; instructions are the mean of a call in an emulator.
"With checks", a peer gets the range tests, mask, step count and limits that a step has.
"""

import re
import tempfile
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import emlearn
import m2cgen
import numpy as np
from elftools.elf.elffile import ELFFile
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier
from timing import timed

import marvel_gen
from hil_sim.devices.emulator import Machine
from hil_sim.devices.harnessed import ENTRY
from marvel_gen.codegen.backends import print_files
from marvel_gen.codegen.equivalence import code_fault
from marvel_gen.dynamics.scaling import build_kernel
from marvel_gen.gate import prove
from marvel_gen.program.lowering import choose_build
from marvel_gen.simulation.compilers import build, cross_compiler

M0, M4F = "cortex-m0", "cortex-m4f"
FEATURES, SPAN = 4, 2000  # readings are counts of a 12-bit converter
RANDOM = np.random.default_rng(0)
TRAINING, TRIALS = (RANDOM.integers(-SPAN, SPAN, (n, FEATURES)) for n in (20_000, 200))
DTYPES = {"float": "<f4", "double": "<f8", "int16_t": "<i2", "int32_t": "<i4"}


class Candidate(NamedTuple):
    """`call` runs `function` on the readings at `x`, and gives its command."""

    label: str
    source: str
    reading: str
    function: str
    call: str


def problem_of(program, branches="hard"):
    """Its plant holds any readings still, so that the proof covers them all."""
    names = [f"x{index}" for index in range(FEATURES)]
    still = ", ".join(f'{name} = "{name}"' for name in names)
    return marvel_gen.loads(
        f"""
        plant = {{ period = 1, inputs = ["u"], update = {{ {still} }} }}
        sensors = {{ {", ".join(f'{n} = {{ value = "{n}", scale = 1 }}' for n in names)} }}
        actuators.u = {{ limits = [-30000, 30000], scale = 1 }}
        spec.steps = 100
        spec.safe = "x0 <= {2 * SPAN}"
        spec.initial = {{ {", ".join(f"{n} = [{-SPAN}, {SPAN}]" for n in names)} }}
        controller = {{ branches = "{branches}", program = '''{program}''' }}
        """
    )


def tree_program(model, node=0, indent=""):
    tree = model.tree_
    if tree.children_left[node] < 0:
        return f"{indent}u = {tree.value[node].argmax()}\n"
    arms = tree.children_left[node], tree.children_right[node]
    below, above = (tree_program(model, arm, indent + " ") for arm in arms)
    test = f"x{tree.feature[node]} <= {tree.threshold[node]}"
    return f"{indent}if {test}:\n{below}{indent}else:\n{above}"


def classifier(nodes):
    labels = np.digitize(np.sin(TRAINING / SPAN * 2).sum(axis=1), [-0.7, 0.7])
    model = DecisionTreeClassifier(max_leaf_nodes=nodes // 2 + 1, random_state=0)
    return model.fit(TRAINING, labels)


def kernel_of(problem, numbers, optimize="speed"):
    kernel = build_kernel(problem, choose_build(problem, numbers=numbers))
    return replace(kernel.covering([(-SPAN, SPAN)] * FEATURES, 100), optimize=optimize)


def ours(problem, numbers, optimize, checked):
    """The law alone is cut out of the emitted step."""
    kernel = kernel_of(problem, numbers, optimize)
    header, source = print_files(problem, kernel, "law", proved=False).values()
    source = source.replace('#include "law.h"', header)
    real = "int32_t" if numbers == "fixed" else "float"
    label = f"marvel-gen {numbers}{', size' if optimize == 'size' else ''}"
    if checked:
        call = (
            "({ static law_state_t s; law_commands_t o; law_init(&s); law_step(&s, x, &o); o.u; })"
        )
        return Candidate(label, source, real, "law_step", call)
    law = re.search(r"The law\. \*/(.*?)\n\n", source, re.DOTALL)[1]
    source += f"{real} alone(const law_sensors_t *in) {{ {law} return u; }}"
    return Candidate(label, source, real, "alone", "alone(x)")


def peer(label, source, reading, function, expression, checked):
    """`expression` gives the command from the array `x`."""
    if not checked:
        return Candidate(label, source, reading, function, expression)
    kind, is_bad = (
        ("int32_t", "x[i] == INT16_MIN") if "int" in reading else (reading, "!isfinite(x[i])")
    )
    source += f"""
        #include <math.h>
        #include <stdint.h>
        int checked(uint8_t *state, {reading} *x, {kind} *out) {{
            uint8_t outside = 0, bad = 0;
            for (int i = 0; i < {FEATURES}; i++) {{
                if (!(x[i] >= {-SPAN} && x[i] <= {SPAN})) {{
                    outside |= 1 << i;
                    if ({is_bad}) bad |= 1 << i;
                }}
            }}
            if (bad) {{ *out = 0; state[1] = bad; return 2; }}
            __auto_type u = {expression};
            *out = u < -30000 ? -30000 : u > 30000 ? 30000 : u;
            int status = state[0] < 100 ? (state[0]++, 0) : 3;
            state[1] = outside;
            return outside ? 1 : status;
        }}"""
    call = f"({{ uint8_t s[2] = {{0}}; {kind} u; checked(s, x, &u); u; }})"
    return Candidate(label, source, reading, "checked", call)


def tree_peers(model, checked):
    best = "({ double p[3]; score(x, p); p[2] > p[1] && p[2] > p[0] ? 2 : p[1] > p[0]; })"
    yield peer("m2cgen", m2cgen.export_to_c(model), "double", "score", best, checked)
    for method, dtype in ("inline", "float"), ("inline", "int16_t"), ("loadable", "int16_t"):
        source = emlearn.convert(model, method=method, dtype=dtype).save(name="tree")
        label = f"emlearn {method} {dtype}"
        yield peer(label, source, dtype, "tree_predict", f"tree_predict(x, {FEATURES})", checked)


def measure(candidate, processor, trials=TRIALS):
    """Flash, instructions and the commands."""
    bare = "-nostdlib", "-ffreestanding"  # the peers need newlib
    compiler = [word for word in cross_compiler(processor) if word not in bare]
    compiler += ["-nostartfiles", "--specs=nosys.specs", "-fdata-sections", "-Wl,--gc-sections"]
    compiler += ["-lm", f"-I{emlearn.includedir}", "-fno-inline-functions", "-w"]
    entry = f"""
        int {ENTRY}(void *x, int size, double *reply) {{ *reply = {candidate.call}; return 8; }}"""
    # This keeps the measured function out of line, and unspecialised for its one caller.
    apart = f'\nextern __typeof({candidate.function}) called __asm__("{candidate.function}");'
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "code.c")
        source.write_text(
            candidate.source + apart + entry.replace(f"{candidate.function}(", "called(")
        )
        alone, whole = (
            build([*compiler, f"-Wl,-e,{start}"], [source], Path(folder, start)).read_bytes()
            for start in (candidate.function, ENTRY)
        )
    sections = ELFFile(BytesIO(alone)).iter_sections("SHT_PROGBITS")
    flash = sum(section["sh_size"] for section in sections if section["sh_flags"] & 2)
    machine = Machine(processor, whole, timeout=10)
    counts = machine.count_calls(candidate.function)
    replies = [machine.exchange(row.tobytes()) for row in trials.astype(DTYPES[candidate.reading])]
    return flash, np.mean(counts), np.frombuffer(b"".join(replies))


def compare(title, processor, peers, own, expected, tolerance, trials=TRIALS):
    print(f"\n{title}, {processor}: flash, instructions, and each against the best peer")
    found = {c.label: measure(c, processor, trials) for c in (*peers, *own)}
    best = np.min([found[candidate.label][:2] for candidate in peers], axis=0)
    for label, (flash, instructions, commands) in found.items():
        agreeing = np.mean(abs(commands - expected) <= tolerance)
        note = "" if agreeing == 1 else f"  (right in {agreeing:.1%} of trials)"
        ratios = f"{flash / best[0]:7.3f} {instructions / best[1]:7.3f}"
        print(f"  {label:28} {flash:6} {instructions:7.1f} {ratios}{note}")


def trees(nodes, checked):
    model = classifier(nodes)
    problem = problem_of(tree_program(model))
    builds = [(n, o) for o in ("speed", "size") for n in ("float32", "fixed")]
    own = [ours(problem, *chosen, checked) for chosen in builds]
    title = f"{nodes}-node tree, {'with checks' if checked else 'law alone'}"
    compare(title, M0, [*tree_peers(model, checked)], own, model.predict(TRIALS), 0)


def affine(checked):
    model = LinearRegression().fit(TRAINING, TRAINING @ [0.9452, -4.2749, -6.7564, -2.5166] - 11.6)
    terms = " + ".join(f"{gain:.7g}*x{index}" for index, gain in enumerate(model.coef_))
    problem = problem_of(f"u = {terms} + {model.intercept_:.7g}")
    peers = [peer("m2cgen", m2cgen.export_to_c(model), "double", "score", "score(x)", checked)]
    own = [ours(problem, numbers, "speed", checked) for numbers in ("float32", "fixed")]
    title = f"{FEATURES}-input affine law, {'with checks' if checked else 'law alone'}"
    compare(title, M0, peers, own, model.predict(TRIALS), 1.5)


def sigmoids(processor):
    problem, own = problem_of("u = 1 if x0 > 0 else 0", "smooth"), []
    for numbers, unit, whole in ("float32", 1, 1), ("fixed", 2**14 // 256, 2**15):
        label, source, real, *_ = ours(problem, numbers, "speed", checked=True)
        source += f"{real} alone({real} x) {{ return sigmoid(x); }}"
        argument = f"*({real} *)x * {unit}" + ("" if numbers == "fixed" else " / 256")
        own.append(Candidate(label, source, real, "alone", f"alone({argument}) / {whole}.0"))
    source = "#include <math.h>\nfloat logistic(float x) { return 1 / (1 + expf(-x)); }"
    peers = [Candidate("newlib expf", source, "float", "logistic", "logistic(*(float *)x / 256)")]
    compare("Sigmoid", processor, peers, own, 1 / (1 + np.exp(-TRIALS[:, 0] / 256)), 7e-5)


def gate_two_seconds(problem, kernel):
    files = print_files(problem, kernel, "law", proved=True)
    fault, seconds = timed(code_fault, problem, kernel, "law", files)
    assert fault is None
    return seconds


def gate_two():
    print("\nGate 2, CPU seconds: the slowest proved built-in, and a 1,001-node tree")
    names = "oscillator b1 b2 b3 b4 b6 cartpole pendulum mountain_car motor_current heater pong"
    problems = list(map(marvel_gen.load, names.split()))
    large = problem_of(tree_program(classifier(1001)))
    for numbers in "float32", "fixed":
        slowest = max(
            (gate_two_seconds(p, prove(p, numbers=numbers).kernel), p.name) for p in problems
        )
        speed, size = (
            gate_two_seconds(large, kernel_of(large, numbers, o)) for o in ("speed", "size")
        )
        print(f"  {numbers:8} {slowest[0]:.3f} ({slowest[1]}); {speed:.2f}, as tables {size:.2f}")


if __name__ == "__main__":
    for with_checks in False, True:
        trees(31, with_checks)
        trees(255, with_checks)
        affine(with_checks)
    sigmoids(M4F)
    sigmoids(M0)
    gate_two()
