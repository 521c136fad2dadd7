"""The rows that a diagnosis works on, and how predictions for them are judged."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.data.splits import Fold, Splitter
from fitwright.data.target import Classes, Label, Quantity, Target
from fitwright.metrics.scores import Metric, Outcome, chance_of_truth
from fitwright.model.assessment import outcome_of
from fitwright.model.decision import fit_decision
from fitwright.verbs.diagnose.table import Table

# A forest gives some rows no chance at all. A few such rows must not decide a verdict.
LEAST_CHANCE = 1e-4
WILDEST = 1e6  # in standard deviations of the target: a diverged model stays finite


@dataclass(frozen=True)
class Case:
    """Training, validation and test rows are numbered in one run, in that order."""

    target: Target
    metric: Metric
    y: Matrix  # zeros for test rows without labels
    weight: Array
    splitter: Splitter
    numbers: Array  # each row's number in its own file
    folds: list[Fold]
    train: Rows
    test: Rows
    is_test_labelled: bool
    is_test_weighted: bool
    table: Table
    seed: int
    # Whether the model's own score came from splits that keep copies of a row together.
    keeps_copies_together: bool = True
    given: Callable[[Rows], Matrix] | None = None  # the model as handed over, if it was fitted
    refusal: str = ""  # why the model would refuse the test rows, if that is known beforehand

    @property
    def measure(self) -> str:
        if isinstance(self.target, Quantity):
            return "squared log error" if self.target.logarithmic else "squared error"
        return "log loss"

    @property
    def has_one_label(self) -> bool:
        return isinstance(self.target, Classes) and len(self.target.names) == 1

    @cached_property
    def labels(self) -> list[Label]:
        """In the order of `classes`: a binary target's positive class comes second."""
        assert isinstance(self.target, Classes)
        return list(self.target.labels[0][:: -1 if self.target.positive == (0,) else 1])

    @cached_property
    def classes(self) -> Array:
        return np.asarray(by_class(self.y).argmax(axis=1))

    def losses(self, rows: Rows, predicted: Matrix) -> Array:
        if isinstance(self.target, Quantity):
            errors = np.nan_to_num(predicted[:, 0] - self.y[rows, 0], nan=WILDEST)
            return np.asarray(
                (np.clip(errors, -WILDEST, WILDEST) * min(self.target.scale, 1e100)) ** 2
            )
        chance = chance_of_truth(self.target.link, self.y[rows], predicted.astype(float))
        return np.asarray(-np.log(np.clip(np.nan_to_num(chance), LEAST_CHANCE, 1)).mean(axis=1))

    def mean(self, rows: Rows, values: Array) -> float:
        return float(np.average(values, weights=self.weight[rows]))

    def loss(self, rows: Rows, predicted: Matrix) -> float:
        return self.mean(rows, self.losses(rows, predicted))

    def baseline(self, rows: Rows) -> Matrix:
        """The training average, as a prediction for these rows."""
        average = np.average(self.y[self.train], 0, self.weight[self.train])
        return np.tile(average, (len(rows), 1))

    def outcome(self, rows: Rows, predicted: Matrix) -> Outcome:
        predicted, decision = np.nan_to_num(predicted, nan=WILDEST), None
        if isinstance(self.target, Classes):
            undecided = Outcome(self.target.link, self.y[rows], predicted)
            decision = fit_decision(self.metric, None, undecided, self.weight[rows])
        return outcome_of(self.target, self.y[rows], predicted, decision)

    def score(self, rows: Rows, predicted: Matrix) -> float:
        return self.metric(self.outcome(rows, predicted), self.weight[rows])

    def some(self, rows: Rows, most: int) -> Rows:
        """A seeded sample, in order. A smaller sample lies within a larger one."""
        return np.sort(np.random.default_rng(self.seed).permutation(rows)[:most])


def by_class(outputs: Matrix) -> Matrix:
    """A column for each class, where a binary target has only the positive one's."""
    return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs


def tilted(predicted: Matrix, factors: Array) -> Matrix:
    """Probabilities after each class has become `factors` times as common."""
    odds = by_class(predicted) * factors + 1e-12
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))[:, -predicted.shape[1] :]
