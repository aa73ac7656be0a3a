"""From a well-shaped file to a Problem: every name resolves and the parts agree."""

import keyword
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from fractions import Fraction
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeVar

from marvel_gen.errors import InputError, located, suggestion
from marvel_gen.problem import model, schema
from marvel_gen.problem.constants import constant_value
from marvel_gen.problem.expressions import Expression, Name, names_in, since

Written = TypeVar("Written")
Built = TypeVar("Built")
PREDEFINED = {"t": "the time", "step": "the sample index", "pi": "3.14159..."}


def build_problem(
    file: schema.ProblemFile, name: str, path: Path | None, text: str
) -> model.Problem:
    scope = dict(PREDEFINED)
    inputs = [_declare(scope, written, "plant.inputs") for written in file.plant.inputs]
    plant = _plant(file.plant, scope)
    measured = file.sensors or {state: schema.SensorTable() for state in plant.dynamics}
    program_scope: dict[str, str] = {}
    sensors = _table("sensors", measured, lambda n, s: _sensor(n, s, scope), program_scope)
    controller = _controller(file.controller, plant.period, program_scope)
    emit, training = file.emit or schema.EmitTable(), file.training or schema.TrainingTable()
    if training.reward:
        with located(key="training.reward"):
            _resolved(training.reward, scope)
    if training.discount and training.discount > 1:
        raise InputError("must be at most 1", key="training.discount")
    return model.Problem(
        name=name,
        path=path,
        text=text,
        plant=plant,
        sensors=sensors,
        actuators=_actuators(file.actuators, inputs),
        spec=_spec(file.spec, plant, scope, controller.memory if controller else (), inputs),
        controller=controller,
        emit=model.EmitDefaults(emit.target, emit.numbers, emit.name),
        training=model.Training(training.reward, training.discount),
    )


def _as_parsed(name: str) -> str:
    """Python reads identifiers in this normal form, so keys must be in it too."""
    return unicodedata.normalize("NFKC", name)


def _declare(scope: dict[str, str], written: str, key: str) -> str:
    name = _as_parsed(written)
    if not name.isidentifier() or keyword.iskeyword(name):
        fix = "Use letters, digits and `_`, and no Python keyword."
        raise InputError(f"{written!r} cannot be a name", fix, key=key)
    if name in scope:
        raise InputError(f"`{name}` is already {scope[name]}", "Rename one of them.", key=key)
    scope[name] = f"defined in {key}"
    return name


def _table(
    key: str,
    entries: Mapping[str, Written],
    build: Callable[[str, Written], Built],
    scope: dict[str, str],
) -> Mapping[str, Built]:
    """Build each entry, then declare its name: an entry sees those before it, but not itself."""
    built = {}
    for written, entry in entries.items():
        with located(key=f"{key}.{written}"):
            value = build(_as_parsed(written), entry)
        built[_declare(scope, written, key)] = value
    return MappingProxyType(built)


def _resolved(expression: Expression, scope: Collection[str]) -> Expression:
    for name in sorted(names_in(expression)):
        if name.startswith("since(") and name not in scope:
            fix = "It needs a parameter written as { range = [low, high], hold = seconds }."
            raise InputError(f"`{name}` is not known here", fix)
        if name not in scope:
            raise InputError(f"unknown name `{name}`", suggestion(name, scope))
    return expression


def _plant(table: schema.PlantTable, scope: dict[str, str]) -> model.Plant:
    if bool(table.ode) == bool(table.update):
        raise InputError("needs states in exactly one of [plant.ode], [plant.update]", key="plant")
    if table.latency.low < 0 or table.latency.high >= table.period:
        fix = "Give whole periods as an actuator's `delay`."
        raise InputError("must be from 0 to below one period", fix, key="plant.latency")
    if table.update and table.latency.high:
        fix = "Use an actuator's `delay`, or [plant.ode]."
        raise InputError("a discrete plant has no time within a period", fix, key="plant.latency")
    key, dynamics = ("plant.ode", table.ode) if table.ode else ("plant.update", table.update)
    for state in dynamics:
        _declare(scope, state, key)
    parameters = _table(
        "plant.parameters", table.parameters, lambda _, p: model.Parameter(p.range, p.hold), scope
    )
    disturbances = _table("plant.disturbances", table.disturbances, lambda _, d: d, scope)
    lets = _table("plant.let", table.let, lambda _, e: _resolved(e, scope), scope)
    return model.Plant(
        period=table.period,
        continuous=bool(table.ode),
        dynamics=_table(key, dynamics, lambda _, e: _resolved(e, scope), {}),
        lets=lets,
        parameters=parameters,
        disturbances=disturbances,
        latency=table.latency,
    )


def _sensor(name: str, table: schema.SensorTable, scope: Collection[str]) -> model.Sensor:
    resolved: dict[str, Any] = {"value": _resolved(table.value or Name(name), scope)}
    return model.Sensor(**dict(table) | resolved)


