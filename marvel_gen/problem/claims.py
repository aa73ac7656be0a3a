"""What a proof of a problem says, in the words that every output uses."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from marvel_gen.problem.model import Actuator, Problem, Range, Sensor
from marvel_gen.problem.schema import printable


@dataclass(frozen=True)
class Claims:
    proved: tuple[str, ...]
    duration: str
    assumptions: tuple[str, ...]

    def lines(self) -> list[str]:
        sections = {
            "Proved": self.proved,
            "For how long": (self.duration,),
            "Assuming": self.assumptions,
        }
        return [
            line
            for title, entries in sections.items()
            for line in (f"{title}:", *(f"  - {entry}" for entry in entries))
        ]


def claims(problem: Problem) -> Claims:
    """What holds if the problem is proved. Formulas are quoted as the file spells them."""
    spec = tomllib.loads(problem.text, parse_float=str)["spec"]
    return Claims(
        tuple(_proved(problem, spec)), _duration(problem), tuple(_assumptions(problem, spec))
    )


def _number(value: Fraction) -> str:
    return f"{float(value):.15g}"


def _range(bounds: Range) -> str:
    return f"[{_number(bounds.low)}, {_number(bounds.high)}]"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _quoted(written: object) -> str:
    return " ".join(printable(str(written)).split())


def _horizon(problem: Problem) -> str:
    steps = problem.spec.steps
    return f"{counted(steps, 'step')} ({_number(steps * problem.plant.period)} s)"


def _proved(problem: Problem, spec: Mapping[str, Any]) -> Iterator[str]:
    when = "at every instant" if problem.plant.continuous else "at every sample"
    safe = spec.get("safe", {})
    for name, clause in (safe if isinstance(safe, dict) else {"safe": safe}).items():
        yield f"{_quoted(name)}, {when}: {_quoted(clause)}"
    if problem.spec.goal:
        every = "every " if problem.spec.forever else ""
        yield f"goal, at some sample within {every}{_horizon(problem)}: {_quoted(spec['goal'])}"
    if problem.spec.final:
        yield f"final, after {_horizon(problem)}: {_quoted(spec['final'])}"


def _duration(problem: Problem) -> str:
    if problem.spec.forever:
        return "for ever"
    instead = ", and state `final` as `safe` or `goal`" if problem.spec.final else ""
    return (
        f"{'at most' if problem.spec.goal else 'the first'} {_horizon(problem)}, and no longer; "
        f"to ask for more, set `forever = true` in [spec]{instead}"
    )


def _assumptions(problem: Problem, spec: Mapping[str, Any]) -> Iterator[str]:
    plant = problem.plant
    yield f"the plant is as the file describes it, with one step every {_number(plant.period)} s"
    yield "at the start, " + ", ".join(
        f"{state} is in [{', '.join(map(_quoted, ends))}]"
        if isinstance(ends, list)
        else f"{state} is {_quoted(ends)}"
        for state, ends in spec["initial"].items()
    )
    if problem.spec.goal and not problem.spec.forever:
        yield "a run ends at its goal: nothing is proved of what follows"
    for name, parameter in plant.parameters.items():
        if parameter.hold is not None:
            yield (
                f"{name} is in {_range(parameter.range)}, and jumps no sooner than "
                f"{_number(parameter.hold)} s after the start or its last jump"
            )
        elif parameter.range.low < parameter.range.high:
            yield f"{name} is constant, in {_range(parameter.range)}"
    for name, bounds in plant.disturbances.items():
        yield f"{name} varies within {_range(bounds)}"
    if not plant.disturbances:
        yield "no disturbance"
    yield from _grouped("reading", ((n, _sensing(s)) for n, s in problem.sensors.items()))
    yield from _grouped("command", ((n, _acting(a)) for n, a in problem.actuators.items()))
    if plant.latency.high:
        yield f"a latency in {_range(plant.latency)} s from a sample to its command"
    elif plant.continuous:
        yield "no latency: a step takes no time"


def _grouped(noun: str, described: Iterable[tuple[str, str]]) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for name, description in described:
        names.setdefault(description, []).append(name)
    for description, alike in names.items():
        yield f"{noun}{'s' if len(alike) > 1 else ''} {', '.join(alike)}: {description}"


def _sensing(sensor: Sensor) -> str:
    noise = f"noise of at most {_number(sensor.noise)}" if sensor.noise else "no noise"
    refresh = f", refreshed every {sensor.every} periods" if sensor.every > 1 else ""
    return f"{noise}, {_acting(sensor)}{refresh}"


def _acting(signal: Sensor | Actuator) -> str:
    delay = f"a delay of {counted(signal.delay, 'period')}" if signal.delay else "no delay"
    return f"{delay}, a resolution of {_number(signal.resolution)}" if signal.resolution else delay
