"""What one column says about the target on its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.errors import quoted
from fitwright.model.diagnosis import Experiment
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.evidence import paired

FEWEST_ROWS, MOST_ROWS, MOST_CELLS = 30, 4000, 1_000_000
SHORTLIST, LONGEST_SHORTLIST = 6, 40
BINS = 40


@dataclass(frozen=True)
class Lone:
    case: Case
    name: str
    rows: Rows  # a sample of the training rows, in order

    @cached_property
    def values(self) -> Array:
        return np.asarray(self.case.table.values[self.name][self.rows])

    @cached_property
    def y(self) -> Matrix:
        return np.asarray(self.case.y[self.rows])

    @property
    def is_category(self) -> bool:
        return self.case.table.is_category(self.name)

    @cached_property
    def is_discrete(self) -> bool:
        return self.is_category or len(np.unique(self.values)) <= 3 * max(2, self.y.shape[1])

    @cached_property
    def bins(self) -> Array:
        coarse = self.values if self.is_category else (ranks(self.values) * BINS).astype(int)
        return numbered(coarse)

    @cached_property
    def effect(self) -> Array:
        """The mean target in each row's bin; of many classes, the share of the row's own."""
        means = (sums(self.bins, self.y) / np.bincount(self.bins)[:, None])[self.bins]
        return np.asarray(means[:, 0] if self.y.shape[1] == 1 else (means * self.y).sum(axis=1))

    @cached_property
    def roughly_unexplained(self) -> float:
        """The share of variance within its bins: quick, and good enough to rank columns by."""
        counts, y = np.bincount(self.bins), self.y - self.y.mean(axis=0)
        if len(counts) > len(y) / 2:
            return 1.0
        total = np.square(y).sum(axis=0) + 1e-12
        left = total - (np.square(sums(self.bins, y)) / counts[:, None]).sum(axis=0)
        share = left.sum() / total.sum() if self.case.has_one_label else (left / total).min()
        return float(share * len(y) / (len(y) - len(counts)))

    @cached_property
    def experiment(self) -> Experiment:
        """On rows that its means were not taken from."""
        case, rows, y = self.case, self.rows, self.y
        parts, predicted = case.splitter.take(rows).parts(4, 0), np.empty(y.shape)
        for held in (parts == part for part in np.unique(parts)):
            known = held if held.all() else ~held
            cells = self._cells(known)
            totals = sums(cells, y * known[:, None]) + 0.2 * y[known].mean(axis=0)
            predicted[held] = (totals / (np.bincount(cells, known) + 0.2)[:, None])[cells[held]]
        losses = (case.losses(rows, each) for each in (case.baseline(rows), predicted))
        description = f"Predicting from {quoted(self.name)} alone, in place of the average."
        return paired(case, description, rows, *losses)

    @cached_property
    def unexplained(self) -> float:
        """The share of the baseline's loss that it leaves."""
        line = 1.0 if self.amounts is None else off_the_line(*self.amounts)
        return min(1 - self.experiment.gain, line)

    @cached_property
    def amounts(self) -> tuple[Array, Array] | None:
        """Its numbers beside the target's, if both are numbers and it has few gaps."""
        is_known = np.isfinite(self.values)
        if self.case.target.task != "regress" or self.is_category or is_known.mean() < 0.9:
            return None
        return self.values[is_known], self.case.target.decode(self.y[is_known])

    def _cells(self, known: Array) -> Array:
        """Levels, or the leaves of a tree on this one column."""
        if self.is_discrete:
            return numbered(self.values)
        from sklearn.tree import DecisionTreeRegressor

        x = np.where(np.isnan(self.values), np.nan, ranks(self.values))[:, None]
        leaves = 64 if self.case.target.task == "regress" else 6 + 2 * self.y.shape[1]
        tree = DecisionTreeRegressor(max_leaf_nodes=leaves, min_samples_leaf=3, random_state=0)
        return np.asarray(tree.fit(x[known], self.y[known]).apply(x))


def shortlist(case: Case) -> list[Lone]:
    """The columns that say most on their own, the most telling first."""
    if not (cells := len(case.table.values) * (1 + case.y.shape[1] // 10)):
        return []
    rows = case.some(case.train, int(np.clip(MOST_CELLS // cells, 400, MOST_ROWS)))
    if len(rows) < FEWEST_ROWS:
        return []
    lones = [Lone(case, name, rows) for name in case.table.values]
    lones.sort(key=lambda lone: lone.roughly_unexplained)
    if lones[0].roughly_unexplained > 0.75:
        return []
    count = sum(lone.roughly_unexplained < 0.05 for lone in lones)
    best = lones[: np.clip(count, SHORTLIST, LONGEST_SHORTLIST)]
    return sorted(best, key=lambda lone: lone.unexplained)


def numbered(values: Array) -> Array:
    return np.asarray(np.unique(values, return_inverse=True)[1])


def ranks(values: Array) -> Array:
    """From 0 to 1; ties share a rank, and gaps come last."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[places] / len(values))


def sums(cells: Array, y: Matrix) -> Matrix:
    return np.column_stack([np.bincount(cells, column) for column in y.T])


def off_the_line(x: Array, y: Array) -> float:
    """The share of the variance of `y` that a straight line through `x` leaves."""
    x, y = (side / (np.abs(side).max() or 1) for side in (x, y))
    return float(1 - np.corrcoef(x, y)[0, 1] ** 2) if np.ptp(x) and np.ptp(y) else 1.0
