"""The shape of a problem file. What its names and expressions mean is checked in `building`."""

from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StrictBool,
    ValidationError,
    model_validator,
)
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from marvel_gen.errors import InputError, suggestion
from marvel_gen.problem.constants import constant_value
from marvel_gen.problem.expressions import Expression, Name, Number, names_in
from marvel_gen.problem.limits import MAX_DELAY, MAX_SIGNALS, MAX_STATES, MAX_STEPS
from marvel_gen.problem.model import Branches, Numbers, Range, Target
from marvel_gen.problem.parsing import exact, parse_condition, parse_number

FORMAT = 1


def _formula(value: object) -> Expression:
    if isinstance(value, str):
        return parse_number(value)
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        return Number(exact(value))
    raise InputError("must be a number, or an expression in quotes")


def _condition(value: object) -> Expression:
    if not isinstance(value, str):
        raise InputError("must be a condition in quotes", 'For example "x <= 1".')
    return parse_condition(value)


def _real(value: object) -> Fraction:
    formula = _formula(value) if isinstance(value, str | int | Decimal) else None
    if formula is None or names_in(formula) - {"pi"}:
        raise InputError("must be a number, with no names", 'For example 0.25, 1e-3 or "1/480".')
    return constant_value(formula, {})


def _whole(value: object) -> int:
    if (real := _real(value)).denominator != 1:
        raise InputError("must be a whole number")
    return real.numerator


def _positive(value: Fraction) -> Fraction:
    if value <= 0:
        raise InputError("must be greater than 0")
    return value


def _not_negative(value: Fraction) -> Fraction:
    if value < 0:
        raise InputError("must not be negative")
    return value


def _ends(value: object) -> tuple[object, object]:
    ends = value if isinstance(value, list) else [value, value]
    if len(ends) != 2:
        raise InputError(f"has {len(ends)} entries", "Write [low, high].")
    return ends[0], ends[1]


def _number_or_range(value: object) -> Range:
    low, high = map(_real, _ends(value))
    if low > high:
        raise InputError(f"low {float(low):g} is above high {float(high):g}", "Swap them.")
    return Range(low, high)


def _range(value: object) -> Range:
    if not isinstance(value, list):
        raise InputError("must be a range", "Write [low, high].")
    return _number_or_range(value)


def _fallback(value: object) -> Fraction | Literal["hold"]:
    if isinstance(value, str) and isinstance(_formula(value), Name):
        if value != "hold":
            raise InputError(f"`{value}` is no fallback", 'Give a number or "hold".')
        return "hold"
    return _real(value)


def printable(text: str) -> str:
    """Control characters would act on a terminal, and have no place in XML."""
    return "".join(character if character.isprintable() else " " for character in text)


def _named_apart(clauses: dict[str, Expression]) -> dict[str, Expression]:
    renamed = {printable(name): clause for name, clause in clauses.items()}
    if len(renamed) < len(clauses):
        raise InputError("two names differ only in control characters", "Rename one.")
    return renamed


def _short_for(key: str, written: object) -> BeforeValidator:
    """Lets a bare value stand for a table that has only this key. Editors see `written`."""
    return BeforeValidator(
        lambda value: value if isinstance(value, dict) else {key: value}, written
    )


# What an editor may accept. Numbers can be quoted, and formulas are.
_Scalar = float | str
_Pair = Annotated[list[_Scalar], Field(min_length=2, max_length=2)]
Real = Annotated[Fraction, PlainValidator(_real, _Scalar)]
Positive = Annotated[Real, AfterValidator(_positive)]
Whole = Annotated[int, BeforeValidator(_whole)]
Delay = Annotated[Whole, Field(ge=0, le=MAX_DELAY)]
Bounds = Annotated[Range, PlainValidator(_range, _Pair)]
NumberOrBounds = Annotated[Range, PlainValidator(_number_or_range, _Scalar | _Pair)]
Formula = Annotated[Any, PlainValidator(_formula, _Scalar)]
Condition = Annotated[Any, PlainValidator(_condition, str)]
FormulaBounds = Annotated[
    Any, PlainValidator(lambda value: tuple(map(_formula, _ends(value))), _Scalar | _Pair)
]
_ZERO = Fraction(0)


class Table(BaseModel):
    model_config = ConfigDict(defer_build=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: object) -> object:
        if not isinstance(table, dict):
            raise InputError("must be a table", f"Its keys are: {', '.join(cls.model_fields)}.")
        for key in table:
            if key not in cls.model_fields:
                raise InputError("unknown key", suggestion(key, cls.model_fields), key=key)
        return table


