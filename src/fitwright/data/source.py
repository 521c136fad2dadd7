"""A table as it arrives: batches of cells, and how its numbers and dates are spelled."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitwright.core.arrays import Rows
from fitwright.core.errors import FitwrightError, listing, quoted, unknown
from fitwright.core.options import option
from fitwright.core.progress import log
from fitwright.data.limits import MOST_CELL_BYTES, MOST_COLUMNS
from fitwright.data.media.shelves import Disk, Shelf

if TYPE_CHECKING:
    from fitwright.data.media.collection import Collection


@dataclass(frozen=True)
class ReadOptions:
    """How one file is written. Each is worked out from the file unless set."""

    encoding: str | None = option(None, "Text encoding, such as cp1252 or big5.")
    separator: str | None = option(None, "The character between cells; 'tab' for a tab.")
    decimal: Literal["point", "comma", ".", ","] | None = option(
        None, "Decimal mark: point or comma."
    )
    dates: Literal["day-first", "month-first"] | None = option(
        None, "How to read 01/02/2024: day-first or month-first."
    )
    header_row: int | None = option(None, "The row of the column names, counted from 1.", ge=1)
    sheet: str | None = option(None, "The sheet of a workbook, by name.")
    missing: tuple[str, ...] = option((), "More words that mean 'no value' in numbers and dates.")
    folder: str | None = option(None, "The folder or zip that holds the files that a table names.")


@dataclass
class Source:
    """One file or frame, read once from top to bottom."""

    name: str
    batches: Iterator[pa.RecordBatch]
    options: ReadOptions
    separator: str | None = None  # set for delimited text, where every cell arrives as a string
    encoding: str = "utf-8"
    in_memory: bool = False
    positional: int = 0  # for an array, how many leading columns have a place but no name
    # What earlier batches settled, by column; under None, the decimal mark of the whole file.
    spelling: dict[str | None, str] = field(default_factory=dict)
    shelf: Shelf = field(default_factory=Disk)  # where the files that cells name are kept
    collection: "Collection | None" = None  # set if the data came as no table
    aliases: dict[str, str] = field(default_factory=dict)  # a model's names for its columns
    notes: list[str] = field(default_factory=list)
    rows_before: int = 0  # if it is a piece of a longer one

    def note(self, text: str) -> None:
        """Something that the user is told now, and that a model's record keeps."""
        if text not in self.notes:
            self.notes.append(text)
            log.warning("%s", text)

    @property
    def header_hint(self) -> str:
        return " If those are not its column names, use --set header_row=N." * bool(self.separator)

    def peek(self) -> "Sheet":
        """The first batch, which stays to be read."""
        first = next(self.batches)
        self.batches = chain([first], self.batches)
        return Sheet(self, first, np.arange(1, len(first) + 1))


@dataclass(frozen=True)
class Sheet:
    """Some rows of a source. `numbers` counts them from 1 among its data rows."""

    source: Source
    cells: pa.RecordBatch
    numbers: Rows

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Rows) -> "Sheet":
        return Sheet(self.source, self.cells.take(rows), self.numbers[rows])

    def find(self, name: str) -> str | None:
        """The column called `name`, allowing for case, spaces and underscores."""
        name = self.source.aliases.get(name, name)
        if self.cells.schema.get_field_index(name) >= 0:
            return name
        alike = [other for other in self.cells.schema.names if _folded(other) == _folded(name)]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str, role: str = "column") -> str:
        if (found := self.find(name)) is None:
            error = unknown(role, name, self.cells.schema.names, self.source.name)
            raise FitwrightError(f"{error}{self.source.header_hint}")
        return found

    def unreadable(self, column: str, row: int, what: str, way_out: str) -> FitwrightError:
        return FitwrightError(
            f"{self.source.name}, row {self.numbers[row]}, column {quoted(column)}: "
            f"{quoted(self.cells.column(column)[int(row)].as_py())} {what}. {way_out}"
        )

    def check_cell_sizes(self) -> None:
        for name, cells in zip(self.cells.schema.names, self.cells.columns, strict=True):
            if is_text(cells) and cells.get_total_buffer_size() > MOST_CELL_BYTES:
                row = pc.index(pc.greater(pc.binary_length(cells), MOST_CELL_BYTES), True).as_py()
                if row >= 0:
                    raise self.unreadable(
                        name,
                        row,
                        f"is over the limit of {MOST_CELL_BYTES:,} bytes for a cell",
                        "Shorten it, or look for a quote that is never closed.",
                    )


def is_text(cells: pa.Array) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def _folded(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name).casefold().replace("_", "")
    return "".join(plain.split())


def column_names(header: Sequence[object], source: str) -> list[str]:
    """Trimmed, distinct names. A blank one is called by its place."""
    if len(header) > MOST_COLUMNS:
        raise FitwrightError(
            f"{source} has {len(header):,} columns, over the limit of {MOST_COLUMNS:,}. "
            "Select or combine columns first."
        )
    names = [
        ("" if name is None else str(name)).strip() or f"column_{place}"
        for place, name in enumerate(header, 1)
    ]
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise FitwrightError(
            f"{source} has a duplicated column name: {listing(repeated)}. Give each column its own."
        )
    return names