def _actuators(
    tables: Mapping[str, schema.ActuatorTable], inputs: list[str]
) -> Mapping[str, model.Actuator]:
    _require_known(tables, inputs, "actuators", "an input")
    given = {_as_parsed(name): table for name, table in tables.items()}
    every = {name: given.get(name) or schema.ActuatorTable() for name in inputs}
    return _table("actuators", every, lambda _, table: _actuator(table), {})


def _actuator(table: schema.ActuatorTable) -> model.Actuator:
    limits, values = table.limits, tuple(table.values) if table.values else None
    fallback = Fraction(0) if table.fallback == "hold" else table.fallback
    if table.fallback == "hold" and table.initial is not None:
        fallback = table.initial
    fallback = limits.clip(fallback) if limits else fallback
    if values and limits and any(limits.clip(value) != value for value in values):
        raise InputError("one of `values` is outside `limits`", "Remove it, or widen the limits.")
    if values and fallback not in values:
        fix = 'Set `fallback` (with "hold": `initial`) to one of them.'
        raise InputError(f"the fallback {float(fallback):g} is not one of `values`", fix)
    resolved: dict[str, Any] = {
        "values": values,
        "fallback": fallback,
        "holds": table.fallback == "hold",
        "initial": fallback if table.initial is None else table.initial,
    }
    return model.Actuator(**dict(table) | resolved)


def _require_known(names: Iterable[str], known: Collection[str], key: str, kind: str) -> None:
    for name in names:
        if _as_parsed(name) not in known:
            raise InputError(f"`{name}` is not {kind}", suggestion(name, known), key=key)


def _controller(
    table: schema.ControllerTable | None, period: Fraction, scope: dict[str, str]
) -> model.Controller | None:
    if table is None:
        return None
    known = {"period": period}

    def constant(name: str, expression: Expression) -> Fraction:
        known[name] = constant_value(_resolved(expression, {"pi", *known}), known)
        return known[name]

    def gain(_: str, written: schema.GainTable) -> model.Gain:
        if written.range and written.range.clip(written.value) != written.value:
            raise InputError("`value` is outside `range`", "Change one of them.")
        return model.Gain(written.value, written.range)

    constants = _table("controller.constants", table.constants, constant, scope)
    gains = _table("controller.gains", table.gains, gain, scope)
    first = {"pi", "period", *scope}
    memory = _table("controller.memory", table.memory, lambda _, e: _resolved(e, first), scope)
    return model.Controller(table.program, table.branches, memory, constants, gains)


def _spec(
    table: schema.SpecTable,
    plant: model.Plant,
    scope: Collection[str],
    memory: Collection[str],
    inputs: Collection[str],
) -> model.Spec:
    if not (table.safe or table.goal or table.final):
        raise InputError("there is nothing to prove", "Add `safe`, `goal` or `final`.", key="spec")
    if table.final and (table.goal or table.forever):
        raise InputError("cannot go with `goal` or `forever`", "Keep one.", key="spec.final")
    if name := min(table.safe.keys() & {"goal", "final"}, default=None):
        fix = f"Rename the clause, or move `{name}` above [spec.safe]."
        raise InputError(f"`{name}` cannot name a clause of `safe`", fix, key="spec.safe")
    timers = [since(name) for name, p in plant.parameters.items() if p.hold is not None]
    clauses = {f"safe.{n}" if n != "safe" else n: clause for n, clause in table.safe.items()}
    for key, formula in (clauses | {"goal": table.goal, "final": table.final}).items():
        if formula is None:
            continue
        with located(key=f"spec.{key}"):
            used = names_in(_resolved(formula, {*scope, *memory, *timers}))
            if both := used.intersection(scope, memory).difference(inputs):
                cause = f"`{min(both)}` is both the plant's and the controller's memory"
                raise InputError(cause, "Rename the memory.")
    initial = _initial(table.initial, plant)
    safe = MappingProxyType(table.safe)
    return model.Spec(table.steps, initial, safe, table.goal, table.final, table.forever)


def _initial(
    table: Mapping[str, tuple[Expression, Expression]], plant: model.Plant
) -> Mapping[str, tuple[Expression, Expression]]:
    _require_known(table, plant.dynamics, "spec.initial", "a state")
    middle = {name: sum(p.range) / Fraction(2) for name, p in plant.parameters.items()}

    def ordered(_: str, ends: tuple[Expression, Expression]) -> tuple[Expression, Expression]:
        low, high = (constant_value(_resolved(end, {"pi", *middle}), middle) for end in ends)
        if low > high:
            raise InputError(f"low {float(low):g} is above high {float(high):g}", "Swap them.")
        return ends

    given = _table("spec.initial", table, ordered, {})
    for state in plant.dynamics:
        if state not in given:
            fix = f"Add `{state} = 0` or `{state} = [low, high]`."
            raise InputError(f"the state `{state}` is missing", fix, key="spec.initial")
    return MappingProxyType({state: given[state] for state in plant.dynamics})
