"""What one column says about the target on its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.errors import quoted
from fitwright.model.diagnosis import Experiment
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.evidence import paired

FEWEST_ROWS, MOST_ROWS, MOST_CELLS = 30, 4000, 1_000_000
SHORTLIST = 6
# Shares of the baseline's loss that a column alone leaves unexplained.
RESTATING, SUSPECT = 2e-4, 0.6
GIVING_AWAY = {"amount": 0.012, "class by threshold": 0.06, "class by level": 0.2}
MOST_SYNONYMS = 12
NEARLY_ALL = 0.995
TIGHT = 0.06  # the spread within a class, against the gap to the next class
UNRELATED = 4.2  # standard errors


@dataclass(frozen=True)
class Lone:
    """What one column says about the target, on a sample of rows that it was not fitted to."""

    case: Case
    name: str
    rows: Array

    @cached_property
    def values(self) -> Array:
        return np.asarray(self.case.table.values[self.name][self.rows])

    @cached_property
    def is_discrete(self) -> bool:
        few = 3 * max(2, self.case.y.shape[1])
        return self.case.table.is_category(self.name) or len(np.unique(self.values)) <= few

    @cached_property
    def predicted(self) -> Matrix:
        y = self.case.y[self.rows]
        parts, predicted = self.case.splitter.take(self.rows).parts(4, 0), np.empty(y.shape)
        for held in (parts == part for part in np.unique(parts)):
            known = held if held.all() else ~held
            cells = self._cells(known)
            sums = _sums(cells[known], y[known], cells.max() + 1) + 0.2 * y[known].mean(axis=0)
            counts = np.bincount(cells[known], minlength=len(sums)) + 0.2
            predicted[held] = (sums / counts[:, None])[cells[held]]
        return predicted

    @cached_property
    def experiment(self) -> Experiment:
        case, rows = self.case, self.rows
        losses = (case.losses(rows, each) for each in (case.baseline(rows), self.predicted))
        description = f"Predicting from {quoted(self.name)} alone, in place of the average."
        return paired(case, description, rows, *losses)

    @cached_property
    def unexplained(self) -> float:
        return min(1 - self.experiment.gain, self._off_the_line(self.values))

    def _cells(self, known: Array) -> Array:
        """Levels, or the leaves of a tree on this one column."""
        if self.is_discrete:
            return np.asarray(np.unique(self.values, return_inverse=True)[1])
        from sklearn.tree import DecisionTreeRegressor

        x = np.where(np.isnan(self.values), np.nan, _ranks(self.values))[:, None]
        leaves = 64 if self.case.target.task == "regress" else 6 + 2 * self.case.y.shape[1]
        tree = DecisionTreeRegressor(max_leaf_nodes=leaves, min_samples_leaf=3, random_state=0)
        return np.asarray(tree.fit(x[known], self.case.y[self.rows[known]]).apply(x))

    def _off_the_line(self, values: Array, ranked: bool = False) -> float:
        """The share of an amount's variance that a straight line through `values` leaves."""
        is_known = np.isfinite(values)
        if self.case.target.task != "regress" or self.case.table.is_category(self.name):
            return 1.0
        pair = values[is_known], self.case.y[self.rows[is_known], 0]
        if is_known.mean() < 0.9 or not all(np.ptp(side) for side in pair):
            return 1.0
        x, y = map(_ranks, pair) if ranked else (side / np.abs(side).max() for side in pair)
        return float(1 - np.corrcoef(x, y)[0, 1] ** 2)

    @property
    def restates(self) -> bool:
        """Whether it is the target in other units, in other words, or as a gap that is left."""
        if self.unexplained > SUSPECT:
            return False
        if self.case.target.task == "regress":
            if self.is_discrete and len(np.unique(self.values)) > MOST_SYNONYMS:
                return False  # a list of prices by product is knowledge, not a restatement
            by_rank = self._off_the_line(self.values, ranked=True)
            least = min(self.unexplained if by_rank < 0.02 or self.is_discrete else 1, by_rank)
            return least < min(RESTATING, self._from_the_row_before() / 4)
        labels = [self.case.classes] if self.case.has_one_label else self.case.y.T.astype(int)
        return any(_relabels(self.values, each[self.rows], self.is_discrete) for each in labels)

    def _from_the_row_before(self) -> float:
        """A series' last value predicts it closely too, and honestly."""
        if (times := self.case.splitter.times) is None:
            return 1.0
        y = self.case.y[self.case.train[np.argsort(times[self.case.train], kind="stable")], 0]
        return float(np.mean(np.diff(y) ** 2) / y.var())

    @property
    def gives_away(self) -> bool:
        by_level = self.is_discrete or np.isnan(self.values).mean() > 0.02
        sort = "class by level" if by_level else "class by threshold"
        return (
            self.unexplained < GIVING_AWAY["amount" if self.case.target.task == "regress" else sort]
        )

    def is_unrelated_to(self, others: Matrix) -> bool:
        """Whether, among rows with the same target, it varies independently of each of `others`."""
        case, rows = self.case, self.rows
        key = case.y[rows, 0] if case.target.task == "regress" else case.splitter.strata[rows]
        order = np.lexsort((np.random.default_rng(0).random(len(rows)), key))
        ones, twos = order[:-1:2], order[1::2]
        own = self.ranked
        products = (own[ones] - own[twos])[:, None] * (others[ones] - others[twos])
        spread = np.sqrt(np.square(products).sum(axis=0)) + 1e-12
        return bool((np.abs(products.sum(axis=0)) < UNRELATED * spread).all())

    @cached_property
    def ranked(self) -> Array:
        """Levels are ranked by their mean target or, of many classes, by the true one's share."""
        if not self.case.table.is_category(self.name):
            return _ranks(self.values)
        y = self.case.y[self.rows]
        cells = np.unique(self.values, return_inverse=True)[1]
        means = (_sums(cells, y, cells.max() + 1) / np.bincount(cells)[:, None])[cells]
        return _ranks(means[:, 0] if y.shape[1] == 1 else (means * y).sum(axis=1))


