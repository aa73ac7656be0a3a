"""Problems from python-control's linear systems."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import tomlkit
from numpy.typing import ArrayLike, NDArray

from marvel_gen.errors import InputError
from marvel_gen.problem.model import Problem
from marvel_gen.program.loading import loads
from marvel_gen.program.names import NamePool


class StateSpace(Protocol):
    """What is used of `control.StateSpace`. Convert other systems with `control.ss`."""

    A: NDArray[Any]
    B: NDArray[Any]
    C: NDArray[Any]
    D: NDArray[Any]
    dt: float | bool | None
    state_labels: list[str]
    input_labels: list[str]
    output_labels: list[str]


def from_state_space(
    plant: StateSpace,
    controller: StateSpace | ArrayLike | None = None,
    *,
    spec: Mapping[str, object],
    period: float | None = None,
    name: str = "controller",
) -> Problem:
    """The loop that `control.feedback(plant, controller)` closes, so with negative feedback.

    `controller` is a discrete system or a gain matrix, over the plant's outputs. `spec` is the
    file's [spec] table; a label such as `x[0]` becomes the name `x0`. Save `.text` to edit it.
    """
    if not hasattr(plant, "A"):
        raise InputError("the plant is not in state-space form", "Convert it with control.ss().")
    if np.any(plant.D):
        raise InputError("the plant's D is not 0", "A reading cannot depend on its own command.")
    states, inputs, outputs = map(
        _names, (plant.state_labels, plant.input_labels, plant.output_labels)
    )
    rates = _products(np.hstack([plant.A, plant.B]), states + inputs)
    document: dict[str, object] = {
        "plant": {
            "period": _period(period, plant, controller),
            "inputs": inputs,
            "update" if plant.dt else "ode": dict(zip(states, rates, strict=True)),
        },
        "sensors": dict(zip(outputs, _products(plant.C, states), strict=True)),
        "spec": spec,
    }
    if controller is not None:
        document["controller"] = _controller(
            controller, outputs, inputs, NamePool(states + inputs + outputs)
        )
    return loads(tomlkit.dumps(document), name)


def _names(labels: Sequence[str]) -> list[str]:
    return [re.sub(r"\W", "", label) for label in labels]


def _products(matrix: ArrayLike, names: Sequence[str]) -> Iterator[str]:
    for row in np.asarray(matrix, dtype=float).tolist():
        terms = (f"{entry!r}*{name}" for entry, name in zip(row, names, strict=True) if entry)
        yield " + ".join(terms).replace("+ -", "- ") or "0"


def _period(period: float | None, *systems: object) -> float:
    """A `dt` of True or None leaves the period open, and 0 means continuous time."""
    given = {period, *(dt for s in systems if (dt := getattr(s, "dt", None)) is not True)}
    if len(periods := [float(each) for each in given if each]) != 1:
        raise InputError(
            "needs exactly one sampling period", "Give `period`, or systems with one `dt`."
        )
    return periods[0]


def _controller(
    law: Any, readings: list[str], commands: list[str], pool: NamePool
) -> dict[str, object]:
    if hasattr(law, "dt") and not hasattr(law, "A"):
        raise InputError(
            "the controller is not in state-space form", "Convert it with control.ss()."
        )
    gain = np.atleast_2d(getattr(law, "D", law))
    if gain.shape != (len(commands), len(readings)):
        shape = f"{len(readings)} input(s) and {len(commands)} output(s)"
        raise InputError(f"the controller must have {shape}", "It reads the plant's outputs.")
    memory = [pool.fresh(f"z{index}") for index in range(len(getattr(law, "A", ())))]
    if memory and not law.dt:
        raise InputError("the controller is not discrete", "Sample it with control.c2d().")
    following = [pool.fresh(f"next_{name}") for name in memory]
    matrix = np.block([[-law.C, -gain], [law.A, law.B]]) if memory else -gain
    values = _products(matrix, memory + readings)
    lines = [*zip(commands + following, values, strict=True), *zip(memory, following, strict=True)]
    program = "".join(f"\n{name} = {value}" for name, value in lines) + "\n"
    return {"program": tomlkit.string(program, multiline=True), "memory": dict.fromkeys(memory, 0)}
