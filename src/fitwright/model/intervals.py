"""Conformal intervals from held-out errors."""

import math
from dataclasses import replace

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored

MOST_SCORES = 2000
ROWS_PER_BIN = 150


@stored("intervals")
class Intervals:
    """Errors are measured against their usual size at the same prediction, so width adapts."""

    knots: Array
    spreads: Array
    scores: Array  # sorted
    coverage: float

    def __call__(self, predicted: Matrix, coverage: float | None = None) -> tuple[Matrix, Matrix]:
        spread = np.interp(predicted, self.knots, self.spreads)
        reach = self.score_for(coverage or self.coverage) * spread
        return predicted - reach, predicted + reach

    def widened(self, factor: float) -> "Intervals":
        return replace(self, spreads=self.spreads * max(factor, 1))

    def score_for(self, coverage: float) -> float:
        """With too few rows to reach the coverage, the largest error seen is all that is known."""
        rank = math.ceil((len(self.scores) + 1) * coverage)
        return float(self.scores[min(rank, len(self.scores)) - 1])


def fit_intervals(predicted: Matrix, y: Matrix, weight: Array, coverage: float) -> Intervals:
    level, errors = predicted[:, 0].astype(float), np.abs(predicted - y)[:, 0]
    bins = np.array_split(np.argsort(level), np.clip(len(level) // ROWS_PER_BIN, 1, 10))
    knots = np.array([np.median(level[rows]) for rows in bins])
    spreads = np.array([np.average(errors[rows], weights=weight[rows]) for rows in bins])
    spreads += spreads.mean() / 20 + 1e-12
    scores, count = errors / np.interp(level, knots, spreads), min(len(level), MOST_SCORES)
    ranks = (np.arange(count) + 0.5) / count
    return Intervals(
        knots, spreads, np.quantile(scores, ranks, weights=weight, method="inverted_cdf"), coverage
    )
