"""Images, texts and other tensors as a few columns, to put a table's questions to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.data.media import likeness
from fitwright.data.media.decoded import CHUNK
from fitwright.data.schema import Column, Features
from fitwright.data.text import likeness as text
from fitwright.model.diagnosis import Experiment
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.evidence import unpaired
from fitwright.verbs.diagnose.lab import Trial
from fitwright.verbs.diagnose.parting import FEWEST_HELD, Parting
from fitwright.verbs.diagnose.table import Table

NAMES = {
    "image": ("brightness", "contrast", "sharpness"),
    "audio": ("quietness", "dynamic range", "abruptness"),
    "codes": ("mean code", "spread of codes", "roughness"),
    "tensor": ("mean", "spread", "roughness"),
}
TONED = ("brightness", "mean")  # first traits of the inputs whose values can be put through a line
CROP = 48


def traits_of(pictures: Callable[[Rows], Array], count: int) -> Matrix:
    """For pictures laid out as (count, height, width, channels): a row of three traits for each."""

    def of(x: Array) -> Matrix:
        sparse = x[:, :: 1 + x.shape[1] // CROP, :: 1 + x.shape[2] // CROP].astype(np.float32)
        top, left = (max(length - CROP, 0) // 2 for length in x.shape[1:3])
        middle = x[:, top : top + CROP, left : left + CROP].astype(np.float32)
        steps = np.abs(np.diff(middle, axis=2 if x.shape[2] > 1 else 1)).reshape(len(x), -1)
        flat, unit = sparse.reshape(len(x), -1), 255 if x.dtype == np.uint8 else 1
        roughness = (
            steps.sum(axis=1)
            / max(steps.shape[1], 1)
            / (middle.reshape(len(x), -1).std(axis=1) + 1e-6)
        )
        return np.column_stack([flat.mean(axis=1) / unit, flat.std(axis=1) / unit, roughness])

    return np.vstack(
        [of(pictures(rows)) for rows in np.array_split(np.arange(count), 1 + count // CHUNK)]
    )


def described(case: Case) -> Case:
    """The case of a network, with traits in the place of its images, recordings or texts."""
    table, features = case.table, case.table.features
    if (media := features.media) is None:
        texts = list(
            map("\n".join, zip(*(each.to_pylist() for each in features.strings), strict=True))
        )
        return replace(case, table=of_texts(table, texts, case.train))
    traits, alike = traits_of(media.pictures, len(media)), likeness.copies(media.sketches)
    return replace(case, table=_with(table, NAMES[media.form.kind], traits, alike))


def of_texts(table: Table, texts: Sequence[str], train: Rows) -> Table:
    return _with(table, text.TRAITS, text.traits_of(texts, train), text.copies(texts))


def _with(table: Table, wished: Sequence[str], traits: Matrix, alike: Array) -> Table:
    taken = {name for sheet in table.sheets for name in sheet.cells.schema.names}
    names = [name + " (measured)" * (name in taken) for name in wished]
    columns = [
        column for column in table.schema.columns if not column.form and column.kind != "text"
    ]
    schema = replace(table.schema, columns=(*columns, *(Column(name, "number") for name in names)))
    sheets, ends = [], np.cumsum([len(sheet) for sheet in table.sheets])
    for sheet, values in zip(table.sheets, np.split(traits, ends[:-1]), strict=True):
        cells = pa.record_batch(
            [*sheet.cells.columns, *values.T.astype(float)], [*sheet.cells.schema.names, *names]
        )
        sheets.append(replace(sheet, cells=cells))
    features = Features.join([schema.read(sheet) for sheet in sheets])
    return replace(
        table,
        schema=schema,
        features=features,
        sheets=tuple(sheets),
        alike=alike,
        traits=tuple(names),
    )


@dataclass(frozen=True)
class Glimpse(Parting):
    """A network is too slow to train twice more, so its loss on the shared rows is compared with
    its loss on rows that share nothing."""

    base: Trial
    predict: Callable[[Rows], Matrix]

    def __call__(
        self, held: Rows, rows: Rows, is_company: Array, company: str
    ) -> Experiment | None:
        case, base = self.case, self.base
        is_apart = ~np.isin(base.rows, held)
        if min(len(held), is_apart.sum()) < FEWEST_HELD or (
            held[-1] in case.test and not case.is_test_labelled
        ):
            return None
        held = case.some(held, 300)
        sides = (
            (base.rows[is_apart], base.losses[is_apart]),
            (held, case.losses(held, self.predict(held))),
        )
        return unpaired(case, "From held-out rows to those that are shared.", *sides)
