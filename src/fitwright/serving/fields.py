"""The fields of a request and of its answer, from a model's own schema."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, Any

import pyarrow as pa
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, WithJsonSchema, with_config
from typing_extensions import TypedDict

from fitwright.api.arguments import AnyModel
from fitwright.core.errors import FitwrightError
from fitwright.data.dates import read_dates
from fitwright.data.limits import MOST_CELL_BYTES
from fitwright.data.numbers import POINT, read_numbers
from fitwright.data.schema import Column
from fitwright.data.source import ReadOptions, Sheet, Source
from fitwright.model.locator import Locator
from fitwright.model.model import Model

MOST_EXAMPLES = 50
_EPOCH = datetime.fromtimestamp(0, UTC)
_JSON_TYPES = {pa.types.is_boolean: bool, pa.types.is_integer: int, pa.types.is_floating: float}


def columns_of(model: AnyModel) -> list[Column]:
    """In the order of the training data."""
    if isinstance(model, Model):
        return [column for column in model.schema.columns if column.is_input]
    if isinstance(model, Locator):
        return [Column("image", "image")]
    kind = "image" if getattr(model.job, "frame", None) else "text"
    return [Column(name, kind) for name in model.job.sources]


def is_file(column: Column) -> bool:
    return column.kind in ("image", "audio")


def row_type(columns: list[Column], missing: tuple[str, ...]) -> Any:
    """Other fields are ignored, as other columns of a file are."""
    return _typed("Row", {column.name: _field(column, missing) for column in columns})


def answer_type(schema: pa.Schema) -> Any:
    def plain(kind: pa.DataType) -> type:
        return next((found for test, found in _JSON_TYPES.items() if test(kind)), str)

    return _typed("Prediction", {field.name: plain(field.type) | None for field in schema})


def _typed(name: str, fields: Mapping[str, Any]) -> Any:
    make: Any = TypedDict
    return with_config(ConfigDict(val_json_bytes="base64"))(make(name, dict(fields)))


def _field(column: Column, missing: tuple[str, ...]) -> Any:
    if is_file(column):
        told: dict[str, Any] = {
            "type": "string",
            "contentEncoding": "base64",
            "contentMediaType": f"{column.kind}/*",
        }
        return Annotated[bytes, WithJsonSchema(told)]
    if column.kind == "number":
        return Annotated[float | None, BeforeValidator(partial(_number, column, missing))]
    if column.kind == "date":
        told = {"type": ["string", "null"], "examples": ["2024-03-31", "2024-03-31T14:00:00Z"]}
        return Annotated[
            str | None, AfterValidator(partial(_moment, column, missing)), WithJsonSchema(told)
        ]
    if column.kind == "text":
        return Annotated[
            str | None,
            Field(max_length=MOST_CELL_BYTES // 4, json_schema_extra={"format": "textarea"}),
        ]
    examples = Field(examples=[level for level in column.levels[:MOST_EXAMPLES] if level])
    return Annotated[str | None, BeforeValidator(_as_level), examples]


def _as_level(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _number(column: Column, missing: tuple[str, ...], value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return float(read_numbers(_alone(value, missing), "cell", column.spelling or POINT)[0])
    except FitwrightError:
        raise ValueError("it is not a number") from None


def _moment(column: Column, missing: tuple[str, ...], text: str | None) -> datetime | None:
    try:
        seconds = read_dates(_alone(text, missing), "cell", column.spelling)[0]
        return None if math.isnan(seconds) else _EPOCH + timedelta(seconds=seconds)
    except (FitwrightError, OverflowError):
        raise ValueError("write a date as 2024-03-31") from None


def _alone(text: str | None, missing: tuple[str, ...]) -> Sheet:
    """Or another request in the same batch could decide what 01/02/2024 means."""
    cells = pa.record_batch({"cell": pa.array([text], pa.string())})
    return Source("", iter([cells]), ReadOptions(missing=missing), in_memory=True).peek()
