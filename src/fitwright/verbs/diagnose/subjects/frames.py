"""Rows in the form that a user's estimator takes: pandas, Polars, NumPy or SciPy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Rows
from fitwright.core.errors import FitwrightError
from fitwright.data.kinds import written_as
from fitwright.data.numbers import read_numbers
from fitwright.data.source import Sheet

_LIBRARIES = ("pandas", "polars", "numpy", "scipy")


def library(rows: Any) -> str:
    names = (cls.__module__.partition(".")[0] for cls in type(rows).__mro__)
    return next((name for name in names if name in _LIBRARIES), "")


def native(data: Any, sheet: Sheet) -> Any:
    """The sheet's rows as the user gave them. Those of a file become a pandas frame."""
    if library(data):
        return take(data.tocsr() if library(data) == "scipy" else data, sheet.numbers - 1)
    if sheet.source.positional:
        return np.asarray(data)[sheet.numbers - 1]
    cells = {
        name: _typed(sheet, name) if sheet.source.separator else sheet.cells.column(name)
        for name in sheet.cells.schema.names
    }
    try:
        return pa.table(cells).to_pandas()
    except ImportError:
        raise FitwrightError(
            "An estimator is given a file's rows as a pandas frame. Run `pip install pandas`."
        ) from None


def _typed(sheet: Sheet, name: str) -> Any:
    if written_as(sheet, name) != "number":
        return sheet.cells.column(name)
    numbers = read_numbers(sheet, name)
    return (
        numbers.astype(int)
        if (np.abs(numbers) < 2**53).all() and not (numbers % 1).any()
        else numbers
    )


def take(rows: Any, places: Rows) -> Any:
    return rows.iloc[places] if library(rows) == "pandas" else rows[places]


def keys(rows: Any) -> list[Any]:
    return list(rows.columns if hasattr(rows, "columns") else range(rows.shape[1]))


def select(rows: Any, wanted: Sequence[Any]) -> Any:
    return rows[list(wanted)] if hasattr(rows, "columns") else rows[:, list(wanted)]


def column(rows: Any, key: Any) -> Any:
    if library(rows) == "scipy":
        return rows[:, [key]].toarray()[:, 0]
    return rows[key] if hasattr(rows, "columns") else rows[:, key]


def commonest(values: Any) -> Any:
    """A column of one row, of the same type."""
    some = take(values, np.arange(min(len(values), 1000)))
    words, first, counts = np.unique(
        [str(value) for value in some], return_index=True, return_counts=True
    )
    counts[np.isin(words, ("nan", "None", "<NA>", "NaT"))] = 0
    return take(values, first[[counts.argmax()]])


def with_columns(rows: Any, columns: Mapping[Any, Any]) -> Any:
    """A copy with these columns replaced or added."""
    if (kind := library(rows)) == "polars":
        return rows.with_columns(**columns)
    if kind == "pandas":
        rows = rows.copy()
        for key, series in columns.items():
            rows[key] = series.array
        return rows
    rows = rows.astype(np.result_type(rows.dtype, *columns.values()))
    rows = rows.tolil() if kind == "scipy" else rows
    for key, array in columns.items():
        rows[:, [key]] = array[:, None]
    return rows.tocsr() if kind == "scipy" else rows


def stacked(parts: Sequence[Any]) -> Any:
    """One above the other, with the first one's column names."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if any(library(part) != library(first) for part in parts):
        raise FitwrightError("Give the training and the test rows in the same form.")
    match library(first):
        case "pandas":
            import pandas as pd

            whole = pd.concat(
                [part.set_axis(first.columns, axis=1) for part in parts], ignore_index=True
            )
            return whole.astype(dict.fromkeys(first.select_dtypes("category"), "category"))
        case "polars":
            import polars as pl

            renamed = [
                part.rename(dict(zip(part.columns, first.columns, strict=True))) for part in parts
            ]
            return pl.concat(renamed, how="vertical_relaxed")
        case "scipy":
            from scipy.sparse import vstack

            return vstack(parts, format="csr")
    return np.vstack(parts)
