"""CSV and its kin. Every cell is read as text; what it means is decided by its column."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fitwright.core.errors import FitwrightError
from fitwright.data.limits import MOST_CELL_BYTES
from fitwright.data.readers import text
from fitwright.data.readers.grid import ROWS_EXAMINED, find_header, is_blank
from fitwright.data.source import ReadOptions, Source, column_names

SEPARATORS = "\t;|,"  # the comma last: it loses ties, being the likeliest to occur inside cells
CELLS_PER_BATCH = 1_000_000


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True

    def rows(self, lines: Iterable[str], strict: bool = False) -> Any:
        csv.field_size_limit(max(csv.field_size_limit(), MOST_CELL_BYTES))
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.separator != " ",
            strict=strict,
        )

    def regularity(self, lines: list[str]) -> float:
        """The share of rows with the usual number of cells, if that number is more than one."""
        widths: Counter[int] = Counter()
        try:
            for row in self.rows(lines, strict=self.separator == "\t"):
                widths[len(row)] += not is_blank(row)
        except csv.Error:
            widths[0] += 1
        regular = max((count for width, count in widths.items() if width > 1), default=0)
        is_rare = regular < min(widths[1], 2 + widths.total() // 10)
        return 0 if is_rare or not regular else regular / widths.total()


@dataclass(frozen=True)
class Layout:
    path: Path
    encoding: str
    dialect: Dialect
    names: list[str]
    lines_before_data: int


def read_delimited(path: Path, options: ReadOptions) -> Source:
    with text.open_bytes(path) as file:
        head = file.read(text.HEAD_BYTES)
    encoding = text.encoding_of(head, options.encoding, path.name)
    with text.open_text(path, encoding) as file:
        lines = _first_lines(file, path.name, encoding)
    dialect = _dialect(lines, options.separator)
    reader = dialect.rows(lines)
    rows, ends = [], []
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error as error:
        raise _malformed(path.name, reader.line_num, error) from None
    if lines and lines[0].lower().startswith("sep="):
        rows[0] = []
    header = find_header(rows, options.header_row, path.name)
    widths = Counter(len(row) for row in rows[header + 1 :] if not is_blank(row))
    usual = max(widths, key=widths.__getitem__, default=0)
    names = column_names(_widened(rows[header], rows[header + 1 :], usual), path.name)
    layout = Layout(path, encoding, dialect, names, ends[header])
    # Arrow is ten times faster; the standard library also takes `a, "b"` and names bad lines.
    plain = usual == len(names) > 1 and not any(f'{dialect.separator} "' in line for line in lines)
    read = _with_arrow if plain and len(head) == text.HEAD_BYTES else _with_standard_library
    return Source(path.name, read(layout), options, dialect.separator, encoding)


def _first_lines(file: Any, name: str, encoding: str) -> list[str]:
    try:
        return list(islice(iter(lambda: file.readline(text.HEAD_BYTES * 4), ""), ROWS_EXAMINED))
    except UnicodeError:
        raise text.unknown_encoding(name, encoding) from None


def _dialect(lines: list[str], stated: str | None) -> Dialect:
    separator = "\t" if stated in ("tab", "\\t") else stated
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise FitwrightError(f"The separator must be one character or 'tab', not {stated!r}.")
    is_one_name = len(lines) > 1 and not set(lines[0]) & set(SEPARATORS)
    if (
        not separator
        and is_one_name
        and all(re.fullmatch(r"-?\d+,\d+\s*", line) for line in lines[1:])
    ):
        return Dialect(";")  # one column of numbers like 1,5
    dialects = [Dialect(candidate) for candidate in separator or SEPARATORS]
    if separator in (None, "\t"):
        dialects.append(Dialect("\t", quoted=False))  # many tools write TSV with bare quotes
    best = max(dialects, key=lambda dialect: dialect.regularity(lines))
    return best if best.regularity(lines) else Dialect(separator or ",")


def _widened(header: list[str], rows: list[list[str]], width: int) -> list[str]:
    """The header, with blank names added where only the data rows end in a separator."""
    trailing = all(is_blank(row[len(header) :]) for row in rows)
    return header + [""] * (width - len(header)) if trailing else header


def _with_standard_library(layout: Layout) -> Iterator[pa.RecordBatch]:
    rows = _checked_rows(layout)
    while chunk := list(islice(rows, CELLS_PER_BATCH // len(layout.names))):
        columns = (pa.array(column, pa.string()) for column in zip(*chunk, strict=True))
        gap = pa.scalar(None, pa.string())
        cells = [pc.if_else(pc.equal(column, ""), gap, column) for column in columns]
        yield pa.RecordBatch.from_arrays(cells, layout.names)


def _checked_rows(layout: Layout) -> Iterator[list[str]]:
    name, width = layout.path.name, len(layout.names)
    with text.open_text(layout.path, layout.encoding) as file:
        reader = layout.dialect.rows(islice(file, layout.lines_before_data, None), strict=True)
        line = layout.lines_before_data + 1
        try:
            for row in reader:
                # In a file of one column, "" is the only way to write a gap.
                if "".join(row).strip() or len(row) == width == 1:
                    if len(row) < width or not is_blank(row[width:]):
                        raise _ragged(layout, f"line {line}", len(row))
                    yield row[:width]
                line = layout.lines_before_data + reader.line_num + 1
        except csv.Error as error:
            raise _malformed(name, line, error) from None
        except UnicodeError:
            raise text.unknown_encoding(name, layout.encoding) from None


def _with_arrow(layout: Layout) -> Iterator[pa.RecordBatch]:
    separator, is_checked = layout.dialect.separator, False
    try:
        with text.open_bytes(layout.path) as file:
            for batch in pyarrow.csv.open_csv(
                file,
                pyarrow.csv.ReadOptions(
                    column_names=layout.names,
                    skip_rows=layout.lines_before_data,
                    encoding=layout.encoding.removesuffix("-sig"),
                    block_size=text.HEAD_BYTES * (1 + len(layout.names) // 250),
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    quote_char='"' if layout.dialect.quoted else False,
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: (
                        "error" if row.text.replace(separator, "").strip() else "skip"
                    ),
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(layout.names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            ):
                if not is_checked and _may_have_swallowed_rows(batch, separator):
                    is_checked = all(_checked_rows(layout))
                yield _without_blank_rows(batch)
    except (pa.ArrowInvalid, UnicodeError) as error:
        all(_checked_rows(layout))  # raises, naming the line
        raise FitwrightError(f"Cannot read {layout.path.name}: {error}") from None


def _may_have_swallowed_rows(batch: pa.RecordBatch, separator: str) -> bool:
    """Arrow takes a quote that is never closed for a cell of many lines, shaped like rows."""
    mark = f"\\x{{{ord(separator):x}}}"
    like_a_row = f"\n([^\n{mark}]*{mark}){{{min(batch.num_columns - 1, 20)}}}"
    texts = ((cells, np.frombuffer(cells.buffers()[2] or b"", np.uint8)) for cells in batch.columns)
    several_lines = (cells for cells, data in texts if (data == ord("\n")).any())
    return any(
        pc.any(pc.match_substring_regex(cells, like_a_row)).as_py() for cells in several_lines
    )


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    blank = np.ones(len(batch), bool)
    for cells in batch.columns:
        spaces = pc.fill_null(pc.utf8_is_space(cells), True)
        blank &= spaces.to_numpy(zero_copy_only=False)
        if not blank.any():
            return batch
    return batch.filter(~blank)


def _ragged(layout: Layout, where: str, width: int) -> FitwrightError:
    return FitwrightError(
        f"{layout.path.name}, {where}: {width} cells, where the header has {len(layout.names)}. "
        f"Remove the line if it is a note, or quote cells that contain {layout.dialect.separator!r}"
        ". If the layout was misjudged, use --set separator=... or --set header_row=..."
    )


def _malformed(name: str, line: int, error: csv.Error) -> FitwrightError:
    cause = (
        f"a cell is over the limit of {MOST_CELL_BYTES:,} bytes, or a quote is never closed"
        if "field limit" in str(error)
        else "a quote is never closed, or text follows a closing quote"
    )
    return FitwrightError(f"{name}, line {line}: {cause}. Correct the line.")
