"""One line about each column, for the report."""

from collections.abc import Sequence

import numpy as np

from fitwright.core.arrays import Array
from fitwright.core.errors import listing
from fitwright.core.stored import stored
from fitwright.data.levels import MISSING
from fitwright.data.schema import Column, Features, Schema


@stored("column-summary", by_value=True)
class ColumnSummary:
    name: str
    kind: str
    missing: float  # share of rows
    detail: str


def summarise_columns(schema: Schema, features: Features) -> tuple[ColumnSummary, ...]:
    found = {}
    # A date owns several numbers; reversing leaves its first, the day count.
    for column, values in zip(schema.number_owners[::-1], features.numbers.T[::-1], strict=True):
        found[column] = (float(np.isnan(values).mean()), _range(column, values))
    for column, text in zip(schema.texts, features.texts, strict=True):
        empty = float(np.mean(np.diff(text.indptr) == 0))
        found[column] = (empty, f"{len(column.terms):,} common words and word pairs")
    for column, codes in zip(schema.categories, features.codes.T, strict=True):
        counts = np.bincount(codes, minlength=len(column.levels) + 1)[1:]
        shares = dict(zip(column.levels, counts / len(codes), strict=True))
        gaps = float(shares.pop(MISSING, 0))
        common = [f"{level[:30]} {share:.0%}" for level, share in shares.items() if share >= 0.02]
        found[column] = (gaps, "; ".join([f"{len(shares):,} levels", *common[:4]]))
    if schema.medium:
        found[schema.medium] = (0.0, str(schema.medium.form))
    return tuple(ColumnSummary(c.name, c.kind, *found.get(c, (0.0, ""))) for c in schema.columns)


def kinds_in_words(columns: Sequence[ColumnSummary]) -> list[tuple[str, str]]:
    labels = {
        "identifier": "identifier (unused)",
        "constant": "constant (unused)",
        "leak": "leak (unused)",
    }
    return [
        (labels.get(kind, kind), listing((c.name for c in columns if c.kind == kind), 30))
        for kind in dict.fromkeys(column.kind for column in columns)
    ]


def range_of(summary: ColumnSummary) -> tuple[float, float]:
    """Of a number, or of a date in days."""
    ends = (summary.detail or "0 to 1").split(" to ")
    is_date = summary.kind == "date" and summary.detail
    low, high = np.array(ends, "datetime64[D]" if is_date else float).astype(float).tolist()
    return low, high


def _range(column: Column, values: Array) -> str:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return ""
    if column.kind == "date":
        return " to ".join(
            str(np.datetime64(int(day), "D")) for day in (finite.min(), finite.max())
        )
    return f"{finite.min():.6g} to {finite.max():.6g}"
