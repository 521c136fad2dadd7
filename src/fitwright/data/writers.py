"""Writing batches of rows as CSV, JSON or Parquet."""

import codecs
import gzip
import json
import math
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fitwright.core.errors import FitwrightError, listing
from fitwright.core.files import replacing
from fitwright.data.cells import as_text, decoded
from fitwright.data.numbers import is_numeric
from fitwright.data.readers.files import format_of

FORMATS = (".csv", ".tsv", ".jsonl", ".json", ".parquet")
# A spreadsheet runs a cell that starts like this, unless the cell is a number or a lone dash.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NOT_PLAINLY_SAFE = r"^([\s=+@]|-[\d.]*[^\d.])"  # a quick first look, which passes -1.5
_HARMLESS = (
    r"^\s*([+\-]?\p{Sc}?[\d.,' ]*\d[\d.,]*([eE][+\-]?\d+)?\s*[%\p{Sc}]?|-+|-[Ii]nf(inity)?)\s*$"
)


def check_format(path: Path) -> None:
    if format_of(path) not in FORMATS:
        raise FitwrightError(f"Cannot write {path.name}. Its name must end in {listing(FORMATS)}.")


def write_file(batches: Iterable[pa.RecordBatch], path: Path, for_excel: bool = False) -> int:
    """The rows written. `for_excel` adds the byte-order mark that Excel needs to see UTF-8."""
    zipped, rows = path.suffix.lower() == ".gz", 0

    def counted(batch: pa.RecordBatch) -> pa.RecordBatch:
        nonlocal rows
        rows += len(batch)
        return batch

    with (
        replacing(path) as raw,
        gzip.GzipFile("", "wb", 6, raw) if zipped else nullcontext(raw) as file,
    ):
        if for_excel and format_of(path) in (".csv", ".tsv"):
            file.write(codecs.BOM_UTF8)
        write(map(counted, batches), file, format_of(path))
    return rows


def write(batches: Iterable[pa.RecordBatch], file: Any, ending: str) -> None:
    rest = iter(batches)
    first = next(rest)
    batches = chain([first], rest)
    if ending == ".parquet":
        _parquet(batches, first.schema, file)
    elif ending == ".jsonl":
        file.writelines(line + b"\n" for line in _json_rows(batches))
    elif ending == ".json":
        for place, line in enumerate(_json_rows(batches)):
            file.write((b",\n" if place else b"[\n") + line)
        file.write(b"\n]\n")
    else:
        separator = "\t" if ending == ".tsv" else ","
        file.write(_lines([pa.array([name]) for name in first.schema.names], separator))
        for batch in batches:
            file.write(_lines(batch.columns, separator))


def _parquet(batches: Iterable[pa.RecordBatch], schema: pa.Schema, file: Any) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in batches:
            try:
                writer.write_batch(batch.cast(schema))
            except pa.ArrowException as error:
                raise FitwrightError(
                    f"A column changes type part-way ({error}), which Parquet cannot hold. "
                    "Write a .csv or .jsonl file."
                ) from None


def _json_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    for batch in batches:
        for row in batch.to_pylist():
            plain = {name: _finite(value) for name, value in row.items()}
            yield json.dumps(plain, ensure_ascii=False, default=str).encode()


def _finite(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def _lines(columns: list[pa.Array], separator: str) -> Any:
    """Arrow's own CSV writer quotes every string, and all cells read from a CSV are strings."""
    cells = [_cells(column, separator) for column in columns]
    cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "")
    lines = pc.binary_join_element_wise(*cells, separator)
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def _cells(column: pa.Array, separator: str) -> pa.Array:
    column = decoded(column)
    if pa.types.is_boolean(column.type):
        column = pc.if_else(column, "True", "False")
    text = pc.fill_null(as_text(column).cast(pa.string()), "")
    if is_numeric(column):
        return text
    special = f'["\r\n{separator}]'
    if not pc.any(pc.match_substring_regex(text, f"{_NOT_PLAINLY_SAFE}|{special}")).as_py():
        return text
    runs = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS)
    )
    text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    enclosed = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, special), enclosed, text)
