"""Signs that a column was made from the target. A strong predictor shows none of them."""

from collections.abc import Sequence

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.evidence import is_proven
from fitwright.verbs.diagnose.lone import MOST_ROWS, Lone, numbered, off_the_line, ranks, sums

# Shares of the baseline's loss that a column alone leaves unexplained.
RESTATING, ROUNDED, ECHOING = 2e-4, 1e-3, 0.6
ANY_AMOUNT, SAME_UNIT, BY_THRESHOLD, BY_LEVEL = 0.002, 0.012, 0.06, 0.2
NEARLY_ALL = 0.995
MOST_SYNONYMS = 12
TIGHT = 0.06  # the spread within a class, against the gap to the next class
RELATED, RELATED_TO_ALL = 4.2, 2.8  # standard errors: for any one column, and for their sum
TELLING = 0.04  # the share of the loss that another column must remove
FEWEST_FOR_AN_ECHO = 600  # on fewer rows, even a cause can seem unrelated
MOST_TERMS = 200


def restates(lone: Lone) -> bool:
    """Whether it is the target in other units, in other words, or as a gap that is left."""
    case = lone.case
    if case.target.task == "classify":
        labels = [case.classes[lone.rows]] if case.has_one_label else lone.y.T
        return any(_relabels(lone.values, each, lone.is_discrete) for each in labels)
    if is_history(lone):
        return False
    if lone.amounts is None:  # with many levels, as of prices by product, it would be knowledge
        return lone.unexplained < RESTATING and len(np.unique(lone.values)) <= MOST_SYNONYMS
    x, y = lone.amounts
    if off_the_line(ranks(x), ranks(y)) < ROUNDED:
        rising = x * np.sign(np.corrcoef(ranks(x), ranks(y))[0, 1])
        if (np.diff(rising[np.lexsort((rising, y))]) >= 0).mean() >= NEARLY_ALL:
            return True
    return _misses_by(x, y) < RESTATING


def _relabels(values: Array, labels: Array, is_discrete: bool) -> bool:
    """Each class but one has a value all its own, or each is a tight cluster of numbers."""
    classes = numbered(labels)
    if len(sizes := np.bincount(classes)) < 2:
        return False
    counts = sums(numbered(values), np.eye(len(sizes))[classes])
    own, most = counts.argmax(axis=0), counts.max(axis=0)
    is_own = most >= NEARLY_ALL * np.maximum(sizes, counts[own].sum(axis=1))
    if is_own.sum() >= len(sizes) - 1 and sizes[is_own].min() >= 5:
        # A common class's value would hide a rare class, so the rare one must really lack it.
        return bool((counts[own[is_own]][:, ~is_own].sum(axis=0) <= 0.02 * sizes[~is_own]).all())
    if is_discrete or not (np.abs(values) < 1e100).all():
        return False
    means = np.bincount(classes, values) / sizes
    return bool((values - means[classes]).std() < TIGHT * np.diff(np.sort(means)).min())


def _misses_by(x: Array, y: Array) -> float:
    """Its squared error if taken as the target itself, as a share of the target's variance."""
    unit = max(np.abs(x).max(), np.abs(y).max()) or 1.0
    return float(np.mean(np.square(x / unit - y / unit)) / ((y / unit).var() + 1e-300))


def is_history(lone: Lone) -> bool:
    """A series' last value, or its clock, predicts it closely and honestly."""
    case = lone.case
    if lone.name == case.table.order:
        return True
    if lone.amounts is None:
        return False
    times = case.splitter.times
    rows = case.train if times is None else case.train[np.argsort(times[case.train], kind="stable")]
    x, y = case.table.values[lone.name][rows[:MOST_ROWS]], case.y[rows[:MOST_ROWS], 0]
    is_known = np.isfinite(x[1:])
    now, before = (off_the_line(x[1:][is_known], side[is_known]) for side in (y[1:], y[:-1]))
    is_lagged = before < now / 4 and now > 1e-9
    return is_lagged or (times is not None and off_the_line(y[1:], y[:-1]) < 4 * now)


def gives_away(lone: Lone) -> bool:
    """Whether it leaves too little unexplained to be believed."""
    if lone.case.target.task == "regress":
        return lone.unexplained < ANY_AMOUNT or bool(
            lone.amounts and _misses_by(*lone.amounts) < SAME_UNIT
        )
    by_level = lone.is_discrete or np.isnan(lone.values).mean() > 0.02
    return lone.unexplained < (BY_LEVEL if by_level else BY_THRESHOLD)