def _ranks(values: Array) -> Array:
    """From 0 to 1; ties share a rank, and gaps come last."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[places] / len(values))


def _sums(cells: Array, y: Matrix, size: int) -> Matrix:
    sums = np.zeros((size, y.shape[1]))
    np.add.at(sums, cells, y)
    return sums


def _relabels(values: Array, classes: Array, is_discrete: bool) -> bool:
    """Each class but at most one has a value all its own, or each is a tight cluster of numbers."""
    cells = np.unique(values, return_inverse=True)[1]
    present, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    counts = _sums(cells, np.eye(len(present))[classes], cells.max() + 1)
    own, most = counts.argmax(axis=0), counts.max(axis=0)
    is_own = (most >= NEARLY_ALL * sizes) & (most >= NEARLY_ALL * counts[own].sum(axis=1))
    if len(present) > 1 and is_own.sum() >= len(present) - 1 and sizes[is_own].min() >= 5:
        # The commonest class shares its value with rare ones easily; they must really lack it.
        return bool((counts[own[is_own]][:, ~is_own].sum(axis=0) <= 0.02 * sizes[~is_own]).all())
    if is_discrete or len(present) < 2 or np.isnan(values).any():
        return False
    means = np.bincount(classes, values) / sizes
    return bool((values - means[classes]).std() < TIGHT * np.diff(np.sort(means)).min())


def shortlist(case: Case) -> list[Lone]:
    """The columns that say most on their own, the most telling first."""
    table = case.table
    rows = case.some(case.train, int(np.clip(MOST_CELLS // len(table.values), 400, MOST_ROWS)))
    if len(rows) < FEWEST_ROWS:
        return []
    y = case.y[rows][:, np.argsort(-case.y[rows].var(axis=0))[:20]]
    y, between = y - y.mean(axis=0), {}
    for name, values in table.values.items():
        coarse = (
            values[rows] if table.is_category(name) else (_ranks(values[rows]) * 50).astype(int)
        )
        cells = np.unique(coarse, return_inverse=True)[1]
        counts = np.bincount(cells)
        explained = sum(np.square(np.bincount(cells, each)) @ (1 / counts) for each in y.T)
        left = (np.square(y).sum() - explained) / max(len(rows) - len(counts), 1)
        between[name] = left / (np.square(y).sum() / len(rows) or 1) + (len(counts) > len(rows) / 2)
    names = sorted(between, key=between.__getitem__)
    if between[names[0]] > 0.75:
        return []
    count = max(SHORTLIST, sum(share < 0.05 for share in between.values()))
    return sorted(
        (Lone(case, name, rows) for name in names[: min(count, 40)]),
        key=lambda lone: lone.unexplained,
    )
