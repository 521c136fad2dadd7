"""Count and target encoding, for categories and for whole numbers that act as codes."""

from itertools import combinations

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.data.schema import Features
from fitwright.data.splits import Fold
from fitwright.learners.tables.encoders.base import Sample

FEWEST_LEVELS = 5  # below this, one-hot columns say it all
MOST_DIRECTIONS = 10
MOST_SOURCES = 100
MOST_CROSSED = 9
MIXERS = np.array([0x2545F4914F6CDD1D, 0x369DEA0F31A53F85, 0x1B03738712FAD5C9])


def _identities(rows: Features, coded_numbers: Array) -> Matrix:
    """Category codes, then the bits of the numbers that are treated as codes."""
    if not len(coded_numbers):
        return rows.codes.astype(np.int64)
    numbers = rows.numbers[:, coded_numbers]
    bits = np.where(np.isnan(numbers), 0.5, numbers + 0.0).view(np.int64)  # one gap, and one zero
    return np.concatenate([rows.codes, bits ^ (bits >> 32)], axis=1)


def _keys(identities: Matrix, sources: Matrix) -> Matrix:
    """One integer for each row and source, where a source is a pair of columns."""
    first, second = identities[:, sources[:, 0]], identities[:, sources[:, 1]]
    return np.asarray(first * MIXERS[0] + second * MIXERS[1] + np.arange(len(sources)) * MIXERS[2])


@stored("level-statistics")
class LevelStatistics:
    coded_numbers: Array
    sources: Matrix  # a column paired with itself stands for that column alone
    keys: Array  # sorted
    table: Matrix  # a row for each key, then a row for each source's unseen levels

    def __call__(self, rows: Features) -> Matrix:
        keys = _keys(_identities(rows, self.coded_numbers), self.sources)
        places = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        unseen = len(self.keys) + np.arange(len(self.sources))
        found = self.table[np.where(self.keys[places] == keys, places, unseen)]
        return np.asarray(found.reshape(len(rows), -1))


