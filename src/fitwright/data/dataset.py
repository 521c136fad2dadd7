"""A sheet, with a role for each column, read into what learning needs."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.errors import FitwrightError, listing, quoted
from fitwright.data.dates import read_dates
from fitwright.data.kinds import WAY_OUT, infer_column, written_as
from fitwright.data.levels import MISSING, factorize
from fitwright.data.media.decoded import FORMS, form_for
from fitwright.data.media.finding import medium_of
from fitwright.data.numbers import read_numbers
from fitwright.data.schema import Column, Features, Kind, Schema
from fitwright.data.source import Sheet
from fitwright.data.target import Target


@dataclass(frozen=True)
class Dataset:
    """The labelled rows of one source."""

    features: Features
    y: Matrix
    weight: Array
    sheet: Sheet

    def __len__(self) -> int:
        return len(self.y)

    def readable(self) -> "Dataset":
        """Without the rows whose image or recording cannot be read. Those are named."""
        if (media := self.features.media) is None or media.is_readable.all():
            return self
        rows, source = np.flatnonzero(media.is_readable), self.sheet.source
        if not len(rows):
            raise FitwrightError(f"Nothing in {source.name} can be read: {media.unreadable()}.")
        source.note(
            f"Skipped {len(self) - len(rows):,} of the {media.form.noun} in {source.name}: "
            f"{media.unreadable(20)}."
        )
        return self.take(rows)

    def take(self, rows: Rows) -> "Dataset":
        return Dataset(
            self.features.take(rows), self.y[rows], self.weight[rows], self.sheet.take(rows)
        )


def has_target(sheet: Sheet, schema: Schema, target: Target) -> bool:
    """An input that is spelled nearly like the target does not stand in for it."""
    inputs = {column.name for column in schema.inputs}
    return all(sheet.find(name) not in (None, *inputs) for name in target.names)


def labelled(sheet: Sheet, target: Target, weight: str | None) -> tuple[Sheet, Matrix, Array]:
    """The rows that have a target and some weight, with those two."""
    truth, known = target.read(sheet)
    if not known.all():
        sheet, truth = sheet.take(np.flatnonzero(known)), truth[known]
    weights = np.ones(len(sheet)) if weight is None else read_weights(sheet, weight)
    if not (counted := weights > 0).all():
        sheet, truth, weights = (
            sheet.take(np.flatnonzero(counted)),
            truth[counted],
            weights[counted],
        )
    return sheet, target.encode(truth), weights


def read_dataset(sheet: Sheet, schema: Schema, target: Target, weight: str | None) -> Dataset:
    rows, y, weights = labelled(sheet, target, weight)
    if not len(rows):
        raise FitwrightError(
            f"No row of {sheet.source.name} has a value for {listing(target.names)}."
        )
    return Dataset(schema.read(rows), y, weights, rows).readable()


def read_weights(sheet: Sheet, wanted: str) -> Array:
    name = sheet.require(wanted, "weight column")
    weights = read_numbers(sheet, name)
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise sheet.unreadable(name, int(bad.argmax()), "is not a weight", "Use 0 or more.")
    return weights


def media_columns(
    sheet: Sheet, aside: Collection[str], kinds: Mapping[str, Kind]
) -> dict[str, str]:
    """The kind of each column that holds or names images or recordings."""
    names = (name for name in sheet.cells.schema.names if name not in aside)
    found = {name: kinds.get(name) or medium_of(sheet, name) for name in names}
    return {name: kind for name, kind in found.items() if kind and kind in FORMS}


def infer_schema(
    sheet: Sheet,
    targets: Sequence[str],
    roles: Mapping[str, str],
    kinds: Mapping[str, Kind],
    side: int = 0,
) -> tuple[Schema, Features]:
    """`roles` names the columns that are set aside, and why. Images are cut down to `side`."""

    def column(name: str) -> Column:
        if name in roles:
            return Column(name, roles[name])
        if (kind := kinds.get(name)) not in FORMS:
            return infer_column(sheet, name, kind)
        source, cells = sheet.source, sheet.cells.column(name).to_pylist()
        return Column(name, kind, form=form_for(kind, source.shelf, cells, side, source.name))

    columns = tuple(column(name) for name in sheet.cells.schema.names if name not in targets)
    schema = Schema(columns, sheet.source.options.missing)
    if not (schema.number_owners or schema.categories or schema.passages or schema.medium):
        unused = "; ".join(f"{quoted(column.name)} is {column.kind}" for column in columns[:8])
        raise FitwrightError(
            f"{sheet.source.name} has no column to learn from besides the target. {unused}. "
            "Use --set kinds=NAME:KIND if a column was misjudged."
        )
    return schema, schema.read(sheet, WAY_OUT)


def read_groups(sheet: Sheet, name: str) -> Array:
    """A number for each group. A row without a group is a group of its own."""
    levels, groups = factorize(sheet.cells.column(name))
    alone = groups == (levels.index(MISSING) if MISSING in levels else -1)
    return np.where(alone, len(levels) + np.arange(len(groups)), groups)


def read_times(sheet: Sheet, name: str) -> Array:
    way_out = "Every row needs a date or a number in the order column."
    times = (read_dates if written_as(sheet, name) == "date" else read_numbers)(sheet, name)
    if (gaps := ~np.isfinite(times)).any():
        raise sheet.unreadable(name, int(gaps.argmax()), "gives no place in the order", way_out)
    return np.asarray(times)


def refuse_totals(sheet: Sheet) -> None:
    """A spreadsheet's closing row of totals would be learned as one enormous example."""
    last = sheet.cells.slice(len(sheet) - 1).to_pylist()[0]
    for name, value in last.items():
        if re.fullmatch(
            r"(?i)\s*((grand )?totals?|sum(me)?|gesamt|[合總总][計计]):?\s*", str(value)
        ):
            levels, of_cell = factorize(sheet.cells.column(name))
            if (of_cell == of_cell[-1]).sum() == 1 and len(levels) > 1:
                raise sheet.unreadable(
                    name, len(sheet) - 1, "marks a row of totals, not an example", "Remove the row."
                )
