"""`harden`: from smooth branches to proved hard ones, by way of ever steeper sigmoids."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace

from marvel_gen.problem.model import Numbers, Problem, Target
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Comparison,
    Constant,
    Kernel,
    Node,
    Opcode,
    Operation,
    Statement,
    walk,
)
from marvel_gen.program.lowering import choose_build, controller_of
from marvel_gen.program.sigmoid import sigmoid_routine
from marvel_gen.synthesis.judging import Judge
from marvel_gen.synthesis.repairing import GENERATIONS, Repairer, tuning_kernel
from marvel_gen.synthesis.results import Repair
from marvel_gen.synthesis.tuning import Iteration, Tuner

_SLOPES = 1, 2, 4, 16, 64
_STAGE_GENERATIONS, _HARD_GENERATIONS = 60, 10


def harden(
    problem: Problem,
    *,
    seed: int = 0,
    target: Target | None = None,
    numbers: Numbers | None = None,
    timeout: float | None = None,
    progress: Callable[[Iteration], None] | None = None,
    executor: Executor | None = None,
) -> Repair:
    """The controller with hard branches, repaired as far as they need. Writes no file."""
    build = choose_build(problem, target, numbers, controller_of(problem).branches)
    wanted = replace(build, branches="hard")
    given, hard = tuning_kernel(problem, build), tuning_kernel(problem, wanted)
    repairer = Repairer(problem, hard, wanted, seed, timeout, progress, executor)
    slopes: list[int] = []  # at which the smooth controller was proved

    def search() -> None:
        """Tune at each slope in turn, and after each see whether hard branches will do."""
        values = repairer.tuner.origin
        for slope in _SLOPES if given.body != hard.body else ():
            if repairer.tuner.search("evolution", _HARD_GENERATIONS if slopes else 0):
                return
            judge = Judge(problem, _steeper(given, slope), repairer.knobs, executor)
            stage = Tuner(judge, repairer.knobs, repairer.session)
            stage.start_from(values)
            if not stage.search("evolution", _STAGE_GENERATIONS):
                break
            slopes.append(slope)
            values = stage.best
            repairer.tuner.start_from(values)
        repairer.tuner.search("evolution", GENERATIONS)

    result = repairer.run(search)
    if result.proved:
        return replace(result, operations=(operations(given), operations(hard)))
    if slopes:
        reached = f"Smooth branches were proved at up to {slopes[-1]} times the slope."
        return replace(result, reason=f"{result.reason} {reached}")
    return result


def _steeper(kernel: Kernel, slope: int) -> Kernel:
    def steeper(statement: Statement) -> Statement:
        match statement:
            case Assign(name, Operation(Opcode.SIGMOID, (margin,))):
                scaled = Operation(Opcode.MULTIPLY, (Constant(float(slope)), margin))
                return Assign(name, Operation(Opcode.SIGMOID, (scaled,)))
        return statement

    return replace(kernel, body=tuple(map(steeper, kernel.body)))


def operations(kernel: Kernel) -> int:
    """Arithmetic and comparisons on the longest path through one step."""

    def cost(node: Node) -> int:
        if isinstance(node, Operation) and node.opcode is Opcode.SIGMOID:
            return longest(sigmoid_routine(kernel.format))
        return isinstance(node, Operation | Comparison)

    def longest(statements: Sequence[Statement]) -> int:
        return sum(
            sum(map(cost, walk([s.condition]))) + max(longest(s.then), longest(s.otherwise))
            if isinstance(s, Branch)
            else sum(map(cost, walk([s])))
            for s in statements
        )

    return longest(kernel.body)
