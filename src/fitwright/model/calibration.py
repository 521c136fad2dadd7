"""Making held-out probabilities mean what they say."""

from functools import cached_property

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.metrics.links import activate, platt, scores_of

MOST_CELLS = 200_000  # a slope and an offset need no more


@stored("calibration")
class Calibration:
    link: str
    slope: Array
    offset: Array

    @cached_property
    def is_idle(self) -> bool:
        return bool((self.slope == 1).all() and not self.offset.any())

    def __call__(self, predicted: Matrix) -> Matrix:
        if self.is_idle:
            return predicted
        return activate(self.link, scores_of(self.link, predicted) * self.slope + self.offset)


def unchanged(link: str) -> Calibration:
    return Calibration(link, np.ones(1), np.zeros(1))


def fit_calibration(link: str, predicted: Matrix, y: Matrix, weight: Array) -> Calibration:
    """Platt or temperature scaling, if it gains more than its parameters would by luck."""
    if link == "identity":
        return unchanged(link)
    rows = np.random.default_rng(0).permutation(len(y))[: MOST_CELLS // y.shape[1]]
    scores = scores_of(link, predicted[rows].astype(float))
    slope, offset, gain = platt(link, scores, y[rows], weight[rows] / weight[rows].mean())
    parameters = 2 * len(slope) if link == "sigmoid" else 1
    return Calibration(link, slope, offset) if gain > parameters else unchanged(link)
