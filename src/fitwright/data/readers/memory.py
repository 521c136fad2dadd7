"""Tables that are already in memory: frames, arrays and records."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fitwright.core.errors import FitwrightError
from fitwright.data.source import column_names

FEW_ROWS = 16  # up to here, pandas hands over a whole frame faster than its columns one by one


def without_torch(value: Any) -> Any:
    """A tensor as an array, and anything else as it is."""
    torch = sys.modules.get("torch")
    return value.detach().cpu().numpy() if torch and isinstance(value, torch.Tensor) else value


def as_column(values: Any) -> pa.Array:
    """Arrow cells of one type; a mix such as 1 and "1" becomes text."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        cells = values
    else:
        try:
            cells = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, ValueError):
            cells = pa.array([_as_text(value) for value in values], pa.string())
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if pa.types.is_dictionary(cells.type) and pa.types.is_string_view(cells.type.value_type):
        return pa.DictionaryArray.from_arrays(cells.indices, cells.dictionary.cast(pa.string()))
    return cells.cast(pa.large_string()) if pa.types.is_string_view(cells.type) else cells


def _as_text(value: object) -> str | None:
    gap = value is None or type(value).__name__ in ("NAType", "NaTType")
    return None if gap or (isinstance(value, float) and np.isnan(value)) else str(value)


def from_columns(header: Sequence[object], columns: Iterable[Any], name: str) -> pa.RecordBatch:
    names = column_names(header, name)
    cells = [as_column(column) for column in columns]
    if len({len(column) for column in cells}) > 1:
        raise FitwrightError(f"The columns of {name} differ in length. Give each the same rows.")
    return pa.RecordBatch.from_arrays(cells, names)


def keys_of(records: Iterable[Mapping[Any, Any]]) -> list[Any]:
    return list(dict.fromkeys(key for record in records for key in record))


def from_records(
    records: Sequence[Mapping[Any, Any]], keys: list[Any], name: str
) -> pa.RecordBatch:
    return from_columns(keys, ([record.get(key) for record in records] for key in keys), name)


def _values(item: tuple[Any, Any]) -> Any:
    """Arrow reads a bare array far sooner than the pandas Series around it."""
    series = item[1]
    if series.dtype.name == "category":
        has_ranges = series.cat.categories.dtype.name.startswith(("interval", "period"))
        return series.cat.rename_categories(str).array if has_ranges else series.array
    if series.dtype.name.startswith(("interval", "period")):
        return list(map(_as_text, series))
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def named_table(data: Any, name: str) -> pa.RecordBatch | None:
    """The cells of anything that has column names, or None for a bare array."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.Series):
        data = data.to_dict() if data.index.dtype.kind == "O" else data.to_frame()
    if pandas and isinstance(data, pandas.DataFrame):
        few = len(data) <= FEW_ROWS
        columns = data.to_numpy(object).T.tolist() if few else map(_values, data.items())
        return from_columns(data.columns.tolist(), columns, name)
    if isinstance(data, Mapping):
        if all(isinstance(value, str) or not hasattr(value, "__len__") for value in data.values()):
            return from_records([data], list(data), name)
        if any(isinstance(value, str) or not hasattr(value, "__len__") for value in data.values()):
            raise FitwrightError(
                f"{name} mixes single values with lists. Give one row, or a list for every column."
            )
        return from_columns(list(data), data.values(), name)
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        return from_records(data, keys_of(data), name)
    if hasattr(data, "__arrow_c_stream__"):
        table = pa.table(data)
        return from_columns(table.column_names, table.columns, name)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return from_columns(data.dtype.names, (data[field] for field in data.dtype.names), name)
    return None


def array_table(data: Any, name: str) -> pa.RecordBatch:
    dense = data.toarray() if hasattr(data, "toarray") else data
    matrix = np.asarray(dense, dtype=object if isinstance(dense, list | tuple) else None)
    if matrix.ndim != 2:
        raise FitwrightError(
            f"Cannot read a table from a {type(data).__name__} of shape {matrix.shape}. Give a "
            "path, a data frame, a list of dicts or a two-dimensional array with a row per example."
        )
    return from_columns([f"x{place}" for place in range(matrix.shape[1])], matrix.T, name)
