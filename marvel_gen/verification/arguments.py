"""The ways in which claims about boxes add up to the spec."""

from collections.abc import Callable, Iterator
from functools import partial

from marvel_gen.verification import jumps
from marvel_gen.verification.attempts import Attempt, Claim, Solver
from marvel_gen.verification.boxes import plain_box
from marvel_gen.verification.goal_box import goal_box
from marvel_gen.verification.model import Model
from marvel_gen.verification.sets.layout import Aim
from marvel_gen.verification.tasks import Working

Argument = Callable[[Solver], Working[list[Attempt]]]  # the spec holds if they are all proved


def initial_claim(model: Model) -> Claim:
    """The spec itself."""
    spec, rows = model.problem.spec, model.system.rows
    goal = Aim.RECUR if spec.forever else Aim.ARRIVE
    aim = Aim.FINAL if spec.final else goal if spec.goal else Aim.NONE
    return Claim(
        plain_box(model, rows.defaults[rows.merged]), aim, spec.steps, forever=spec.forever
    )


def arguments(model: Model) -> Iterator[Argument]:
    """The most promising first."""
    claim = initial_claim(model)
    if jumps.suits(model):
        yield partial(jumps.by_jumps, model, claim._replace(forever=False))
    yield lambda solve: solve(claim, True)
    if claim.forever and (around_goal := goal_box(model)) is not None:
        arriving = claim._replace(aim=Aim.ARRIVE, forever=False)
        returning = arriving._replace(box=plain_box(model, around_goal), initial=False)
        yield partial(_by_goal, arriving, returning)


def _by_goal(arriving: Claim, returning: Claim, solve: Solver) -> Working[list[Attempt]]:
    """Every run reaches the goal in time, and from anywhere around the goal does so again."""
    return (yield from solve(arriving, True)) + (yield from solve(returning, True))