class ParameterTable(Table):
    range: NumberOrBounds
    hold: Annotated[Real, AfterValidator(_not_negative)] | None = None


class PlantTable(Table):
    period: Positive
    inputs: list[str] = Field(min_length=1, max_length=MAX_SIGNALS)
    ode: dict[str, Formula] = Field({}, max_length=MAX_STATES)
    update: dict[str, Formula] = Field({}, max_length=MAX_STATES)
    let: dict[str, Formula] = {}
    parameters: dict[
        str, Annotated[ParameterTable, _short_for("range", ParameterTable | _Scalar | _Pair)]
    ] = Field({}, max_length=MAX_SIGNALS)
    disturbances: dict[str, Bounds] = Field({}, max_length=MAX_SIGNALS)
    latency: NumberOrBounds = Range(_ZERO, _ZERO)


class SignalTable(Table):
    resolution: Positive | None = None
    delay: Delay = 0
    unit: Annotated[str, AfterValidator(printable)] = ""
    scale: Positive | None = None
    offset: Real = _ZERO


class SensorTable(SignalTable):
    value: Formula = None
    noise: Annotated[Real, AfterValidator(_not_negative)] = _ZERO
    every: Annotated[Whole, Field(ge=1, le=MAX_STEPS)] = 1
    valid: Bounds | None = None


class ActuatorTable(SignalTable):
    limits: Bounds | None = None
    values: list[Real] | None = Field(default=None, min_length=1)
    fallback: Annotated[Fraction | Literal["hold"], PlainValidator(_fallback, _Scalar)] = _ZERO
    initial: Real | None = None


class SpecTable(Table):
    steps: Annotated[Whole, Field(ge=1, le=MAX_STEPS)]
    initial: dict[str, FormulaBounds]
    safe: Annotated[
        dict[str, Condition], _short_for("safe", dict[str, str] | str), AfterValidator(_named_apart)
    ] = {}
    goal: Condition = None
    final: Condition = None
    forever: StrictBool = False


class GainTable(Table):
    value: Real
    range: Bounds | None = None


class ControllerTable(Table):
    program: str = ""
    branches: Branches = "hard"
    memory: dict[str, Formula] = Field({}, max_length=MAX_SIGNALS)
    constants: dict[str, Formula] = {}
    gains: dict[str, Annotated[GainTable, _short_for("value", GainTable | _Scalar)]] = {}


class EmitTable(Table):
    target: Target = "c"
    numbers: Numbers = "float32"
    name: str | None = None


class TrainingTable(Table):
    reward: Formula = None
    discount: Positive | None = None


class ProblemFile(Table):
    format: Whole = FORMAT
    plant: PlantTable
    sensors: dict[str, Annotated[SensorTable, _short_for("value", SensorTable | _Scalar)]] = Field(
        {}, max_length=MAX_SIGNALS
    )
    actuators: dict[str, ActuatorTable] = {}
    spec: SpecTable
    controller: ControllerTable | None = None
    emit: EmitTable | None = None
    training: TrainingTable | None = None


class _WithoutDefaults(GenerateJsonSchema):
    def default_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


def json_schema() -> dict[str, Any]:
    """The JSON Schema of a problem file, for editors."""
    schema = ProblemFile.model_json_schema(schema_generator=_WithoutDefaults)
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema}


def validate(document: dict[str, Any]) -> ProblemFile:
    if (written := document.get("format", FORMAT)) != FORMAT:
        cause = f"this release reads format {FORMAT}, not {written!r}"
        raise InputError(cause, "Upgrade marvel-gen, or correct the number.", key="format")
    try:
        return ProblemFile.model_validate(document)
    except ValidationError as invalid:
        first = invalid.errors()[0]
    key = _written_key(document, first["loc"])
    if isinstance(error := first.get("ctx", {}).get("error"), InputError):
        error.key = ".".join(filter(None, (key, error.key)))
        raise error
    if first["type"] == "missing":
        raise InputError(f"`{first['loc'][-1]}` is missing", "Add it.", key=key)
    raise InputError(first["msg"].replace("Input should", "must"), key=key)


def _written_key(document: object, location: tuple[str | int, ...]) -> str:
    """As much of the location as the file spells out."""
    keys = []
    for key in location:
        if not isinstance(document, dict) or key not in document:
            break
        keys.append(str(key))
        document = document[key]
    return ".".join(keys)
