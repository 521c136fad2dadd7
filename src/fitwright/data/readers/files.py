"""Parquet, Excel and JSON files, and the choice of reader by file name."""

import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from fitwright.core.errors import FitwrightError, listing, unknown
from fitwright.data.readers import conll, squad, text
from fitwright.data.readers.delimited import CELLS_PER_BATCH, read_delimited
from fitwright.data.readers.grid import find_header, is_blank
from fitwright.data.readers.memory import from_columns, from_records, keys_of
from fitwright.data.source import ReadOptions, Source, column_names

Reader: TypeAlias = Callable[[Path, ReadOptions], Iterator[pa.RecordBatch]]
RECORDS_PER_BATCH = 50_000


def _parquet(path: Path, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
        header = file.schema_arrow.names
        width = len(column_names(header, path.name))
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        kept = [name for name in header if not (name in index and name.startswith("__index_level"))]
        for batch in file.iter_batches(max(1000, CELLS_PER_BATCH // max(width, 1)), columns=kept):
            yield from_columns(kept, batch.columns, path.name)


def _workbook(path: Path, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

    def plain(cell: Any) -> Any:
        if isinstance(cell, CellError):
            return cell.value
        if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
            return int(cell)  # a workbook keeps every number as a float
        return None if cell == "" else cell

    try:
        with CalamineWorkbook.from_path(path) as book:
            if options.sheet not in (None, *book.sheet_names):
                raise unknown("sheet", options.sheet, book.sheet_names, path.name)
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            named = [options.sheet] if options.sheet else shown
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in named]
    except CalamineError as error:
        raise FitwrightError(f"Cannot read {path.name} as a workbook: {error}.") from None
    largest = max(sheet.height * sheet.width for sheet in sheets)
    # A sheet of notes beside the table is no rival; a second table is.
    filled = [sheet for sheet in sheets if sheet.height * sheet.width > largest / 20] or sheets[:1]
    if len(filled) > 1:
        raise FitwrightError(
            f"{path.name} has data on several sheets: {listing(sheet.name for sheet in filled)}. "
            "Choose one with --set sheet=NAME."
        )
    rows = filled[0].to_python(skip_empty_area=options.header_row is None, preserve_errors=True)
    header = find_header(rows, options.header_row, path.name)
    body = [[plain(cell) for cell in row] for row in rows[header + 1 :] if not is_blank(row)]
    if body:
        names = [plain(cell) for cell in rows[header]]
        yield from_columns(names, map(list, zip(*body, strict=True)), path.name)


def _json(path: Path, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    if squad.is_squad(path, options):
        yield from squad.read_squad(path, options)
        return
    # A key may first appear far down the file, and every batch must have the same columns.
    keys = keys_of(_records(path, options))
    records = _records(path, options)
    while chunk := list(islice(records, RECORDS_PER_BATCH)):
        yield from_records(chunk, keys, path.name)


def _records(path: Path, options: ReadOptions) -> Iterator[dict[str, Any]]:
    """The objects of a file that has one on each line, or one array of them."""
    with text.opened(path, options.encoding) as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            is_array = line.lstrip().startswith("[")
            try:
                records = json.loads(line + file.read()) if is_array else [json.loads(line)]
            except json.JSONDecodeError as error:
                where = number + error.lineno - 1 if is_array else number
                raise FitwrightError(
                    f"{path.name}, line {where}: not valid JSON ({error.msg}). "
                    "Write one object on each line, or one array of objects."
                ) from None
            except RecursionError:
                raise FitwrightError(f"{path.name}, line {number}: it nests too deeply.") from None
            if not all(isinstance(record, dict) for record in records):
                raise FitwrightError(f"{path.name}, line {number}: each row must be a JSON object.")
            yield from records


_READERS: dict[str, Reader] = {
    **dict.fromkeys([".parquet", ".pq"], _parquet),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], _workbook),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _json),
    **dict.fromkeys(conll.ENDINGS, conll.read_conll),
}
_DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data", "")
ENDINGS = (*_DELIMITED[:-1], *_READERS)


def format_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_file(path: Path, options: ReadOptions, reader: Reader | None = None) -> Source:
    if not path.is_file():
        raise FitwrightError(f"{path} does not exist. Give the path of a data file or folder.")
    if path.stat().st_size == 0:
        raise FitwrightError(f"{path} is empty. Give a file that has data.")
    ending = format_of(path)
    if not reader and ending not in (*_DELIMITED, *_READERS):
        raise FitwrightError(
            f"Cannot tell how to read {path.name}. Tables end in {listing(ENDINGS, 30)}."
        )
    with naming_failures(path):
        if reader := reader or _READERS.get(ending):
            source = Source(path.name, reader(path, options), options)
        else:
            source = read_delimited(path, options)
    source.batches = _guarded(source.batches, path)
    return source


def _guarded(batches: Iterator[pa.RecordBatch], path: Path) -> Iterator[pa.RecordBatch]:
    with naming_failures(path):
        filled = filter(len, batches)
        if (first := next(filled, None)) is None:
            raise FitwrightError(f"{path.name} has no rows of data.")
        yield from chain([first], filled)


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise text.unknown_encoding(path.name, "UTF-8") from None
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        raise FitwrightError(f"Cannot read {path.name}: {error}") from None
