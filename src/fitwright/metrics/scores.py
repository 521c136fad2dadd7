"""The named metrics.

Each scores the same predictions under many weightings at once (one row of `weights` each),
which makes a bootstrap for its standard error nearly free.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.errors import FitwrightError, listing, unknown
from fitwright.core.stored import stored

LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Outcome:
    """Truth beside prediction: amounts in the user's unit, or matrices laid out like a target."""

    link: str
    truth: Array
    predicted: Array
    decided: Matrix | None = None  # for classes, 1 where the decision rule says yes

    def take(self, rows: Array) -> "Outcome":
        decided = None if self.decided is None else self.decided[rows]
        return Outcome(self.link, self.truth[rows], self.predicted[rows], decided)


Scorer: TypeAlias = Callable[[Outcome, Matrix], Array]


@dataclass(frozen=True)
class Metric:
    name: str
    task: str
    higher_is_better: bool
    scorer: Scorer
    uses_decisions: bool = False

    def __call__(self, outcome: Outcome, weight: Array) -> float:
        return float(self.under(outcome, weight[None])[0])

    def under(self, outcome: Outcome, weights: Matrix) -> Array:
        with np.errstate(all="ignore"):  # an undefined score is NaN
            return self.scorer(outcome, weights)


@stored("score", by_value=True)
class Score:
    value: float
    error: float  # one standard error


