"""Differences and ratios of number columns, which trees can only approximate in many steps."""

from dataclasses import replace

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.data.schema import Features
from fitwright.learners.tables.encoders import numbers
from fitwright.learners.tables.encoders.base import Encoder, Sample, encode_all
from fitwright.learners.tables.encoders.categories import main_levels
from fitwright.learners.tables.encoders.level_statistics import level_statistics

ROWS_SCREENED = 5000
MOST_COLUMNS, MOST_KEPT = 14, 10
BINS = 12


@stored("combinations")
class Combinations:
    """(x[first] + factor * x[second]), or their ratio where the factor is 0; then scaled."""

    first: Array
    second: Array
    factors: Array
    scaling: Encoder

    def __call__(self, rows: Features) -> Matrix:
        return self.scaling(_combined(rows, self.first, self.second, self.factors))


def _combined(rows: Features, first: Array, second: Array, factors: Array) -> Features:
    left, right = rows.numbers[:, first], rows.numbers[:, second]
    with np.errstate(all="ignore"):
        values = np.where(factors == 0, left / right, left + factors * right)
    return Features(np.where(np.isfinite(values), values, np.nan), rows.codes, ())


def combinations(sample: Sample) -> Combinations | None:
    """Those that best explain what an additive model of the single columns leaves over."""
    low, lower, upper = sample.quantiles([0, 0.25, 0.75])
    varied = np.flatnonzero(numbers.has_tails(sample))
    if len(varied) < 2 or len(sample) < 200:
        return None
    rows = np.random.default_rng(sample.seed).permutation(len(sample))[:ROWS_SCREENED]
    features, y = sample.features.take(rows), sample.y[rows] - sample.y[rows].mean(axis=0)
    y = y[:, np.argsort(-y.var(axis=0), kind="stable")[:8]]
    relevance = _explained(features.numbers[:, varied], y)
    columns = varied[np.argsort(-relevance, kind="stable")[:MOST_COLUMNS]]
    first, second = (np.tile(columns[side], 3) for side in np.triu_indices(len(columns), 1))
    # Columns of like spread probably share a unit, and then their plain difference has a meaning.
    balance = (upper - lower)[first] / (upper - lower)[second]
    factors = np.where(np.abs(np.log(balance)) < 1, 1, balance) * np.repeat(
        [0, -1, 1], len(first) // 3
    )
    usable = (factors != 0) | ((low[first] >= 0) & (low[second] >= 0) & (lower[second] > 0))
    first, second, factors = first[usable], second[usable], factors[usable]
    gains = _explained(
        _combined(features, first, second, factors).numbers, _residual(sample, rows, y)
    )
    by_chance = (BINS - 1) / len(rows)
    kept = np.argsort(-gains, kind="stable")[
        : min(MOST_KEPT, np.count_nonzero(gains > 2 * by_chance))
    ]
    if not len(kept):
        return None
    chosen = (first[kept], second[kept], factors[kept])
    scaling = numbers.robust(replace(sample, features=_combined(sample.features, *chosen)))
    return Combinations(*chosen, scaling) if scaling else None


def _residual(sample: Sample, rows: Array, y: Matrix) -> Matrix:
    fits = (numbers.robust, numbers.ramps, main_levels, level_statistics)
    encoders = tuple(filter(None, map(sample.fitted, fits)))
    known = {encoder: values[rows] for encoder, values in sample.features.encoded.items()}
    x = encode_all(encoders, replace(sample.features.take(rows), encoded=known))
    x = x - x.mean(axis=0)
    return np.asarray(y - x @ np.linalg.solve(x.T @ x + 20 * np.eye(x.shape[1]), x.T @ y))


def _explained(candidates: Matrix, y: Matrix) -> Array:
    """The share of the variance of `y` that the quantile bins of each candidate account for."""
    size = len(y) // BINS
    order = np.argsort(np.ascontiguousarray(candidates[: size * BINS].T), axis=1)
    sums = np.stack([column[order].reshape(len(order), BINS, size).sum(axis=2) for column in y.T])
    return np.asarray(np.square(sums).sum(axis=(0, 2)) / size / (np.square(y).sum() + 1e-12))
