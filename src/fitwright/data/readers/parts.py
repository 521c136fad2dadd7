"""A folder of Parquet files as one table, as Spark and Dask write one."""

import os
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
    """In order of name. A folder such as city=Oslo adds that column. None for any other data."""
    if not isinstance(data, str | os.PathLike) or not os.path.isdir(folder := Path(data)):  # noqa: PTH112
        return None
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    shown = (name for name in found if not any(part.startswith((".", "_")) for part in name.parts))
    if not (names := sorted(name for name in shown if name.suffix.lower() in (".parquet", ".pq"))):
        return None
    return Source(folder.resolve().name, _batches(folder, names, options), options)


def _batches(folder: Path, names: list[Path], options: ReadOptions) -> Iterator[pa.RecordBatch]:
    header: list[str] = []
    for name in filter(lambda name: _has_rows(folder / name), names):
        keys = dict(unquote(part).split("=", 1) for part in name.parent.parts if "=" in part)
        for batch in read_file(folder / name, options).batches:
            for key in (key for key in keys if key not in batch.schema.names):
                value = pa.scalar(None if keys[key] == _NO_VALUE else keys[key], pa.string())
                batch = batch.append_column(key, pa.repeat(value, len(batch)))
            header = header or batch.schema.names
            if odd := set(header) ^ set(batch.schema.names):
                raise FitwrightError(
                    f"{name} and the files before it differ in the columns {listing(odd)}."
                )
            yield batch.select(header)
    if not header:
        raise FitwrightError(f"The files in {folder} have no rows of data.")


def _has_rows(path: Path) -> bool:
    import pyarrow.parquet as pq

    with naming_failures(path):
        return bool(pq.read_metadata(path).num_rows)
