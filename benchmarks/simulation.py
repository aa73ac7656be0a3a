"""How fast `sim` is: against a solve_ivp loop, on emulated processors, and as a whole process.

python benchmarks/simulation.py

Times are CPU seconds, child processes included, and the least of three tries.
"""

from contextlib import ExitStack

import numpy as np
from scipy.integrate import solve_ivp
from timing import PROGRAM, least_seconds, process_cost

import marvel_gen
from hil_sim.campaign import Campaign
from hil_sim.plans import Plan
from hil_sim.traces import columns
from marvel_gen.simulation.options import Rig
from marvel_gen.simulation.session import Session

RUNS = 1000
PEER_RUNS = 20
OSCILLATOR = marvel_gen.load("oscillator")
STEPS = OSCILLATOR.spec.steps
PERIOD = float(OSCILLATOR.plant.period)


def van_der_pol(_, x, u):
    return x[1], (1 - x[0] ** 2) * x[1] - x[0] + u


def peer_ends(runs, tolerance, **more):
    """Each run's last state by one solve_ivp call a period. The commands cost it nothing."""
    ends = []
    for x, commands, _ in runs:
        for u in commands:
            options = {"args": (u,), "rtol": tolerance, "atol": tolerance, **more}
            x = solve_ivp(van_der_pol, (0, PERIOD), x, "DOP853", **options).y[:, -1]
        ends.append(x)
    return np.array(ends)


def traced_runs():
    """The first state, the commands and the last state of some runs."""
    bench, blocks = Session(OSCILLATOR, Rig("kernel")).bench, []
    Campaign(bench, Plan(STEPS, PEER_RUNS, traced=PEER_RUNS), blocks.append).run()
    rows, names = np.vstack(blocks), columns(bench.system)
    states, command = [names.index("x1"), names.index("x2")], names.index("out.u")
    runs = (rows[rows[:, 0] == run] for run in range(PEER_RUNS))
    return [(run[0, states], run[:-1, command], run[-1, states]) for run in runs]


def against_solve_ivp():
    runs = traced_runs()
    truth = peer_ends(runs, 3e-14, max_step=PERIOD / 4)
    error = np.abs(np.array([end for *_, end in runs]) - truth).max()
    tolerance = 1e-3
    while (peer_error := np.abs(peer_ends(runs, tolerance) - truth).max()) > max(error, 1e-12):
        tolerance /= 10
    peer = least_seconds(lambda: peer_ends(runs, tolerance)) * RUNS / PEER_RUNS
    ours = least_seconds(lambda: marvel_gen.simulate(OSCILLATOR, runs=RUNS, steps=STEPS))
    campaign, _ = closed_loop(OSCILLATOR, "host", RUNS)
    print(f"solve_ivp, DOP853 at {tolerance:.0e}: {peer:.1f} s, error {peer_error:.0e}")
    print(f"the closed loop alone: {campaign:.3f} s, error {error:.0e}; {peer / campaign:.0f} x")
    print(f"simulate, with both gates and the compiler: {ours:.2f} s; {peer / ours:.0f} x")


def closed_loop(problem, device, runs):
    """Seconds and steps, less the time that it takes to build and start the device."""
    session, outcomes = Session(problem, Rig(device)), []

    def run(count):
        with ExitStack() as stack:
            session.connect(stack)
            outcomes.append(Campaign(session.bench, Plan(problem.spec.steps, count)).run())

    idle = least_seconds(lambda: run(0))
    seconds = least_seconds(lambda: run(runs)) - idle
    assert outcomes[-1].passed
    return seconds, outcomes[-1].covered.steps


def main():
    command = PROGRAM, "sim", "oscillator", "--runs"
    seconds = least_seconds(lambda: process_cost([*command, str(RUNS)]))
    print(f"{RUNS} oscillator runs, whole process: {seconds:.2f} s")
    for runs in RUNS, 10 * RUNS:
        megabytes = process_cost([*command, str(runs)]).megabytes
        print(f"peak memory for {runs} runs: {megabytes:.0f} MB")
    against_solve_ivp()
    for name in "oscillator", "motor_current":
        for device in "cortex-m0", "cortex-m4f", "rv32":
            seconds, steps = closed_loop(marvel_gen.load(name), device, RUNS)
            print(f"{name} on {device}: {steps / seconds:,.0f} closed-loop steps a second")


if __name__ == "__main__":
    main()
