"""Telling copied rows from rows that coincide by nature."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitwright.core.arrays import Array, Rows
from fitwright.data.splits import duplicate_units, identical_rows
from fitwright.verbs.diagnose.case import Case

# Public tables often repeat up to this share of their rows, and so will the rows to come.
ORDINARY = 0.22


@dataclass(frozen=True)
class Copies:
    case: Case

    @cached_property
    def keys(self) -> Array:
        """The same number for rows with the same inputs and, where it is known, the same target."""
        case = self.case
        has_labels = case.is_test_labelled or not len(case.test)
        return identical_rows(
            case.table.features, *[case.y @ np.arange(1, case.y.shape[1] + 1)] * has_labels
        )

    @cached_property
    def repeated(self) -> Rows:
        """The training rows that have a twin among the training rows."""
        keys = self.keys[self.case.train]
        return self.case.train[np.bincount(keys)[keys] > 1]

    @cached_property
    def were_multiplied(self) -> bool:
        """Whether training rows were copied, as by oversampling. Chance twins differ in target."""
        case, train = self.case, self.case.train
        if len(self.repeated) < ORDINARY * len(train):
            return False
        units = duplicate_units(case.table.features.take(train))
        firsts = np.unique(units, return_index=True, return_inverse=True)
        twins = firsts[1][firsts[2]]
        is_later = twins != train
        if is_later.sum() < ORDINARY / 2 * len(train):
            return False
        strangers = np.random.default_rng(0).permutation(train)
        differing = [(case.y[train] != case.y[other]).any(axis=1) for other in (twins, strangers)]
        return bool(differing[0][is_later].mean() < 0.1 * differing[1].mean())

    def by_chance(self, outside: Rows) -> float:
        """The most of these rows that would have a twin in training, had nobody copied any."""
        if self.were_multiplied:
            return 0.0
        share = len(self.repeated) / len(self.case.train)
        return float(share + 3 * np.sqrt(share * (1 - share) / len(outside)))
