"""Finding the table in a grid of cells that may carry a title and blank rows."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from fitwright.core.errors import FitwrightError

Row = Sequence[Any]
ROWS_EXAMINED = 200


def is_blank(row: Row) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in row)


def _filled(row: Row) -> set[int]:
    return {place for place, cell in enumerate(row) if str(cell).strip()}


def find_header(rows: Sequence[Row], stated: int | None, name: str) -> int:
    """The position of the first row that names (nearly) all the columns which hold data."""
    filled = {at: places for at, row in enumerate(rows[:ROWS_EXAMINED]) if (places := _filled(row))}
    if not filled:
        raise FitwrightError(f"{name} is empty. It needs a row of column names and rows of data.")
    if stated is not None:
        if stated > len(rows):
            raise FitwrightError(f"header_row is {stated}, but {name} has no such row to start at.")
        return stated - 1
    later = list(filled.values())[len(filled) // 2 :]
    counts = Counter(place for places in later for place in places)
    # A column that only one stray row fills must not make that row look like the header.
    used = {place for place, count in counts.items() if count > 1} or set(counts)
    previous = None
    for position, places in filled.items():
        unnamed = used - places - {min(used)}  # a saved index column has no name
        if len(unnamed) <= len(used) / 5:
            # A row with numbers, under words for half of its columns, is data under a gappy header.
            if previous is not None and _has_numbers(rows[position]) > _has_numbers(rows[previous]):
                return previous
            return position
        previous = position if len(places) >= max(2, len(used) / 2) else None
    return next(iter(filled))


def _has_numbers(row: Row) -> bool:
    return any(re.fullmatch(r"-?\d+([.,]\d+)?", str(cell).strip()) for cell in row)
