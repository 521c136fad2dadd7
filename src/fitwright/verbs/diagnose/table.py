"""The columns of a case's rows, in the forms that questions about them need."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitwright.core.arrays import Array, Rows
from fitwright.data.cells import as_text, decoded
from fitwright.data.dataset import read_groups, read_times
from fitwright.data.levels import UNSEEN
from fitwright.data.schema import Column, Features, Schema
from fitwright.data.source import Sheet, is_text
from fitwright.report.blocks import figure


@dataclass(frozen=True)
class Bins:
    codes: Array  # for every row of the case
    label: Callable[[int], str]
    count: int


@dataclass(frozen=True)
class Table:
    schema: Schema
    features: Features
    sheets: tuple[Sheet, ...]  # laid end to end, like the features
    group: str | None
    order: str | None
    trusted: tuple[str, ...]  # columns that the user vouches for
    is_literal: bool = False  # the model takes "Male" and "MALE" for different levels
    # Of images and the like: columns that only describe them, and the same number for copies.
    traits: tuple[str, ...] = ()
    alike: Array | None = None

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {column.name: column for column in self.schema.inputs}

    @cached_property
    def values(self) -> dict[str, Array]:
        """A number, a date's day, a category's code, or how many known words a text has."""
        schema, features = self.schema, self.features
        texts = (np.diff(text.indptr).astype(float) for text in features.texts)
        pairs = [
            *zip(schema.texts, texts, strict=True),
            *zip(schema.categories, self._codes, strict=True),
            *zip(schema.number_owners[::-1], features.numbers.T[::-1], strict=True),
        ]
        found = {column.name: values for column, values in pairs}  # the last of a name stays
        return {name: found[name] for name in self.columns if name in found}

    @property
    def _codes(self) -> list[Array]:
        codes = list(self.features.codes.T)
        if self.is_literal and len(self.sheets) > 1:
            for place, column in enumerate(self.schema.categories):
                cells = self._cells(column.name)
                is_known = pc.is_in(cells, cells[: len(self.sheets[0])]).to_numpy(False)
                if is_text(decoded(self.sheets[0].cells.column(column.name))):
                    codes[place] = np.where(is_known, codes[place], UNSEEN)
        return codes

    def is_category(self, name: str) -> bool:
        return self.columns[name].kind == "category"

    def bins(self, name: str, rows: Rows, count: int) -> Bins:
        """About `count` groups of values that are equally common among `rows`."""
        column, values = self.columns[name], self.values[name]
        if self.is_category(name):
            sizes = np.bincount(values[rows], minlength=len(column.levels) + 1)
            common = np.argsort(-sizes, kind="stable")[: min(count, np.count_nonzero(sizes))]
            places = np.where(sizes, len(common), len(common) + 1)
            places[common] = np.arange(len(common))
            levels = ("unknown", *column.levels)
            names = [levels[code] or "missing" for code in common] + ["a rare level", "a new level"]
            return Bins(places[values], names.__getitem__, len(names))
        finite = np.sort(values[rows][np.isfinite(values[rows])])
        finite = finite if len(finite) else np.zeros(1)
        cuts, sizes = np.unique(finite, return_counts=True)
        if len(cuts) > count:
            mode = cuts[sizes.argmax()]  # a column of mostly zeros must still show its other values
            rest = finite[finite != mode] if sizes.max() > len(finite) / 3 else finite
            cuts = rest[np.linspace(0, len(rest) - 1, count + 1).astype(int)]
            cuts = np.unique(cuts if rest is finite else np.append(cuts, mode))
        edges = np.append(np.nextafter(cuts[0], -np.inf), cuts)  # the least value has its own bin
        codes = np.where(np.isfinite(values), np.searchsorted(edges, values), len(edges) + 1)

        def label(code: int) -> str:
            spelled = [_spelled(column, cut) for cut in cuts]
            starts = finite[np.searchsorted(finite, cuts[:-1], "right")]
            spans = (
                last if start == cut else f"{_spelled(column, start)} to {last}"
                for start, cut, (_, last) in zip(starts, cuts[1:], pairwise(spelled), strict=True)
            )
            return [f"below {spelled[0]}", spelled[0], *spans, f"above {spelled[-1]}", "missing"][
                code
            ]

        return Bins(codes, label, len(edges) + 2)

    def sheets_of(self, rows: Rows) -> list[Sheet]:
        """For rows in rising order."""
        ends = np.cumsum([len(sheet) for sheet in self.sheets])
        parts = zip(
            self.sheets, ends, np.split(rows, np.searchsorted(rows, ends[:-1])), strict=True
        )
        return [sheet.take(part - (end - len(sheet))) for sheet, end, part in parts if len(part)]

    def groups(self, name: str) -> Array:
        """A number for each row's group. Where a sheet lacks the column, every row is new."""
        cells = pa.record_batch({name: self._cells(name)})
        return read_groups(Sheet(self.sheets[0].source, cells, np.arange(len(cells))), name)

    def _cells(self, name: str) -> pa.Array:
        parts = [
            as_text(sheet.cells.column(found))
            if (found := sheet.find(name))
            else pa.nulls(len(sheet))
            for sheet in self.sheets
        ]
        return pa.concat_arrays([part.cast(pa.large_string()) for part in parts])

    def times(self, name: str) -> Array:
        """Where a sheet lacks the column, its rows are taken to come last."""
        return np.concatenate(
            [
                read_times(sheet, found) if (found := sheet.find(name)) else [np.inf] * len(sheet)
                for sheet in self.sheets
            ]
        )


def _spelled(column: Column, value: float) -> str:
    if column.kind == "date":
        return str(np.datetime64(int(value), "D"))
    return figure(value) + " known words" * (column.kind == "text")
