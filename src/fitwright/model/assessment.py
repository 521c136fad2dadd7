"""How good some predictions were: scores, and the summaries behind the plots."""

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.data.target import Quantity, Target
from fitwright.metrics.scores import Bootstrap, Metric, Outcome, Score, metrics_for
from fitwright.model.decision import Decision


@stored("assessment")
class Assessment:
    """Holds only aggregates, never a row."""

    rows: int
    metric: str
    score: Score
    metrics: dict[str, float]
    confusion: Matrix | None  # true class by predicted class, weighted
    bins: Matrix  # prediction, what happened, and a band around that; see `_bins`
    coverage: float | None = None  # the share of true values inside their intervals


def outcome_of(target: Target, y: Matrix, predicted: Matrix, decision: Decision | None) -> Outcome:
    if isinstance(target, Quantity):
        return Outcome(target.link, target.truth(y), target.decode(predicted))
    return Outcome(target.link, y, predicted, decision(predicted) if decision else None)


def assess(outcome: Outcome, metric: Metric, bootstrap: Bootstrap) -> Assessment:
    weight = bootstrap.weight
    metrics = {each.name: each(outcome, weight) for each in (metric, *metrics_for(metric.task))}
    score = bootstrap.score(metric, outcome)
    confusion = _confusion(outcome, weight)
    return Assessment(len(weight), metric.name, score, metrics, confusion, _bins(outcome, weight))


def _confusion(outcome: Outcome, weight: Array) -> Matrix | None:
    if outcome.decided is None:
        return None
    if outcome.link == "softmax":
        size = outcome.truth.shape[1]
        cells = outcome.truth.argmax(axis=1) * size + outcome.decided.argmax(axis=1)
    else:  # negative then positive, with several targets pooled
        size, cells = 2, (2 * outcome.truth + outcome.decided).astype(int).ravel()
        weight = np.repeat(weight, outcome.truth.shape[1])
    return np.bincount(cells, weight / weight.mean(), size * size).reshape(size, size)


def _bins(outcome: Outcome, weight: Array) -> Matrix:
    """By rising prediction: the median error and its middle 80%, or the rate and its interval."""
    predicted, truth = outcome.predicted, outcome.truth
    if outcome.link == "softmax":
        truth, predicted = truth[np.arange(len(truth)), predicted.argmax(axis=1)], predicted.max(1)
    weight = np.repeat(weight, predicted.size // len(weight))
    predicted, truth = predicted.ravel(), truth.ravel()
    bins = []
    for rows in np.array_split(np.argsort(predicted), np.clip(len(truth) // 25, 1, 12)):
        if outcome.link == "identity":
            seen = np.quantile(truth[rows] - predicted[rows], [0.5, 0.1, 0.9])
        else:
            rate = np.average(truth[rows], weights=weight[rows])
            reach = 2 * np.sqrt(max(rate * (1 - rate), 1 / len(rows)) / len(rows))
            seen = np.clip([rate, rate - reach, rate + reach], 0, 1)
        bins.append([predicted[rows] @ (weight[rows] / weight[rows].sum()), *seen])
    return np.array(bins)
