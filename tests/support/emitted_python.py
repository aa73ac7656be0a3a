"""Running emitted MicroPython and holding it to the Kernel."""

import numpy as np

from marvel_gen.codegen.interface import Role
from marvel_gen.codegen.micropython.names import attributes
from marvel_gen.program.interpreter import Interpreter
from marvel_gen.program.kernel import Constant, walk
from marvel_gen.simulation.arithmetic import arithmetic_giving
from marvel_gen.simulation.reference import BatchKernel
from support.controllers import awkward_readings, controller, proved_files

RUN_LENGTH = 12  # steps of one Controller
_DRIVER = """
import law, ustruct
def show(*values):
    print("".join("%02x" % byte for value in values for byte in ustruct.pack("<d", value)))
show(1 / 3)
rows, commands = open("rows", "rb"), [None] * {commands}
for row in range({rows}):
    if row % {run_length} == 0:
        c = law.Controller()
    status = c.step(ustruct.unpack("<{sensors}d", rows.read(8 * {sensors})), commands)
    show(status, *(commands + [{memory}]))
"""
_COUNTS_DRIVER = """
import {module} as law, micropython, ustruct
rows, commands = open("rows", "rb"), [None] * {commands}
def step(c, sensors):
    micropython.heap_lock()
    status = c.step(sensors, commands)
    micropython.heap_unlock()
    return status
for row in range({rows}):
    if row % {run_length} == 0:
        c = law.Controller()
    status = step(c, ustruct.unpack("<{sensors}i", rows.read(4 * {sensors})))
    print(status, c.sensor_mask, *(commands + [{memory}]))
"""


def staircase(leaves):
    """A balanced tree on x in [-1.5, 2.25], in which every leaf is reached."""

    def node(low, high, indent):
        if high - low == 1:
            return f"{indent}u = {1 + low / 1000}\n"
        middle, inner = (low + high) // 2, indent + " "
        test = f"{indent}if x <= {1 + middle / 1000}:\n"
        return f"{test}{node(low, middle, inner)}{indent}else:\n{node(middle, high, inner)}"

    return controller(node(0, leaves, ""))


def _edge_readings(kernel, count):
    """Awkward doubles, some of them moved by an ulp of a narrower port or made subnormal."""
    rows, rng = awkward_readings(kernel, count), np.random.default_rng(0)
    guards = [node.value for node in walk(kernel.body) if isinstance(node, Constant)]
    guards += [end for i in kernel.inputs for end in (*(i.valid or ()), *(i.proved or ()))]
    mantissas, exponents = np.frexp(guards)
    steps = [sign * 2.0**-bits for sign in (1, -1) for bits in (22, 24)]
    pool = [x for step in steps for x in np.ldexp(mantissas + step, exponents)]
    pool += [1e-40, -1e-40, 3.4e38, -3.4e38] * (len(pool) // 16 + 1)
    return np.where(rng.random(rows.shape) < 0.15, rng.choice(pool, rows.shape), rows)


def _drive(port, problem, kernel, readings, driver, text, module="law"):
    memory = [name for slot, name in attributes(kernel).items() if slot.role is Role.MEMORY]
    script = driver.format(
        module=module,
        rows=len(readings),
        run_length=RUN_LENGTH,
        sensors=len(kernel.inputs),
        commands=len(kernel.commands),
        memory=", ".join(f"c.{name}" for name in memory),
    )
    files = {
        f"{module}.py": text or proved_files(problem, kernel)[f"{module}.py"],
        "driver.py": script,
    }
    return port(files | {"rows": readings.tobytes()}, "driver").splitlines()


def assert_counts_equal_kernel(port, problem, kernel, module="law", rows=240, text=None):
    """Statuses, masks, commands and memory, with the heap locked. Gives each status."""
    readings, seen = awkward_readings(kernel, rows), set()
    found = _drive(port, problem, kernel, readings, _COUNTS_DRIVER, text, module)
    for index, (row, answer) in enumerate(zip(readings.tolist(), found, strict=True)):
        if index % RUN_LENGTH == 0:
            interpreter = Interpreter(kernel)
        status, commands = interpreter.step(row)
        expected = [status, interpreter.mask, *commands, *interpreter.memory.values()]
        assert list(map(int, answer.split())) == expected, (index, row)
        seen.add(status)
    return seen


def assert_equals_kernel(port, problem, kernel, rows=240, text=None):
    """Statuses, commands and memory, bit for bit in the port's arithmetic. Gives each status."""
    readings = _edge_readings(kernel, rows)
    third, *found = map(bytes.fromhex, _drive(port, problem, kernel, readings, _DRIVER, text))
    reference, seen = BatchKernel(kernel), set()
    reference.rounded = arithmetic_giving(third)
    for index, (row, answer) in enumerate(zip(readings, found, strict=True)):
        if index % RUN_LENGTH == 0:
            reference.reset(1)
        status, commands = reference.step(np.array([0]), row[:, None])
        expected = np.vstack([status, commands, *reference.memory.values()])
        assert answer == expected.tobytes(), (index, row, np.frombuffer(answer), expected)
        seen.add(status[0])
    return seen
