"""Any input as a stream of sheets."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fitwright.core.errors import FitwrightError
from fitwright.data.media.finding import collection_of, shelf_of
from fitwright.data.readers.memory import array_table, from_columns, named_table, without_torch
from fitwright.data.source import ReadOptions, Sheet, Source

SHEET_OF_MEDIA = 512  # rows whose files are decoded at a time


def open_source(data: Any, options: ReadOptions, name: str = "the data") -> Source:
    if isinstance(data, Sheet):  # rows that were read before, and are spelled as their source is
        return replace(data.source, batches=iter([data.cells]))
    if isinstance(data, WithTarget):
        return data.source(options, name)
    if collection := collection_of(data, options, name):
        return collection.source(options)
    if isinstance(data, str | os.PathLike):
        from fitwright.data.readers.files import read_file

        source = read_file(Path(data), options)
        source.shelf = shelf_of(Path(data), options)
        return source
    named = named_table(data, name)
    cells = array_table(data, name) if named is None else named
    if not len(cells):
        raise FitwrightError(f"There are no rows in {name}.")
    positional, shelf = cells.num_columns * (named is None), shelf_of(None, options)
    return Source(name, iter([cells]), options, in_memory=True, positional=positional, shelf=shelf)


def are_strings(data: Any) -> bool:
    """Whether it is a list, an array or a series of them, perhaps with gaps."""
    is_flat = isinstance(data, list | tuple) or getattr(data, "ndim", 0) == 1
    return (
        is_flat
        and any(isinstance(x, str) for x in data)
        and all(isinstance(x, str | float | None) for x in data)
    )


def as_images(data: Any) -> Any:
    """Where images are expected, a matrix is one grey image and no table."""
    return data[None, ..., None] if isinstance(data, np.ndarray) and data.ndim == 2 else data


@dataclass(frozen=True)
class WithTarget:
    """Inputs and target given apart, as in `(X, y)`."""

    inputs: Any
    target: Any
    names: Sequence[str] | None = None  # what to call the target's columns

    @staticmethod
    def if_pair(data: Any, names: Sequence[str] | None = None) -> Any:
        is_pair = isinstance(data, tuple) and len(data) == 2 and not isinstance(data[0], dict)
        return WithTarget(data[0], data[1], names) if is_pair else data

    @cached_property
    def target_cells(self) -> pa.RecordBatch:
        target = without_torch(self.target)
        if isinstance(target, pa.Array | pa.ChunkedArray) or np.ndim(target) == 1:
            name = getattr(target, "name", None) or "target"
            cells = from_columns([name], [target], "the target")
        elif (cells := named_table(target, "the target")) is None:
            cells = array_table(target, "the target")
            cells = cells.rename_columns([f"target{place}" for place in range(cells.num_columns)])
        fits = self.names and len(self.names) == cells.num_columns
        return cells.rename_columns(list(self.names or ())) if fits else cells

    def source(self, options: ReadOptions, name: str) -> Source:
        is_texts = are_strings(self.inputs) and getattr(self.inputs, "name", None) is None
        is_texts = is_texts and not collection_of(self.inputs, options, name)
        source = open_source({"text": self.inputs} if is_texts else self.inputs, options, name)
        inputs, target = joined(list(source.batches)), self.target_cells
        if len(inputs) != len(target):
            raise FitwrightError(
                f"There are {len(inputs):,} rows in {source.name} but {len(target):,} targets."
            )
        header = inputs.schema.names + target.schema.names
        source.batches = iter([from_columns(header, inputs.columns + target.columns, source.name)])
        return source


def sheets(source: Source, most: int = 2**62) -> Iterator[Sheet]:
    done = source.rows_before
    for cells in (b.slice(at, most) for b in source.batches for at in range(0, len(b), most)):
        sheet = Sheet(source, cells, np.arange(done + 1, done + len(cells) + 1))
        sheet.check_cell_sizes()
        done += len(cells)
        yield sheet


def joined(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """One batch. A column whose type changed on the way becomes text."""
    if len(batches) == 1:
        return batches[0]
    columns = []
    for parts in zip(*(batch.columns for batch in batches), strict=True):
        types = {part.type for part in parts} - {pa.null()} or {pa.null()}
        common = types.pop() if len(types) == 1 else pa.string()
        common = pa.large_string() if common == pa.string() else common  # it may pass 2 GB
        columns.append(pa.concat_arrays([part.cast(common) for part in parts]))
    return pa.RecordBatch.from_arrays(columns, batches[0].schema.names)
