"""Dividing rows for validation so that duplicates, groups and the future stay on one side."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.data.media import likeness
from fitwright.data.schema import Features
from fitwright.data.text.likeness import copies


@dataclass(frozen=True)
class Fold:
    train: Rows
    valid: Rows


@dataclass(frozen=True)
class Splitter:
    """What every split must respect, row by row."""

    units: Array  # rows with the same unit are never on both sides of a split
    strata: Array  # folds get an even share of each stratum
    times: Array | None = None  # if set, validation rows come after training rows
    grouped: bool = False  # the units are the user's groups, not just sets of duplicates

    def take(self, rows: Rows) -> "Splitter":
        times = None if self.times is None else self.times[rows]
        return Splitter(self.units[rows], self.strata[rows], times, self.grouped)

    def parts(self, count: int, seed: int) -> Array:
        """A number below `count` for each row, dealt by unit and balanced by size and stratum."""
        _, first, unit_of_row, sizes = np.unique(
            self.units, return_index=True, return_inverse=True, return_counts=True
        )
        shuffle = np.random.default_rng(seed).permutation(len(sizes))
        large = sizes > max(1, len(self.units) / (20 * count))
        part = np.empty(len(sizes), np.int64)
        # Large units go one by one to the emptiest part; the rest are dealt round in turn.
        load = np.zeros(count)
        for unit in sorted(shuffle[large[shuffle]], key=lambda unit: -sizes[unit]):
            part[unit] = load.argmin()
            load[part[unit]] += sizes[unit]
        small = shuffle[~large[shuffle]]
        small = small[np.argsort(self.strata[first[small]], kind="stable")]
        part[small] = np.argsort(load, kind="stable")[np.arange(len(small)) % count]
        return np.asarray(part[unit_of_row])

    def folds(self, count: int, seed: int, share: float = 1.0) -> list[Fold]:
        """`count` folds whose validation rows together make up about `share` of all rows."""
        if self.times is None:
            return _usable(self._dealt(count, share, seed))
        if not self.grouped:
            return _usable(self._forward(count, min(share, 0.5)))
        # Each fold holds out the late rows of some groups, and the whole of those groups.
        (by_time,) = self._forward(1, min(share, 0.5), apart=False)
        by_group = self._dealt(count, min(1, count / 3), seed)
        return _usable(_both(by_time, fold) for fold in by_group)

    def inner_folds(self, count: int, seed: int) -> list[Fold]:
        """Folds that validate nearly every row, for features that are learned from the target."""
        if self.times is None:
            return self.folds(count, seed)
        if not self.grouped:
            return _usable(self._forward(2 * count, 1 - 1 / (2 * count + 1)))
        by_time, by_group = (
            self._forward(count, 1 - 1 / (count + 1), apart=False),
            self._dealt(3, 1, seed),
        )
        return _usable(_both(one, other) for one in by_time for other in by_group)

    def _dealt(self, count: int, share: float, seed: int) -> list[Fold]:
        parts = self.parts(total := round(count / share), seed)
        sizes = np.bincount(parts)
        # Where only some parts are held out, one outsize group must not be among them.
        misfit = np.where(sizes, np.abs(np.log(np.maximum(sizes, 1) * total / len(parts))), np.inf)
        chosen = np.sort(np.argsort(misfit, kind="stable")[:count])
        return [_fold(parts != part, parts == part) for part in chosen]

    def _forward(self, count: int, share: float, apart: bool = True) -> list[Fold]:
        """With `apart`, a row is not validated if its unit already occurs in the past."""
        assert self.times is not None
        cuts = np.quantile(self.times, np.linspace(1 - share, 1, count + 1)[:-1], method="higher")
        folds = []
        for start, end in zip(cuts, [*cuts[1:], np.inf], strict=True):
            past = self.times < start
            seen = np.isin(self.units, self.units[past]) if apart else past
            folds.append(_fold(past, ~seen & (self.times < end)))
        return folds


def _usable(folds: Iterable[Fold]) -> list[Fold]:
    return [fold for fold in folds if len(fold.train) and len(fold.valid)]


def _both(one: Fold, other: Fold) -> Fold:
    return Fold(
        np.intersect1d(one.train, other.train, True), np.intersect1d(one.valid, other.valid, True)
    )


def _fold(train: Array, valid: Array) -> Fold:
    return Fold(np.flatnonzero(train), np.flatnonzero(valid))


def strata_of(y: Matrix, link: str) -> Array:
    if link == "identity":
        return np.searchsorted(np.quantile(y[:, 0], np.linspace(0, 1, 21)[1:-1]), y[:, 0])
    if link == "softmax":
        return np.asarray(y.argmax(axis=1))
    return np.asarray(y[:, :16] @ 2.0 ** np.arange(min(y.shape[1], 16)), np.int64)


def duplicate_units(features: Features) -> Array:
    """The same number for rows that are copies of one another.

    Rows also coincide where a few coarse columns allow few combinations, or in one very common
    case such as all zeros. New rows will coincide in the same way, so those are not copies.
    """
    count, random = len(features), np.random.default_rng(0)
    if features.media is not None:
        units = likeness.copies(features.media.sketches)
    else:
        units = _identical(columns := _columns(features))
        if (repeats := count - units.max() - 1) == 0:
            return units
        by_chance = count - _identical([random.permutation(c) for c in columns]).max() - 1
        if by_chance > repeats / 2:
            return np.arange(count)
    common = np.bincount(units)[units] > max(50, count / 50)
    return np.where(common, count + np.arange(count), units)


def identical_rows(features: Features) -> Array:
    """The same number for rows that are equal in every input, by chance or not."""
    return _identical(_columns(features))


def _columns(features: Features) -> list[Array]:
    """A free text counts twice, so that even alone it is never taken to repeat by chance."""
    random = np.random.default_rng(0)
    sketches = [text @ random.random(text.shape[1]) for text in features.texts]
    return [*features.numbers.T, *features.codes.T, *sketches, *map(copies, features.strings)]


def _identical(columns: list[Array]) -> Array:
    digest = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        digest ^= (column.astype(np.float64) + 0.0).view(np.uint64)  # + 0.0 turns -0.0 into 0.0
        digest *= np.uint64(0x9E3779B97F4A7C15)
        digest ^= digest >> np.uint64(29)
    return np.asarray(np.unique(digest, return_inverse=True)[1])


def linked_units(groups: Array, duplicates: Array) -> Array:
    """Groups, merged where they share a duplicate, unless that chains most rows together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = groups.max() + 1
    size = offset + duplicates.max() + 1
    links = coo_array((np.ones(len(groups)), (groups, offset + duplicates)), (size, size))
    merged = connected_components(links, directed=False)[1][groups]
    chained = np.bincount(merged).max() > max(len(groups) / 4, np.bincount(groups).max())
    return groups if chained else np.asarray(merged)
