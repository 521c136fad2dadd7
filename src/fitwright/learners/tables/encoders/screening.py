"""Narrowing a very wide table to the number columns that bear on the target."""

from dataclasses import replace

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.data.schema import Features
from fitwright.learners.tables.encoders.base import Encoder, Sample, encode_all

MOST_NUMBERS, FEWEST_NUMBERS = 400, 48
CELLS_EXAMINED = 20_000_000


@stored("narrowed")
class Narrowed:
    """Encoders that see only some of the number columns."""

    columns: Array
    encoders: tuple[Encoder, ...]

    def __call__(self, rows: Features) -> Matrix:
        return encode_all(self.encoders, _only(rows, self.columns))


def _only(rows: Features, columns: Array) -> Features:
    return Features(rows.numbers[:, columns], rows.codes, rows.texts)


def screened(sample: Sample) -> tuple[Array, Sample]:
    """The columns whose value, or distance from the middle, follows the target; and some spare."""
    numbers = sample.features.numbers
    rows = slice(None, None, 1 + numbers.size // CELLS_EXAMINED)
    y = sample.y[rows] - sample.y[rows].mean(axis=0)
    y = (y / (y.std(axis=0) + 1e-9)).astype(np.float32)
    x = np.nan_to_num(np.clip(numbers[rows], -1e15, 1e15).astype(np.float32), copy=False)
    evidence = np.zeros(x.shape[1])
    for _ in range(2):
        x -= x.mean(axis=0)
        squares = np.einsum("ij,ij->j", x, x) + 1e-30
        evidence += np.square(y.T @ x, dtype=float).sum(axis=0) / squares
        np.abs(x, out=x)
    by_chance = 2 * y.shape[1] + 10 * np.sqrt(y.shape[1])  # five standard deviations of chi-squared
    count = min(MOST_NUMBERS, FEWEST_NUMBERS + 3 * np.count_nonzero(evidence > by_chance))
    columns = np.sort(np.argsort(-evidence, kind="stable")[:count])
    return columns, replace(sample, features=_only(sample.features, columns))
