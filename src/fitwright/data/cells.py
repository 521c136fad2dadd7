"""What all kinds of column share: gaps, and reading each distinct value only once."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitwright.core.arrays import Rows
from fitwright.data.source import ReadOptions, is_text

# These mean "no value" among numbers and dates. Among categories they are ordinary words.
GAP_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "(null)", "\\n", "nil", "none"}
    | {"missing", "unknown", "(blank)", "?", "-", "--", "–", "—", "."}
)
FEW_CELLS = 16


def gap_words(options: ReadOptions) -> frozenset[str]:
    return GAP_WORDS.union(word.strip().lower() for word in options.missing)


def distinct(cells: pa.Array) -> tuple[list[Any], Rows]:
    """Python values, and which of them each cell holds. Long columns list each value once."""
    if pa.types.is_nested(cells.type):
        cells = as_text(cells)
    if len(cells) <= FEW_CELLS or pa.types.is_null(cells.type):
        return cells.to_pylist(), np.arange(len(cells))
    encoded = pc.dictionary_encode(decoded(cells), null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def decoded(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def as_text(cells: pa.Array) -> pa.Array:
    cells = decoded(cells)
    if is_text(cells):
        return cells
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:  # lists, structs and raw bytes
        return pa.array([None if value is None else str(value) for value in cells.to_pylist()])


def as_strings(cells: pa.Array) -> pa.Array:
    """Of one type whatever the source, and with an empty string for a gap."""
    return as_text(cells).cast(pa.large_string()).fill_null("")
