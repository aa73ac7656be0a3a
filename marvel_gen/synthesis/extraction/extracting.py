"""`extract`: from an oracle to a small tree, and for a problem on to its proof."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
import tomlkit

from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import InputError, import_extra
from marvel_gen.outputs import Location
from marvel_gen.problem.model import Numbers, Problem, Target
from marvel_gen.program.loading import loads
from marvel_gen.program.lowering import require_choice
from marvel_gen.synthesis.extraction.imitation import Imitation, Method, roll_out
from marvel_gen.synthesis.extraction.oracles import Oracle, Policy, load_oracle
from marvel_gen.synthesis.extraction.proving import Examiner
from marvel_gen.synthesis.extraction.results import Extraction
from marvel_gen.synthesis.extraction.sizing import SizeSearch
from marvel_gen.synthesis.extraction.trees import Tree
from marvel_gen.synthesis.learning.gym_world import GymWorld
from marvel_gen.synthesis.learning.worlds import ProblemWorld, World
from marvel_gen.synthesis.repairing import DEFAULT_TIMEOUT
from marvel_gen.synthesis.rewriting import marked_unproved, program_value
from marvel_gen.synthesis.tuning import Iteration, Session

Splits = Literal["oblique", "axis"]
_FRESH_EPISODES = 100
_LAST_LOOK = 2.0  # seconds for gate 1, if it has not seen the best tree
_CLOSE = 0.05  # of the range of the oracle's commands: a continuous command this near agrees
_NO_PLANT = "A Gymnasium environment has no plant to prove against."


def extract(
    task: Problem | str,
    oracle: Policy | Location,
    *,
    method: Method = "viper",
    splits: Splits = "oblique",
    max_nodes: int = 255,
    tolerance: float = 0.01,
    seed: int = 0,
    target: Target | None = None,
    numbers: Numbers | None = None,
    timeout: float | None = None,
    progress: Callable[[Iteration], None] | None = None,
) -> Extraction:
    """The smallest tree found that keeps the oracle's reward and is proved. Writes no file.

    `task` is a problem, or the id of a Gymnasium environment, for which nothing is proved.
    A tree may lose the share `tolerance` of the reward that the oracle gains over chance.
    A timeout or an interrupt (Ctrl-C) ends the search with the best tree so far.
    """
    require_choice(method, Method)
    require_choice(splits, Splits)
    if seed < 0 or max_nodes < 1 or not tolerance >= 0:
        raise InputError("seed and tolerance must be 0 or more, and max_nodes 1 or more")
    import_extra("sklearn.tree")
    teacher = oracle_for(task, oracle)
    session = Session(np.random.default_rng(seed), math.inf, progress)
    examiner = None if isinstance(task, str) else Examiner(task, target, numbers, session)
    session.deadline = time.monotonic() + (DEFAULT_TIMEOUT if timeout is None else timeout)
    imitation = Imitation(teacher, session, method, splits == "oblique")
    search = SizeSearch(imitation, examiner, tolerance)
    ending = _run(search, max_nodes)
    (tree, loss, _), verdict = search.best
    measures = _measured(tree, teacher, int(session.random.integers(2**62)))
    result = Extraction(tree, _loose_program(tree), *measures, loss <= tolerance, _NO_PLANT)
    if not examiner or isinstance(task, str):
        return result
    session.deadline = time.monotonic() + _LAST_LOOK
    problem, verification = verdict or examiner.examine(tree)
    reason = verification.reason
    if not verification.proved:
        reason = reason if reason.startswith(ending) else f"{ending}. {reason}"
        problem = loads(marked_unproved(problem.text), problem.name)
    result = replace(result, text=problem.text, reason=reason)
    return replace(result, given=task, problem=problem, verification=verification)


def _run(search: SizeSearch, max_nodes: int) -> str:
    """Why the search ended, should its best tree not be proved."""
    try:
        search.run(max_nodes)
    except TimeoutError:
        return "Time ran out"
    except KeyboardInterrupt:
        if not search.trials:
            raise
        return "The search was interrupted"
    return "The search found no proof"


def oracle_for(task: Problem | str, oracle: Policy | Location) -> Oracle:
    """The oracle, set in the task's world."""
    policy = oracle if callable(oracle) else load_oracle(oracle)
    name = "the oracle" if callable(oracle) else str(oracle)
    if isinstance(task, str):
        world: World = GymWorld(task)
        return Oracle(policy, name, world, next(iter(world.commands.values())).values)
    listed = [actuator.values for actuator in task.actuators.values() if actuator.values]
    if listed and len(task.actuators) > 1:
        fix = "Make one actuator that lists the combinations, and take them apart in [plant.let]."
        cause = "an actuator with `values` must be the only one"
        raise InputError(cause, fix, file=task.source, key="actuators")
    return Oracle(policy, name, ProblemWorld(task), [float(v) for each in listed for v in each])


def _measured(tree: Tree, oracle: Oracle, seed: int) -> tuple[float, float, float]:
    """The tree's reward, the oracle's, and their agreement."""
    own, taught = (roll_out(oracle.world, a, _FRESH_EPISODES, seed) for a in (tree, oracle))
    states = np.random.default_rng(seed).permutation(own.readings)[:10_000]
    wanted: Floats = oracle(states)
    slack = 0 if len(oracle.values) else _CLOSE * np.ptp(wanted, axis=0)
    agrees = (np.abs(tree(states) - wanted) <= slack).all(axis=1)
    return float(own.returns.mean()), float(taught.returns.mean()), float(agrees.mean())


def _loose_program(tree: Tree) -> str:
    """The tables to paste into a problem file that describes the plant."""
    limits = {
        name: {"limits": list(ends)}
        for name, ends in tree.limits.items()
        if all(map(math.isfinite, ends))
    }
    document = {"actuators": limits, "controller": {"program": program_value(tree.program())}}
    return marked_unproved(tomlkit.dumps(document))
