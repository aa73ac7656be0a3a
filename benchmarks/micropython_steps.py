"""What a MicroPython step costs in floats, integers and viper, and how long gate 2 takes.

python benchmarks/micropython_steps.py [--board MACHINE FIRMWARE]

Steps run on the unix port, in nanoseconds. With --board they run on an ARM firmware that has viper,
under qemu, and the figures are instructions. Each is the least of five tries, less an empty loop's.
"""

import argparse
import random
import subprocess

from timing import timed

import marvel_gen
from marvel_gen.codegen.equivalence import code_fault
from marvel_gen.gate import prove

PROBLEMS = (
    "b1",
    "pendulum",
    "cartpole",
    "mountain_car",
    "motor_current",
    "heater",
    "pong",
    "oscillator",
)
ROWS = 50
TIMER = """
import gc, time
def timed(step, rows, commands, rounds):
    gc.collect()
    start = time.ticks_us()
    for _ in range(rounds):
        for row in rows:
            if step:
                step(row, commands)
    return time.ticks_diff(time.ticks_us(), start) * 1000 / (rounds * len(rows))
def measure(source, rows, commands, rounds):
    module = {}
    exec(source, module)
    steps = [module["Controller"]().step for _ in range(5)]
    idle = min(timed(None, rows, commands, rounds) for _ in steps)
    print("took", min(timed(step, rows, commands, rounds) for step in steps) - idle)
"""


def on_unix(script):
    return subprocess.run(
        ["micropython"], input=script, capture_output=True, text=True, check=True
    ).stdout


def on_board(script, machine, firmware):
    """With -icount, the board's clock advances a nanosecond an instruction."""
    command = ["qemu-system-arm", "-M", machine, "-kernel", firmware, "-icount", "shift=0"]
    command += ["-display", "none", "-monitor", "none", "-serial", "stdio", "-semihosting"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as qemu:
        qemu.stdout.readline()
        print(f"\x01{script}\x04", end="", file=qemu.stdin, flush=True)
        answer = next(line for line in qemu.stdout if "took" in line or "Error" in line)
        qemu.kill()
    return answer


def step_cost(emission, file, board):
    """Over readings from all of the proved ranges, the same in each format."""
    kernel, draw = emission.kernel, random.Random(0).uniform
    number = int if kernel.build.numbers == "fixed" else float
    rows = [[number(draw(*given.proved)) for given in kernel.inputs] for _ in range(ROWS)]
    # Floats get short tries, their best case: they slow down as their garbage fills the heap.
    rounds = 2 if board or number is float else 400
    arguments = emission.files[file], rows, [0] * len(kernel.commands), rounds
    script = f"{TIMER}measure{arguments!r}\n"
    return float((on_board(script, *board) if board else on_unix(script)).split("took")[1])


def gate_2_seconds(problem, emission):
    fault, seconds = timed(code_fault, problem, emission.kernel, "law", emission.files)
    assert fault is None
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--board", nargs=2, metavar=("MACHINE", "FIRMWARE"))
    board = parser.parse_args().board
    print(f"{'':14}  floats integers   viper  floats/viper  gate 2: floats, fixed")
    for name in PROBLEMS:
        problem = marvel_gen.load(name)
        real, fixed = (
            prove(problem, target="micropython", numbers=numbers, name="law")
            for numbers in ("float32", "fixed")
        )
        floats, integers, viper = (
            step_cost(*subject, board)
            for subject in ((real, "law.py"), (fixed, "law.py"), (fixed, "law_viper.py"))
        )
        gates = ", ".join(
            f"{gate_2_seconds(problem, emission):.3f} s" for emission in (real, fixed)
        )
        print(f"{name:14}{floats:8.0f}{integers:9.0f}{viper:8.0f}{floats / viper:14.1f}  {gates}")


if __name__ == "__main__":
    main()
