"""Encoders of categories that do not look at the target."""

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.data.schema import Features
from fitwright.learners.tables.encoders.base import Sample

MOST_CELLS = 20_000_000


@stored("one-hot")
class OneHot:
    """Output i is 1 where the category `columns[i]` has the code `codes[i]`."""

    columns: Array
    codes: Array

    def __call__(self, rows: Features) -> Matrix:
        return np.asarray(
            rows.codes.take(self.columns, axis=1) == self.codes, np.float32, order="C"
        )


def _one_hot(sample: Sample, each: int, total: int, fewest_rows: int) -> OneHot | None:
    """The commonest levels: at most `each` of a column and `total` in all."""
    chosen = []
    for column, codes in enumerate(sample.features.codes.T):
        counts = np.bincount(codes)
        ranked = np.argsort(-counts, kind="stable")[:each]
        if np.count_nonzero(counts) == 2 and fewest_rows > 1:
            ranked = ranked[1:2]  # the other level would say the same
        chosen += [(counts[code], column, code) for code in ranked if counts[code] >= fewest_rows]
    kept = sorted(level[1:] for level in sorted(chosen, reverse=True)[:total])
    return OneHot(*np.array(kept, np.int32).T.copy()) if kept else None


def all_levels(sample: Sample) -> OneHot | None:
    return _one_hot(sample, each=200, total=1000, fewest_rows=1)


def common_levels(sample: Sample) -> OneHot | None:
    return _one_hot(
        sample,
        each=40,
        total=int(np.clip(MOST_CELLS // len(sample), 50, 400)),
        fewest_rows=max(3, len(sample) // 1000),
    )


def main_levels(sample: Sample) -> OneHot | None:
    return _one_hot(sample, each=6, total=400, fewest_rows=max(3, len(sample) // 50))


@stored("codes")
class Codes:
    """The codes themselves, for distances that only ask whether two values are equal."""

    def __call__(self, rows: Features) -> Matrix:
        return rows.codes.astype(np.float32)


def codes(sample: Sample) -> Codes | None:
    return Codes() if sample.features.codes.shape[1] else None