def echoes(lone: Lone, telling: Sequence[Lone], aside: Sequence[str]) -> bool:
    """Whether it is the target plus noise.

    Among rows with the same target, a cause is high where the other causes are low, while an echo
    is unrelated to them. That says something only where another telling column is related.
    """
    case, rows = lone.case, lone.rows
    others = [
        Lone(case, name, rows) for name in case.table.values if name not in (*aside, lone.name)
    ]
    if lone.unexplained > ECHOING or len(others) < 3 or len(rows) < FEWEST_FOR_AN_ECHO:
        return False
    if lone.amounts and 1 - off_the_line(*map(ranks, lone.amounts)) < (1 - lone.unexplained) / 2:
        return False  # noise added to the target would not bend it back on itself
    return not _is_related(lone, others) and any(
        _is_related(witness, [other for other in others if other.name != witness.name])
        for witness in telling
        if is_proven(witness.experiment, TELLING)
    )


def _is_related(lone: Lone, others: Sequence[Lone]) -> bool:
    """From differences within pairs of rows that are neighbours in the target."""
    case, rows = lone.case, lone.rows
    key = lone.y[:, 0] if case.target.task == "regress" else case.splitter.strata[rows]
    order = np.lexsort((np.random.default_rng(0).random(len(rows)), key))

    def differences(values: Matrix) -> Matrix:
        return np.asarray(values[order[:-1:2]] - values[order[1::2]])

    def errors_from_zero(columns: Matrix) -> Array:
        products = differences(_scores([lone]))[:, :, None] * differences(columns)[:, None]
        return np.asarray(np.abs(products.sum(0)) / (np.sqrt(np.square(products).sum(0)) + 1e-12))

    together = ranks(np.sum([other.effect for other in others], axis=0))[:, None]
    return bool(
        errors_from_zero(_scores(others)).max() > RELATED
        or errors_from_zero(together).max() > RELATED_TO_ALL
    )


def _scores(lones: Sequence[Lone]) -> Matrix:
    plain = (lone.values for lone in lones if not lone.is_category)
    return np.column_stack([*map(ranks, plain), *(ranks(lone.effect) for lone in lones)])


def terms_of_the_target(case: Case) -> list[str]:
    """Columns that add or multiply up to the target, such as a rate and a size."""
    rows = case.some(case.train, 1000)
    if case.target.task != "regress":
        return []
    numbers = {name: values[rows] for name, values in _numbers(case).items()}
    y = case.target.decode(case.y[rows])
    found = _summands({name: x for name, x in numbers.items() if (np.abs(x) < 1e100).all()}, y)
    if not found and (y > 0).all():
        positive = {n: np.log(x) for n, x in numbers.items() if ((x > 0) & np.isfinite(x)).all()}
        found = _summands(positive, np.log(y))
    return found if len(found) > 1 else []


def _summands(columns: dict[str, Array], y: Array) -> list[str]:
    if not 2 <= len(columns) <= min(len(y) // 3, MOST_TERMS):
        return []
    x = np.column_stack(list(columns.values()))
    signs = np.clip(np.rint(np.linalg.lstsq(x, y)[0]), -1, 1)
    is_exact = np.abs(x @ signs - y).mean() < 5e-3 * np.abs(y - y.mean()).mean()
    return [name for name, sign in zip(columns, signs, strict=True) if sign and is_exact]


def target_encodings(case: Case) -> list[str]:
    """Columns that hold each group's mean target, taken with the rows' own targets included.

    Such a mean agrees with the group's rows more closely than any outside estimate could.
    """
    if case.y.shape[1] > 1:
        return []
    y = case.y[case.train]
    is_amount = case.target.task == "regress"
    readings = [case.target.decode(y)] if is_amount else [y[:, 0], 1 - y[:, 0]]
    lowest, highest = readings[0].min(), readings[0].max()
    return [
        name
        for name, values in _numbers(case).items()
        if lowest <= (x := values[case.train]).min() and x.max() <= highest < 1e100
        if any(_fits_too_well(x, reading.astype(float)) for reading in readings)
    ]


def _fits_too_well(x: Array, y: Array) -> bool:
    levels, cells, counts = np.unique(x, return_inverse=True, return_counts=True)
    means = np.bincount(cells, y) / counts
    variances = np.bincount(cells, np.square(y - means[cells])) / np.maximum(counts - 1, 1)
    is_used = counts > 1
    if (variances > 1e-9 * y.var()).sum() < 20:
        return False
    freedom = variances.sum() ** 2 / np.square(variances).sum()
    ratio = (counts * np.square(means - levels))[is_used].sum() / variances.sum()
    return bool(ratio < np.exp(-4 * np.sqrt(2 / freedom)))


def _numbers(case: Case) -> dict[str, Array]:
    table = case.table
    names = (name for name in table.values if table.columns[name].kind == "number")
    return {name: table.values[name] for name in names}