class Bootstrap:
    """Random reweightings of whole units, shared by everything scored on the same rows."""

    def __init__(self, weight: Array, units: Array | None = None, outputs: int = 1) -> None:
        """Long or many-class outcomes are sampled, and the error is scaled to match."""
        most_rows, repeats = max(1500, 20_000 // outputs), 64 if outputs <= 10 else 24
        random = np.random.default_rng(0)
        units = (
            np.arange(len(weight)) if units is None else np.unique(units, return_inverse=True)[1]
        )
        self.weight, self.share = weight, min(1.0, most_rows / len(weight))
        self.share = max(self.share, min(1.0, 200 / (units.max() + 1)))
        self.rows = np.flatnonzero((random.random(units.max() + 1) < self.share)[units])
        drawn = np.unique(units[self.rows], return_inverse=True)[1]
        draws = random.standard_exponential((repeats, drawn.max() + 1))
        self.weights = draws[:, drawn] * weight[self.rows]

    def score(self, metric: Metric, outcome: Outcome) -> Score:
        values = metric.under(outcome.take(self.rows), self.weights)
        with np.errstate(all="ignore"):
            size = np.abs(values).max() or 1.0
            error = float(np.std(values / size, ddof=1) * size * np.sqrt(self.share))
        return Score(metric(outcome, self.weight), error)

    def error_between(self, metric: Metric, one: Outcome, other: Outcome) -> float:
        """The standard error of the difference between two sets of predictions."""
        first, second = (metric.under(each.take(self.rows), self.weights) for each in (one, other))
        return float(np.std(first - second, ddof=1) * np.sqrt(self.share))


def _mean(values: Array, weights: Matrix) -> Array:
    return np.asarray(weights @ values / weights.sum(axis=1))


def chance_of_truth(link: str, truth: Matrix, predicted: Matrix) -> Matrix:
    """The probability given to what happened: one column, or one for each binary target."""
    if link == "softmax":
        return np.asarray(np.einsum("ij,ij->i", truth, predicted)[:, None])
    return np.where(truth > 0, predicted, 1 - predicted)


def _log_loss(outcome: Outcome, weights: Matrix) -> Array:
    chance = chance_of_truth(outcome.link, outcome.truth, outcome.predicted)
    return _mean(-np.log(np.maximum(chance, LEAST_PROBABILITY)).mean(axis=1), weights)


def _accuracy(outcome: Outcome, weights: Matrix) -> Array:
    right = outcome.truth == outcome.decided
    return _mean(right.all(axis=1) if outcome.link == "softmax" else right.mean(axis=1), weights)


def _defined_mean(by_class: Matrix) -> Array:
    """The mean over the classes for which a score is defined."""
    return np.asarray(np.nansum(by_class, axis=1) / np.isfinite(by_class).sum(axis=1))


def _balanced_accuracy(outcome: Outcome, weights: Matrix) -> Array:
    truth, right = outcome.truth, outcome.truth == outcome.decided
    sides = [truth] if outcome.link == "softmax" else [truth, 1 - truth]
    return _defined_mean(np.hstack([weights @ (side * right) / (weights @ side) for side in sides]))


def _f1(outcome: Outcome, weights: Matrix) -> Array:
    hits = weights @ (outcome.truth * outcome.decided)
    return _defined_mean(2 * hits / (weights @ (outcome.truth + outcome.decided)))


def _by_ranking(area: Callable[[Matrix, Matrix], Array]) -> Scorer:
    """A one-against-the-rest mean of `area(hits, alarms)`, cumulated over falling thresholds."""

    def scorer(outcome: Outcome, weights: Matrix) -> Array:
        areas = []
        for truth, predicted in zip(outcome.truth.T, outcome.predicted.T, strict=True):
            order = np.argsort(-predicted)
            ends = np.append(np.flatnonzero(np.diff(predicted[order])), len(order) - 1)
            ranked = weights[:, order]
            hits = np.cumsum(ranked * truth[order], axis=1)[:, ends]
            alarms = np.cumsum(ranked * (1 - truth[order]), axis=1)[:, ends]
            areas.append(area(hits, alarms))
        return _defined_mean(np.column_stack(areas))

    return scorer


@_by_ranking
def _roc_auc(hits: Matrix, alarms: Matrix) -> Array:
    heights = hits - np.diff(hits, prepend=0) / 2
    area = (np.diff(alarms, prepend=0) * heights).sum(axis=1)
    return np.asarray(area / (hits[:, -1] * alarms[:, -1]))


@_by_ranking
def _average_precision(hits: Matrix, alarms: Matrix) -> Array:
    return np.asarray((np.diff(hits, prepend=0) * hits / (hits + alarms)).sum(axis=1) / hits[:, -1])


def _root_mean_square(errors: Array, weights: Matrix) -> Array:
    unit = np.abs(errors).max() or 1.0  # so that squaring huge values cannot overflow
    return np.asarray(unit * np.sqrt(_mean((errors / unit) ** 2, weights)))


def _rmse(outcome: Outcome, weights: Matrix) -> Array:
    return _root_mean_square(outcome.predicted - outcome.truth, weights)


def _mse(outcome: Outcome, weights: Matrix) -> Array:
    return _rmse(outcome, weights) ** 2


def _mae(outcome: Outcome, weights: Matrix) -> Array:
    return _mean(np.abs(outcome.predicted - outcome.truth), weights)


def _rmsle(outcome: Outcome, weights: Matrix) -> Array:
    errors = np.log1p(np.maximum(outcome.predicted, 0)) - np.log1p(outcome.truth)
    return _root_mean_square(np.where(outcome.truth >= 0, errors, np.nan), weights)


def _mape(outcome: Outcome, weights: Matrix) -> Array:
    return _mean(np.abs(outcome.predicted / outcome.truth - 1), weights)


def _r2(outcome: Outcome, weights: Matrix) -> Array:
    offsets = outcome.truth - np.median(outcome.truth)
    spread = _root_mean_square(offsets, weights)
    variance_share = 1 - (_mean(offsets, weights) / spread) ** 2
    return np.asarray(1 - (_rmse(outcome, weights) / spread) ** 2 / variance_share)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("log_loss", "classify", False, _log_loss),
        Metric("accuracy", "classify", True, _accuracy, uses_decisions=True),
        Metric("balanced_accuracy", "classify", True, _balanced_accuracy, uses_decisions=True),
        Metric("f1", "classify", True, _f1, uses_decisions=True),
        Metric("roc_auc", "classify", True, _roc_auc),
        Metric("average_precision", "classify", True, _average_precision),
        Metric("rmse", "regress", False, _rmse),
        Metric("mse", "regress", False, _mse),
        Metric("mae", "regress", False, _mae),
        Metric("rmsle", "regress", False, _rmsle),
        Metric("mape", "regress", False, _mape),
        Metric("r2", "regress", True, _r2),
    )
}


def metrics_for(task: str) -> list[Metric]:
    """The default comes first."""
    return [metric for metric in METRICS.values() if metric.task == task]


def named_metric(name: str, task: str | None = None) -> Metric:
    if name not in METRICS:
        raise unknown("metric", name, METRICS)
    if task not in (None, METRICS[name].task):
        raise FitwrightError(
            f"The metric {name!r} does not suit the task {task!r}. Choose from "
            f"{listing(metric.name for metric in metrics_for(task or ''))}, or change --task."
        )
    return METRICS[name]
