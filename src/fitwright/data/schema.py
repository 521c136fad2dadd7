"""The stored kind of each column, and the reading of raw rows into features."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.errors import FitwrightError, listing
from fitwright.core.stored import stored
from fitwright.data import dates, levels, words
from fitwright.data.cells import as_strings
from fitwright.data.media.collection import LABEL
from fitwright.data.media.decoded import Form, Media, decode
from fitwright.data.numbers import POINT, read_numbers
from fitwright.data.reading import SHEET_OF_MEDIA, sheets
from fitwright.data.source import Sheet, Source

Kind = Literal["number", "category", "date", "text", "image", "audio", "identifier", "constant"]


@dataclass(frozen=True)
class Features:
    """Rows in the form that learners take. Reading them involved no statistics."""

    numbers: Matrix  # float64, NaN for a gap
    codes: Matrix  # int32, one column for each category
    texts: tuple[Any, ...]  # a sparse row-by-term matrix for each text
    media: Media | None = None
    strings: tuple[pa.Array, ...] = ()  # the cells of each column of the kind "text"
    # Encoders leave their output here, so that models which share one run it once.
    encoded: dict[object, Matrix] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Rows | slice) -> "Features":
        texts = tuple(text[rows] for text in self.texts)
        media = None if self.media is None else self.media.take(rows)
        strings = (
            each[rows] if isinstance(rows, slice) else each.take(rows) for each in self.strings
        )
        return Features(self.numbers[rows], self.codes[rows], texts, media, tuple(strings))

    @property
    def is_readable(self) -> Array:
        return np.ones(len(self), bool) if self.media is None else self.media.is_readable

    def checksum(self) -> int:
        windows = [] if self.media is None else [self.media.windows(np.arange(len(self)))]
        arrays = (np.nan_to_num(self.numbers, nan=0.5), self.codes, *windows)
        texts = (text.encode() for column in self.strings for text in column.to_pylist())
        return zlib.crc32(b"".join([*(array.tobytes() for array in arrays), *texts]))

    @staticmethod
    def join(parts: Sequence["Features"]) -> "Features":
        from scipy.sparse import vstack

        texts = zip(*(part.texts for part in parts), strict=True)
        media = [part.media for part in parts if part.media is not None]
        return Features(
            np.vstack([part.numbers for part in parts]),
            np.vstack([part.codes for part in parts]),
            tuple(vstack(pieces, format="csr") for pieces in texts),
            Media.join(media) if media else None,
            tuple(map(pa.concat_arrays, zip(*(part.strings for part in parts), strict=True))),
        )


@stored("column")
class Column:
    name: str
    kind: str  # a Kind, "dropped" by the user, a "leak", or its role: "group" or "weight"
    levels: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()  # of a text, or of a category whose levels are phrases
    spelling: str | None = None  # the decimal mark or date order that training showed
    form: Form | None = None  # what its images or recordings are decoded to

    @property
    def is_input(self) -> bool:
        return self.kind in ("number", "category", "date", "text", "image", "audio")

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

    @cached_property
    def passages(self) -> list[Column]:
        """Free text, as opposed to categories whose levels are phrases."""
        return [column for column in self.inputs if column.kind == "text"]

    @cached_property
    def medium(self) -> Column | None:
        """The column of images or recordings."""
        return next((column for column in self.inputs if column.form), None)

    def sheets(self, source: Source, target: Sequence[str] = ()) -> Iterator[Sheet]:
        """Of a size that can be read at once."""
        self.adopt(source, target)
        return sheets(source, SHEET_OF_MEDIA) if self.medium else sheets(source)

    def adopt(self, source: Source, target: Sequence[str]) -> None:
        """Make a collection's columns answer to this model's names."""
        if collection := source.collection:
            if not self.medium or collection.kind not in (None, self.medium.kind):
                wanted = self.medium.form.noun if self.medium and self.medium.form else "a table"
                raise FitwrightError(
                    f"This model takes {wanted}, which {source.name} does not hold."
                )
            source.aliases[self.medium.name] = collection.column
            if len(target) == 1 and collection.labels is not None:
                source.aliases[target[0]] = LABEL

    def read(self, sheet: Sheet, way_out: str = "", media: Media | None = None) -> Features:
        """`media` are the sheet's files, if they have been decoded before."""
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
        if media is None and self.medium and self.medium.form:
            items = cells(found[self.medium.name]).to_pylist()
            media = decode(self.medium.form, sheet.source.shelf, items)
        strings = tuple(as_strings(cells(found[column.name])) for column in self.passages)
        return Features(numbers, codes, tuple(texts), media, strings)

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
        # "ID" cannot stand in for "id".
        others = {None, *(column.name for column in self.columns)} - {
            *sheet.source.aliases.values()
        }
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
            Media.blank(self.medium.form) if self.medium and self.medium.form else None,
            (as_strings(nothing),) * len(self.passages),
        )

    def mixed(self, rows: Features, donors: Features, columns: Sequence[Column]) -> Features:
        """`rows`, but with the values that `donors` have in `columns`."""
        chosen = set(columns)
        texts = zip(self.texts, donors.texts, rows.texts, strict=True)
        strings = zip(self.passages, donors.strings, rows.strings, strict=True)
        return Features(
            np.where([c in chosen for c in self.number_owners], donors.numbers, rows.numbers),
            np.where([c in chosen for c in self.categories], donors.codes, rows.codes),
            tuple(theirs if column in chosen else ours for column, theirs, ours in texts),
            (donors if self.medium in chosen else rows).media,
            tuple(theirs if column in chosen else ours for column, theirs, ours in strings),
        )
