"""A counterexample, as `verify --json` writes it, made into a scripted run."""

import json
from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from hil_sim.scripted import Script, Signal
from marvel_gen.errors import InputError, located
from marvel_gen.outputs import Location
from marvel_gen.problem.limits import MAX_STEPS
from marvel_gen.problem.model import Branches, Numbers, Problem, Target
from marvel_gen.simulation.files import read_text
from marvel_gen.verification.results import Verification


class _Signal(BaseModel):
    every: Annotated[FiniteFloat, Field(ge=2.0**-16)]
    values: Annotated[list[FiniteFloat], Field(min_length=1)]


class _Scenario(BaseModel):
    steps: Annotated[int, Field(ge=0, le=10 * MAX_STEPS)]
    initial: dict[str, FiniteFloat]
    parameters: dict[str, FiniteFloat | _Signal]
    disturbances: dict[str, _Signal]
    noise: dict[str, _Signal]
    latency: _Signal | None


class _Build(BaseModel):
    target: Target
    numbers: Numbers
    branches: Branches


class Counterexample(BaseModel):
    summary: str
    time: FiniteFloat
    build: _Build
    scenario: _Scenario

    def script(self, problem: Problem) -> Script:
        run = self.scenario
        steps = run.steps if problem.spec.forever else min(run.steps, problem.spec.steps)
        signals = _signals({**run.parameters, **run.disturbances})
        latency = _signal(run.latency or 0.0)
        return Script(max(steps, 1), run.initial, signals, _signals(run.noise), latency, self.time)


def script_of(problem: Problem, verification: Verification) -> Script | None:
    """The run of gate 1's counterexample, if it has one."""
    if verification.counterexample is None:
        return None
    return Counterexample.model_validate(verification.counterexample.to_json()).script(problem)


def _signal(given: float | _Signal) -> Signal:
    if isinstance(given, _Signal):
        return Signal(given.every, given.values)
    return Signal(MAX_STEPS, [given])


def _signals(given: Mapping[str, float | _Signal]) -> dict[str, Signal]:
    return {name: _signal(each) for name, each in given.items()}


def read_counterexample(path: Location) -> Counterexample:
    """The file holds all that `verify --json` printed, or just its `counterexample`."""
    fix = "Write one with `marvel-gen verify PROBLEM --json > FILE.json`."
    with located(file=str(path)):
        text = read_text(path)
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"is not JSON: {error}", fix) from None
        if isinstance(document, dict) and "scenario" not in document:
            document = document.get("counterexample")
        if document is None:
            raise InputError("holds no counterexample", "Only a violated spec has one.")
        try:
            return Counterexample.model_validate(document)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(first["msg"], fix, key=".".join(map(str, first["loc"]))) from None
