"""A model as a server sees it: checked rows in, JSON objects out."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from fitwright import api
from fitwright.api.arguments import AnyModel, Options
from fitwright.core.errors import FitwrightError
from fitwright.core.progress import quiet
from fitwright.data.readers.files import read_file
from fitwright.data.reading import sheets
from fitwright.data.schema import Column
from fitwright.data.source import ReadOptions
from fitwright.model.locator import Locator
from fitwright.model.model import Model
from fitwright.serving import fields
from fitwright.serving.batching import Answer

_TYPES = {"number": pa.float64(), "date": pa.timestamp("us", "UTC")}
_FILE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
_BOOKKEEPING = ("problem", "row", "item")
# Other formats can unpack to far more than the limit on a request's size.
UPLOADED_TABLES = (".csv", ".tsv", ".jsonl")


class TooLongError(Exception):
    """An uploaded table has too many rows."""


@dataclass(frozen=True)
class Service:
    title: str
    columns: list[Column]
    missing: tuple[str, ...]  # the user's own words for "no value"
    answer: Answer
    output: Any  # the type of one row's answer
    of_table: Callable[[str, bytes, int], Sequence[Any]]  # a name, its content, the most rows

    @staticmethod
    def of(model: AnyModel, options: Options) -> "Service":
        """It predicts once, so that a mistake shows now and no request waits for the start."""
        columns = fields.columns_of(model)
        trial = _predicted(
            model, options, _inputs(model, columns, [{c.name: _blank(c) for c in columns}])
        )
        own = [name for name in trial.schema.names if name not in _BOOKKEEPING]
        output = fields.answer_type(trial.select(own).schema)
        answer = partial(_answers, model, options, columns)
        # Rows in one batch would share their random numbers.
        draws = "temperature" in {*options, *model.recipe.options}
        return Service(
            model.report().title,
            columns,
            model.schema.missing if isinstance(model, Model) else (),
            (lambda rows: [answer([row])[0] for row in rows]) if draws else answer,
            list[output] if _has_several(model) else output,  # type: ignore[valid-type]
            partial(_of_table, model, options),
        )


def _answers(
    model: AnyModel, options: Options, columns: list[Column], rows: Sequence[Any]
) -> list[Any]:
    found = _predicted(model, options, _inputs(model, columns, rows))
    problems = found["problem"].to_pylist() if "problem" in found.schema.names else []
    if problem := next(filter(None, problems), None):
        name = next(column.name for column in columns if fields.is_file(column))
        raise FitwrightError(f"A file in the field {name!r} cannot be read: {problem}.")
    return _by_row(model, found, len(rows))


def _of_table(model: AnyModel, options: Options, name: str, content: bytes, most: int) -> list[Any]:
    """As `fitwright predict` reads it."""
    if (ending := PurePosixPath(name.lower()).suffix) not in UPLOADED_TABLES:
        raise FitwrightError(f"An uploaded table's name ends in {' or '.join(UPLOADED_TABLES)}.")
    if not content:
        raise FitwrightError("The uploaded table is empty.")
    with TemporaryDirectory() as folder:
        (path := Path(folder, f"upload{ending}")).write_bytes(content)
        if (count := sum(map(len, sheets(read_file(path, ReadOptions()))))) > most:
            raise TooLongError
        return _by_row(model, _predicted(model, options, path), count)


def _predicted(model: AnyModel, options: Options, data: Any) -> pa.Table:
    with quiet():
        return api.predict(model, data, keep=(), options=options)


def _inputs(model: AnyModel, columns: list[Column], rows: Sequence[Any]) -> Any:
    """A file is only ever its bytes: no request can name a path on this machine."""

    def cells(column: Column) -> pa.Array:
        values = [row[column.name] for row in rows]
        if fields.is_file(column):
            return pa.array([{"bytes": each or b" "} for each in values], _FILE)
        return pa.array(values, _TYPES.get(column.kind, pa.string()))

    if isinstance(model, Locator):
        return [row["image"] for row in rows]
    return pa.record_batch({column.name: cells(column) for column in columns})


def _by_row(model: AnyModel, found: pa.Table, count: int) -> list[Any]:
    answers = found.drop_columns([n for n in _BOOKKEEPING if n in found.schema.names]).to_pylist()
    if not _has_several(model):
        return answers  # type: ignore[no-any-return]
    lists: list[Any] = [[] for _ in range(count)]
    for number, answer in zip(found[0].to_pylist(), answers, strict=True):
        lists[int(number) - 1] += [answer] * any(value is not None for value in answer.values())
    return lists


def _has_several(model: AnyModel) -> bool:
    """Boxes or spans, for one row."""
    return model.task in ("locate", "tag")


def _blank(column: Column) -> Any:
    file = io.BytesIO()
    if column.kind == "image":
        from PIL import Image

        Image.new("RGB", (32, 32)).save(file, "PNG")
    elif column.kind == "audio":
        import soundfile

        soundfile.write(file, np.sin(np.arange(4000)), 8000, format="WAV")
    return file.getvalue() or ("a text" if column.kind == "text" else None)
