"""Telling copied rows from rows that coincide by nature."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitwright.core.arrays import Array, Rows
from fitwright.data.splits import duplicate_units, identical_rows
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.lone import numbered, ranks

# Real tables often repeat up to this share of their rows, and so will the rows to come.
ORDINARY = 0.22
NEIGHBOURS, NEAR = 15, 0.12  # a near copy is within this share of the way to that neighbour
FEWEST_MEASURED, MOST_MEASURED, MOST_ROWS_COMPARED = 4, 60, 15_000


@dataclass(frozen=True)
class Copies:
    case: Case
    alike: Array  # the same number for rows with the same inputs
    is_exact: bool

    @staticmethod
    def of(case: Case) -> Iterator["Copies"]:
        """Exact copies, and then those that were copied with a little noise."""
        if case.table.alike is not None:
            yield Copies(case, case.table.alike, True)
            return
        yield Copies(case, identical_rows(case.table.features), True)
        if (alike := _nearly_identical(case)) is not None:
            yield Copies(case, alike, False)

    @property
    def noun(self) -> str:
        return "copies" if self.is_exact else "near copies"

    @cached_property
    def keys(self) -> Array:
        """Exact copies also have the same target, where that is known."""
        case = self.case
        if not self.is_exact or (len(case.test) and not case.is_test_labelled):
            return self.alike
        targets = numbered(case.y @ np.arange(1, case.y.shape[1] + 1))
        return numbered(self.alike * len(targets) + targets)

    @cached_property
    def repeated(self) -> Rows:
        """The training rows that have a twin among the training rows."""
        keys = self.keys[self.case.train]
        return np.asarray(self.case.train[np.bincount(keys)[keys] > 1])

    @cached_property
    def were_multiplied(self) -> bool:
        """Whether training rows were copied, as by oversampling. Chance twins differ in target."""
        case, train = self.case, self.case.train
        if len(self.repeated) < ORDINARY * len(train):
            return False
        units = (
            duplicate_units(case.table.features.take(train)) if self.is_exact else self.alike[train]
        )
        _, firsts, places = np.unique(units, return_index=True, return_inverse=True)
        is_later = firsts[places] != train
        if is_later.sum() < ORDINARY / 2 * len(train):
            return False
        others = firsts[places], np.random.default_rng(0).permutation(train)
        twins, strangers = (np.abs(case.y[train] - case.y[other]).sum(axis=1) for other in others)
        return bool(twins[is_later].mean() < 0.1 * strangers.mean())

    def by_chance(self, outside: Rows) -> float:
        """The most of these rows that would have a twin in training, had nobody copied any."""
        if self.were_multiplied:
            return 0.0
        share = len(self.repeated) / len(self.case.train)
        return float(share + 3 * np.sqrt(share * (1 - share) / len(outside)))


def _nearly_identical(case: Case) -> Array | None:
    """Only several finely measured columns together can single out a row."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from sklearn.neighbors import NearestNeighbors

    table, count = case.table, len(case.y)
    if not 4 * NEIGHBOURS <= count <= MOST_ROWS_COMPARED:
        return None
    numbers = [v for name, v in table.values.items() if table.columns[name].kind == "number"]
    measured = [values for values in numbers[: 2 * MOST_MEASURED] if len(np.unique(values)) > 50]
    if len(measured) < FEWEST_MEASURED:
        return None
    points = np.column_stack([ranks(values) for values in measured[:MOST_MEASURED]])
    distances, neighbours = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(points).kneighbors()
    rows, places = np.nonzero(distances < NEAR * distances[:, -1:])
    others = neighbours[rows, places]
    is_same = (table.features.codes[rows] == table.features.codes[others]).all(axis=1)
    links = coo_array((np.ones(is_same.sum()), (rows[is_same], others[is_same])), (count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)
