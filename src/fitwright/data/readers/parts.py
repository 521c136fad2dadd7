"""A folder of Parquet files as one table, as Spark and Dask write one."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from fitwright.core.errors import FitwrightError, listing
from fitwright.data.readers.files import naming_failures, read_file
from fitwright.data.source import ReadOptions, Source

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_parts(data: Any, options: ReadOptions) -> Source | None:
    """With part.2 before part.10, and a column for a folder such as city=Oslo; else None."""
    if not isinstance(data, str | os.PathLike) or not os.path.isdir(folder := Path(data)):  # noqa: PTH112
        return None
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    shown = (name for name in found if not any(part.startswith((".", "_")) for part in name.parts))
    if not (names := [name for name in shown if name.suffix.lower() in (".parquet", ".pq")]):
        return None
    names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.as_posix()))
    return Source(folder.resolve().name, _batches(folder, names, options), options)


def _batches(folder: Path, names: list[Path], options: ReadOptions) -> Iterator[pa.RecordBatch]:
    """Each file has its own types: a column without values has none, and one with gaps floats."""
    if not (names := [name for name in names if _has_rows(folder / name)]):
        raise FitwrightError(f"The files in {folder} have no rows of data.")
    schemas = [next(_of_file(folder, name, options)).schema for name in names]
    for name, schema in zip(names, schemas, strict=True):
        if odd := set(schemas[0].names) ^ set(schema.names):
            raise FitwrightError(f"{names[0]} and {name} differ in the columns {listing(odd)}.")
    with naming_failures(folder):
        common = pa.unify_schemas(schemas, promote_options="permissive").remove_metadata()
        for name in names:
            for batch in _of_file(folder, name, options):
                yield batch.select(common.names).cast(common)


def _of_file(folder: Path, name: Path, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    keys = dict(unquote(part).split("=", 1) for part in name.parent.parts if "=" in part)
    for batch in read_file(folder / name, options).batches:
        for key in [key for key in keys if key not in batch.schema.names]:
            value = pa.scalar(None if keys[key] == _NO_VALUE else keys[key], pa.string())
            batch = batch.append_column(key, pa.repeat(value, len(batch)))
        yield batch


def _has_rows(path: Path) -> bool:
    import pyarrow.parquet as pq

    with naming_failures(path):
        return bool(pq.read_metadata(path).num_rows)