def level_statistics(sample: Sample) -> LevelStatistics | None:
    coded = np.array([c for c in _whole_columns(sample) if _is_rough(sample, c)], np.int64)
    columns = _most_varied(sample, coded)[: MOST_SOURCES // min(sample.y.shape[1], 4)]
    return _fit(sample, coded, [(column, column) for column in sorted(columns)])


def crossed_levels(sample: Sample) -> LevelStatistics | None:
    """The same for pairs of categories: a rare pairing of common levels can say a great deal."""
    single = sample.fitted(level_statistics)
    if not isinstance(single, LevelStatistics):
        return None
    most = MOST_CROSSED if sample.y.shape[1] == 1 else MOST_CROSSED // 2
    columns = _most_varied(sample, single.coded_numbers)[:most]
    return _fit(sample, single.coded_numbers, list(combinations(columns, 2)))


def _most_varied(sample: Sample, coded: Array) -> list[int]:
    sizes = [int(np.count_nonzero(np.bincount(codes))) for codes in sample.features.codes.T]
    sizes += [len(np.unique(sample.features.numbers[:, column])) for column in coded]
    varied = (column for column, size in enumerate(sizes) if size >= FEWEST_LEVELS)
    return sorted(varied, key=lambda column: -sizes[column])


def _fit(sample: Sample, coded: Array, pairs: list[tuple[int, int]]) -> LevelStatistics | None:
    if not pairs:
        return None
    identities, sources = _identities(sample.features, coded), np.array(pairs)
    folds = sample.splitter.inner_folds(5, sample.seed)
    keys, tables, unseen, cross_fitted = [], [], [], []
    for source in _keys(identities, sources).T:
        distinct, levels = np.unique(source, return_inverse=True)
        table, values = _statistics(sample, levels, folds)
        center, spread = values.mean(axis=0), values.std(axis=0) + 0.05
        keys.append(distinct)
        tables.append((table[:-1] - center) / spread)
        unseen.append((table[-1:] - center) / spread)
        cross_fitted.append(((values - center) / spread).astype(np.float32))
    order = np.argsort(np.concatenate(keys))
    table = np.vstack([np.vstack(tables)[order], *unseen]).astype(np.float32)
    encoder = LevelStatistics(coded, sources, np.concatenate(keys)[order], table)
    sample.features.encoded[encoder] = np.hstack(cross_fitted)
    return encoder


def _statistics(sample: Sample, levels: Array, folds: list[Fold]) -> tuple[Matrix, Matrix]:
    """Log count and shrunken mean target: by level (unseen last), and cross-fitted by row."""
    size = levels.max() + 2
    targets = _directions(sample, levels)
    terms = np.vstack([sample.weight, (targets * sample.weight[:, None]).T])

    def totals(rows: Array | slice) -> Matrix:
        return np.column_stack([np.bincount(levels[rows], term[rows], size) for term in terms])

    whole = totals(slice(None))
    strength = _prior_strength(whole, float(sample.weight @ np.square(targets).sum(axis=1)))
    means = np.zeros((len(levels), targets.shape[1]))
    for fold in folds:
        is_rest = len(fold.train) + len(fold.valid) == len(levels)
        seen = (whole - totals(fold.valid) if is_rest else totals(fold.train))[levels[fold.valid]]
        means[fold.valid] = seen[:, 1:] / (seen[:, :1] + strength)
    # A training row counts the other units at its level, as a new row would.
    counts = np.bincount(levels, minlength=size)
    own = np.unique(sample.splitter.units * size + levels, return_inverse=True, return_counts=True)
    table = np.column_stack([np.log1p(counts), whole[:, 1:] / (whole[:, :1] + strength)])
    return table, np.column_stack([np.log1p(counts[levels] - own[2][own[1]]), means])


def _directions(sample: Sample, levels: Array) -> Matrix:
    """The standardised target; of many classes, the directions in which the levels differ most."""
    targets = sample.y - sample.weight @ sample.y / len(sample)
    if targets.shape[1] > MOST_DIRECTIONS:
        from scipy.sparse import csr_array

        rows = np.arange(len(levels))
        sums = csr_array((1 / np.sqrt(np.bincount(levels) + 10)[levels], (levels, rows))) @ targets
        targets = targets @ np.linalg.eigh(sums.T @ sums)[1][:, -MOST_DIRECTIONS:]
    return np.asarray(targets / (targets.std(axis=0) + 1e-9))


def _prior_strength(totals: Matrix, squares: float) -> float:
    """Variance within levels over variance between them, by the method of moments."""
    counts, sums = totals[totals[:, 0] > 0, 0], totals[totals[:, 0] > 0, 1:]
    explained = float((np.square(sums).sum(axis=1) / counts).sum())
    within = (squares - explained) / max(counts.sum() - len(counts), 1)
    spread_rows = counts.sum() - np.square(counts).sum() / counts.sum()
    between = (explained - within * (len(counts) - 1)) / max(spread_rows, 1)
    return float(np.clip(within / max(between, 1e-9), 1, 100))


def _whole_columns(sample: Sample) -> Array:
    ordered, counts = sample.sorted_numbers
    whole = ((ordered == np.round(ordered)) | np.isnan(ordered)).all(axis=0)
    levels = 1 + (ordered[1:] > ordered[:-1]).sum(axis=0)
    return np.flatnonzero(whole & (levels >= 12) & (levels <= counts / 3))[:MOST_SOURCES]


def _is_rough(sample: Sample, column: int) -> bool:
    """Whether neighbouring values differ in target about as much as distant ones, beyond chance."""
    levels = np.unique(sample.features.numbers[:, column], return_inverse=True)[1]
    target = sample.y[:, sample.y.var(axis=0).argmax()]
    counts = np.bincount(levels)
    means = np.bincount(levels, target) / counts
    noise = np.square(target - means[levels]).sum() / max(len(levels) - len(counts), 1) + 1e-12

    def contrast(means: Array, counts: Array) -> float:
        return float(np.mean(np.diff(means) ** 2 / (1 / counts[1:] + 1 / counts[:-1])) / noise)

    order = np.random.default_rng(0).permutation(len(counts))
    near, far = contrast(means, counts), contrast(means[order], counts[order])
    return near > 1 + 8 / np.sqrt(len(counts)) and near - 1 > (far - 1) / 3
