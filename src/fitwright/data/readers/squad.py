"""SQuAD's JSON, as a row for each question."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from fitwright.core.errors import FitwrightError
from fitwright.data.readers import text
from fitwright.data.source import ReadOptions

_ANSWERS = pa.struct({"text": pa.list_(pa.string()), "answer_start": pa.list_(pa.int64())})
_SCHEMA = pa.schema(
    dict.fromkeys(("id", "context", "question"), pa.string()) | {"answers": _ANSWERS}
)


def is_squad(path: Path, options: ReadOptions) -> bool:
    with text.opened(path, options.encoding) as file:
        return bool(re.match(r'(?s)\s*\{.*?"data"\s*:\s*\[.*?"paragraphs"', file.read(4000)))


def read_squad(path: Path, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    try:
        with text.opened(path, options.encoding) as file:
            articles = json.load(file)["data"]
        paragraphs = (each for article in articles for each in article["paragraphs"])
        rows = [_row(each["context"], asked) for each in paragraphs for asked in each["qas"]]
    except json.JSONDecodeError as error:
        raise FitwrightError(
            f"{path.name}, line {error.lineno}: not valid JSON ({error.msg})."
        ) from None
    except (KeyError, TypeError, AttributeError) as error:
        raise FitwrightError(
            f"{path.name} is not laid out like SQuAD, whose data has paragraphs with a context and "
            f"qas, each with a question ({type(error).__name__}: {error})."
        ) from None
    yield pa.RecordBatch.from_pylist(rows, _SCHEMA)


def _row(context: str, asked: dict[str, Any]) -> dict[str, Any]:
    """No answers at all leave it unlabelled; an empty list says that the context has none."""
    row = {"id": str(asked.get("id", "")), "context": context, "question": asked["question"]}
    if (given := asked.get("answers")) is None:
        return row
    stated = (str(answer.get("answer_start")) for answer in given)  # the text is sought near it
    starts = [int(start) if start.isdecimal() else None for start in stated]
    return row | {"answers": {"text": [answer["text"] for answer in given], "answer_start": starts}}
