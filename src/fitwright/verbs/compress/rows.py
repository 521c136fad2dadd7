"""Which rows a compression learns from, and which it is judged on."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitwright.core.arrays import Matrix
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.data import splits
from fitwright.data.dataset import Dataset, read_dataset, read_groups
from fitwright.data.reading import joined
from fitwright.data.sampling import gather
from fitwright.data.schema import Features
from fitwright.data.source import Sheet, Source
from fitwright.model.model import Model

HELD_OUT, FEWEST_ROWS, MOST_ROWS = 0.2, 10, 1_000_000
MOST_FOR_A_TABLE, MOST_FOR_A_NETWORK = 10_000, 2500
ROWS_TIMED, ENOUGH_ROWS = 32, 300


@dataclass(frozen=True)
class Division:
    train: Dataset
    judged: Dataset
    origin: str  # of the judged rows, in words
    unflattered: Matrix | None = None  # the fit's own held-out predictions for the judged rows

    def within(self, model: Model, seconds: float) -> "Division":
        """With as many judged rows as the model can predict in that time."""
        some = self.judged.features.take(slice(ROWS_TIMED))
        model.outputs(some)
        clock = Budget(math.inf)
        model.outputs(replace(some, encoded={}))
        count = max(int(seconds / clock.spent * len(some)), ENOUGH_ROWS)
        rows = np.sort(np.random.default_rng(0).permutation(len(self.judged))[:count])
        known = None if self.unflattered is None else self.unflattered[rows]
        return replace(self, judged=self.judged.take(rows), unflattered=known)

    def read_by(self, model: Model) -> "Division":
        """For another model, which has not seen the judged rows."""
        return Division(
            _read(model, self.train.sheet), _read(model, self.judged.sheet), self.origin
        )

    def whole(self) -> Dataset:
        parts = self.train, self.judged
        y, weight = np.vstack([p.y for p in parts]), np.concatenate([p.weight for p in parts])
        cells, numbers = (
            joined([p.sheet.cells for p in parts]),
            np.concatenate([p.sheet.numbers for p in parts]),
        )
        sheet = Sheet(self.train.sheet.source, cells, numbers)
        return Dataset(Features.join([part.features for part in parts]), y, weight, sheet)


def divided(model: Model, data: Source, valid: Source | None, seed: int) -> Division:
    most = MOST_FOR_A_NETWORK if model.record.network else MOST_FOR_A_TABLE
    sheet = _gathered(model, data, MOST_ROWS, seed)
    if valid:
        judged = _read(model, _gathered(model, valid, most, seed))
        return Division(_affordable(model, sheet, seed), judged, f"of {valid.name}")
    held, random = model.record.held_out, np.random.default_rng(seed)
    is_held = np.isin(sheet.numbers, held.rows[held.folds == 0])
    if min(is_held.sum(), (~is_held).sum()) >= FEWEST_ROWS and _is_the_fits_own(model, sheet):
        judged = _read(
            model, sheet.take(np.sort(random.permutation(np.flatnonzero(is_held))[:most]))
        )
        unflattered = held.predicted[held.rows.searchsorted(judged.sheet.numbers)].astype(float)
        rest = _affordable(model, sheet.take(np.flatnonzero(~is_held)), seed)
        return Division(rest, judged, f"of {data.name} that the fit held out", unflattered)
    whole = _affordable(model, sheet, seed)
    units = splits.duplicate_units(whole.features)
    if group := model.recipe.group and whole.sheet.find(model.recipe.group):
        units = splits.linked_units(read_groups(whole.sheet, group), units)
    splitter = splits.Splitter(units, splits.strata_of(whole.y, model.target.link))
    folds = splitter.folds(1, seed, min(HELD_OUT, most / len(whole)))
    if not folds or len(folds[0].valid) < FEWEST_ROWS:
        raise FitwrightError(
            f"{data.name} has too few rows to hold {FEWEST_ROWS} out. Give more, or --valid."
        )
    told = f"held out of {data.name}"
    return Division(whole.take(folds[0].train), whole.take(folds[0].valid), told)


def _gathered(model: Model, source: Source, most: int, seed: int) -> Sheet:
    model.schema.adopt(source, model.target.names)
    if len(sheet := gather(source, most, seed).sheet) < FEWEST_ROWS:
        raise FitwrightError(f"{source.name} has {len(sheet)} rows; compress needs {FEWEST_ROWS}.")
    return sheet


def _affordable(model: Model, sheet: Sheet, seed: int) -> Dataset:
    """As many rows as the fit could afford."""
    count = max(model.record.rows, MOST_FOR_A_NETWORK)
    return _read(
        model, sheet.take(np.sort(np.random.default_rng(seed).permutation(len(sheet))[:count]))
    )


def _read(model: Model, sheet: Sheet) -> Dataset:
    weight = model.recipe.weight and sheet.find(model.recipe.weight)
    return read_dataset(sheet, model.schema, model.target, weight)


def _is_the_fits_own(model: Model, sheet: Sheet) -> bool:
    held = model.record.held_out
    if not np.isin(numbers := held.rows[held.marked], sheet.numbers).all():
        return False
    rows = model.schema.read(sheet.take(sheet.numbers.searchsorted(numbers)))
    return bool(rows.is_readable.all()) and rows.checksum() == held.checksum
