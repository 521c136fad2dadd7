"""The stored kind of each column, and the reading of raw rows into features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.errors import FitwrightError, listing
from fitwright.core.stored import stored
from fitwright.data import dates, levels, words
from fitwright.data.numbers import POINT, read_numbers
from fitwright.data.source import Sheet

Kind = Literal["number", "category", "date", "text", "identifier", "constant"]


@dataclass(frozen=True)
class Features:
    """Rows in the form that learners take. Reading them involved no statistics."""

    numbers: Matrix  # float64, NaN for a gap
    codes: Matrix  # int32, one column for each category
    texts: tuple[Any, ...]  # a sparse row-by-term matrix for each text
    # Encoders leave their output here, so that models which share one run it once.
    encoded: dict[object, Matrix] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Rows | slice) -> "Features":
        texts = tuple(text[rows] for text in self.texts)
        return Features(self.numbers[rows], self.codes[rows], texts)

    @staticmethod
    def join(parts: Sequence["Features"]) -> "Features":
        from scipy.sparse import vstack

        texts = zip(*(part.texts for part in parts), strict=True)
        return Features(
            np.vstack([part.numbers for part in parts]),
            np.vstack([part.codes for part in parts]),
            tuple(vstack(pieces, format="csr") for pieces in texts),
        )


@stored("column")
class Column:
    name: str
    kind: str  # a Kind, "dropped" by the user, a "leak", or its role: "group" or "weight"
    levels: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()  # of a text, or of a category whose levels are phrases
    spelling: str | None = None  # the decimal mark or date order that training showed

    @property
    def is_input(self) -> bool:
        return self.kind in ("number", "category", "date", "text")

    @property
    def number_names(self) -> list[str]:
        if self.kind == "date":
            return [f"{self.name} ({part})" for part in dates.PARTS]
        return [self.name] if self.kind == "number" else []

    @cached_property
    def level_book(self) -> dict[str, int]:
        return levels.code_book(self.levels)

    @cached_property
    def term_book(self) -> dict[str, int]:
        return {term: place for place, term in enumerate(self.terms)}


@stored("schema")
class Schema:
    columns: tuple[Column, ...]  # every column but the target, in training order
    missing: tuple[str, ...] = ()  # the user's own words for "no value"

    @cached_property
    def inputs(self) -> list[Column]:
        """By name, so that the order of a file's columns cannot change the model."""
        used = (column for column in self.columns if column.is_input)
        return sorted(used, key=lambda column: (column.name.casefold(), column.name))

    @cached_property
    def number_owners(self) -> list[Column]:
        return [column for column in self.inputs for _ in column.number_names]

    @cached_property
    def categories(self) -> list[Column]:
        return [column for column in self.inputs if column.levels]

    @cached_property
    def texts(self) -> list[Column]:
        return [column for column in self.inputs if column.terms]

    def read(self, sheet: Sheet, way_out: str = "") -> Features:
        found, options = self._locate(sheet), sheet.source.options
        if not set(self.missing) <= set(options.missing):
            sheet.source.options = replace(options, missing=options.missing + self.missing)
        numbers = np.empty((len(sheet), len(self.number_owners)), order="F")
        codes = np.empty((len(sheet), len(self.categories)), np.int32, order="F")
        place = 0
        for column in self.inputs:
            name = found[column.name]
            if column.kind == "number":
                # Rows in memory belong to no file, so their neighbours must not decide for them.
                mark = (column.spelling or POINT) if sheet.source.in_memory else None
                numbers[:, place] = read_numbers(sheet, name, mark, way_out)
                place += 1
            elif column.kind == "date":
                seconds = dates.read_dates(sheet, name, column.spelling, way_out)
                numbers[:, place : place + len(dates.PARTS)] = dates.calendar_parts(seconds)
                place += len(dates.PARTS)
        cells = sheet.cells.column
        for place, column in enumerate(self.categories):
            codes[:, place] = levels.read_codes(cells(found[column.name]), column.level_book)
        texts = (words.read_terms(cells(found[text.name]), text.term_book) for text in self.texts)
        return Features(numbers, codes, tuple(texts))

    def _locate(self, sheet: Sheet) -> dict[str, str]:
        names = sheet.cells.schema.names
        if sheet.source.positional:
            if sheet.source.positional != len(self.columns):
                raise FitwrightError(
                    f"The array does not have the model's {len(self.columns)} columns: "
                    f"{listing(column.name for column in self.columns)}."
                )
            return {column.name: name for column, name in zip(self.columns, names, strict=False)}
        present = set(names)
        found = {c.name: c.name if c.name in present else sheet.find(c.name) for c in self.inputs}
        others = {None, *(column.name for column in self.columns)}  # "ID" cannot stand in for "id"
        if absent := [name for name, match in found.items() if match != name and match in others]:
            raise FitwrightError(
                f"The model needs the column{'s' * (len(absent) > 1)} {listing(absent)}, missing "
                f"from {sheet.source.name}, which has {listing(names)}. A column may be empty, "
                f"but it must be there.{sheet.source.header_hint}"
            )
        return {name: match for name, match in found.items() if match is not None}

    def blank_row(self) -> Features:
        nothing = pa.nulls(1)
        return Features(
            np.full((1, len(self.number_owners)), np.nan),
            np.full((1, len(self.categories)), levels.UNSEEN, np.int32),
            tuple(words.read_terms(nothing, text.term_book) for text in self.texts),
        )

    def mixed(self, rows: Features, donors: Features, columns: Sequence[Column]) -> Features:
        """`rows`, but with the values that `donors` have in `columns`."""
        chosen = set(columns)
        texts = zip(self.texts, donors.texts, rows.texts, strict=True)
        return Features(
            np.where([c in chosen for c in self.number_owners], donors.numbers, rows.numbers),
            np.where([c in chosen for c in self.categories], donors.codes, rows.codes),
            tuple(theirs if column in chosen else ours for column, theirs, ours in texts),
        )
