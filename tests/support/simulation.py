"""Small loops for the simulator's tests, run with the Kernel alone and no proof."""

import numpy as np

import marvel_gen
from hil_sim.campaign import Campaign
from hil_sim.plans import Plan
from hil_sim.runner import Bench
from hil_sim.traces import columns
from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.simulation.reference import BatchKernel
from marvel_gen.simulation.translation import system_of

# Proved in a few milliseconds, with memory, a hard branch, noise and a delay.
TANK = """
[plant]
period = 0.1
inputs = ["inflow"]
ode.level = "inflow - leak*level"
parameters.leak = [0.9, 1.1]
[sensors]
depth = { value = "level", noise = 0.001 }
[actuators]
inflow = { limits = [0, 3], delay = 1 }
[spec]
steps = 12
safe = "level <= 1.5"
initial.level = [0.4, 0.6]
[controller]
memory.total = 0
program = '''
total = total + 0.05*(1 - depth)
if depth > 5:
    inflow = 0
else:
    inflow = 1.25*(1 - depth) + total + 0.5
'''
"""


def loop(plant, spec='safe = "x < 1e9"', program="u = 0", more="", steps=6, start="0", period=1):
    """A problem with the state x and the input u. Each part is lines of TOML."""
    return marvel_gen.loads(
        f'[plant]\nperiod = {period}\ninputs = ["u"]\n{plant}\n'
        f"[spec]\nsteps = {steps}\ninitial.x = {start}\n{spec}\n"
        f"[controller]\nprogram = '''\n{program}\n'''\n{more}"
    )


def bench_of(problem, **build):
    kernel = lower(problem, choose_build(problem, **build))
    return Bench(system_of(problem, kernel), BatchKernel(kernel))


def traced(problem, runs=1, bench=None, script=None, **plan):
    """The outcome, and each column of the trace by its name."""
    bench, blocks = bench or bench_of(problem), []
    plan = Plan(plan.pop("steps", problem.spec.steps), runs, traced=10**9, **plan)
    outcome = Campaign(bench, plan, blocks.append).run(script)
    return outcome, dict(zip(columns(bench.system), np.vstack(blocks).T, strict=True))
