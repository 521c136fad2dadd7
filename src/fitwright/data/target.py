"""The target: its task, its classes, and the matrix that learners fit.

Regression gives one standardised column. Two classes give one column of 0 and 1, and several
binary targets give one such column each. More classes give one column for each class.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Array, Matrix
from fitwright.core.errors import FitwrightError, listing, quoted, unknown
from fitwright.core.progress import log
from fitwright.core.stored import stored
from fitwright.data.cells import distinct, gap_words
from fitwright.data.kinds import written_as
from fitwright.data.levels import MISSING, code_book, factorize, level_of
from fitwright.data.limits import MOST_CLASSES
from fitwright.data.numbers import read_numbers
from fitwright.data.source import Sheet

Label: TypeAlias = str | int | float | bool
NO_LABEL = -1


@stored("quantity")
class Quantity:
    """A regression target. `center` and `scale` only change its unit."""

    name: str
    center: float
    scale: float
    logarithmic: bool

    task = "regress"
    link = "identity"
    outputs = 1

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def read(self, sheet: Sheet) -> tuple[Array, Array]:
        """The true values, and which rows have one."""
        name = sheet.require(self.name, "target column")
        values = read_numbers(sheet, name)
        if self.logarithmic and (values < 0).any():
            row = int((values < 0).argmax())
            raise sheet.unreadable(name, row, "is negative", "The metric rmsle needs 0 or more.")
        return values, np.isfinite(values)

    def encode(self, values: Array) -> Matrix:
        values = np.log1p(values) if self.logarithmic else values
        return np.asarray(values / self.scale - self.center / self.scale)[:, None]

    def decode(self, outputs: Matrix) -> Array:
        values = outputs[:, 0].astype(float) * self.scale + self.center
        return np.asarray(np.expm1(np.clip(values, 0, 700)) if self.logarithmic else values)

    def truth(self, y: Matrix) -> Array:
        """`decode`, with whole numbers exactly whole again: a true 0 must not become -1e-17."""
        values = self.decode(y)
        rounding = 1e-14 * (abs(self.center) + self.scale)
        return np.where(np.abs(values - np.rint(values)) < rounding, np.rint(values) + 0.0, values)


@stored("classes")
class Classes:
    """A classification target: one column, or several binary ones."""

    names: tuple[str, ...]
    labels: tuple[tuple[Label, ...], ...]  # sorted, for each column
    positive: tuple[int, ...]  # for each binary column, the place of its positive label

    task = "classify"

    @property
    def link(self) -> str:
        return "sigmoid" if self.positive else "softmax"

    @property
    def outputs(self) -> int:
        return len(self.positive or self.labels[0])

    def read(self, sheet: Sheet) -> tuple[Matrix, Array]:
        """The place of each cell's label, and which rows have all of theirs."""
        pairs = zip(self.names, self.labels, strict=True)
        places = np.column_stack([_places(sheet, name, labels) for name, labels in pairs])
        return places, np.asarray((places != NO_LABEL).all(axis=1))

    def encode(self, places: Matrix) -> Matrix:
        wanted = self.positive or np.arange(self.outputs)
        return np.asarray(places == wanted, np.float32)

    def probabilities(self, outputs: Matrix) -> Matrix:
        """A column for each class; for several targets, for each target's positive class."""
        if self.outputs > 1:
            return outputs
        return np.hstack([1 - outputs, outputs] if self.positive[0] else [outputs, 1 - outputs])

    def decode(self, decisions: Matrix) -> Array:
        """Labels, from a matrix of 0 and 1 in the layout of `encode`."""
        if not self.positive:
            return np.asarray(_array(self.labels[0])[decisions.argmax(axis=1)])
        places = np.where(decisions, self.positive, 1 - np.array(self.positive))
        columns = [
            _array(labels)[place] for labels, place in zip(self.labels, places.T, strict=True)
        ]
        if len(columns) == 1:
            return np.asarray(columns[0])
        alike = len({column.dtype for column in columns}) == 1
        return np.column_stack([column if alike else column.astype(object) for column in columns])


Target: TypeAlias = Quantity | Classes


def _array(labels: Sequence[Label]) -> Array:
    return np.array(labels, dtype=object if isinstance(labels[0], str) else None)


def _places(sheet: Sheet, wanted: str, labels: Sequence[Label]) -> Array:
    name = sheet.require(wanted, "target column")
    book = code_book([_meaning(label) for label in labels])
    book |= code_book([level_of(label, keep_case=True) for label in labels])
    gaps = {MISSING} if isinstance(labels[0], str) else gap_words(sheet.source.options)
    gaps = gaps | {word.lower() for word in sheet.source.options.missing}
    levels, of_cell = factorize(sheet.cells.column(name), keep_case=True)
    spellings = ((level, _meaning(level), _meaning(level.replace(",", "."))) for level in levels)
    places = np.array([next(filter(None, map(book.get, each)), 0) - 1 for each in spellings])
    is_unknown = (places == NO_LABEL) & np.array([level.lower() not in gaps for level in levels])
    if (rows := np.flatnonzero(is_unknown[of_cell])).size:
        # Among many classes a rare one may well be new; otherwise it is a slip or another spelling.
        if len(labels) == 2 or len(rows) > len(sheet) / 10:
            way_out = f"Its classes are {listing(labels)}. To leave it out, use --set missing=..."
            raise sheet.unreadable(name, rows[0], "is not a class of the model", way_out)
        new = listing(np.array(levels)[is_unknown])
        log.warning("Not scoring %s rows of a class that the model never saw: %s.", len(rows), new)
    return np.asarray(places[of_cell])


def _meaning(label: object) -> str:
    """The label's level; a flag may be 1 in one row and True in the next."""
    level = level_of(label)
    return {"true": "1", "false": "0"}.get(level, level)


def infer_task(sheet: Sheet, name: str) -> tuple[str, str]:
    """The task, and the reason in words."""
    written = written_as(sheet, name)
    if written == "date":
        raise FitwrightError(
            f"The target {quoted(name)} holds dates. Predict a number of days instead, "
            "or use --task classify to treat each date as a class."
        )
    if written == "category":
        return "classify", "the target holds labels"
    numbers = read_numbers(sheet, name)
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    if len(values) <= 2:
        return "classify", "the target takes two values"
    if (values != np.round(values)).any():
        return "regress", "the target holds fractional numbers"
    counted_off = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    even = len(values) <= 50 and counts.min() >= max(5, counts.max() / 5)
    named = re.search(r"(?i)class$|label|category|type$", name) and len(values) <= MOST_CLASSES
    few = len(values) <= (5 if counted_off else 3)
    if counts.mean() >= 3 and (few or named or (counted_off and even)):
        return "classify", f"the target's {len(values)} whole numbers look like class codes"
    return "regress", f"the target's {len(values):,} whole numbers look like amounts"


def infer_quantity(sheet: Sheet, name: str, logarithmic: bool) -> Quantity:
    values, known = Quantity(name, 0, 1, logarithmic).read(sheet)
    values = np.log1p(values[known]) if logarithmic else values[known]
    if not len(values):
        raise FitwrightError(f"The target {quoted(name)} has no values to learn from.")
    unit = float(np.abs(values).max()) or 1.0  # so that squaring huge values cannot overflow
    center, spread = float((values / unit).mean()), float((values / unit).std())
    return Quantity(name, center * unit, spread * unit or 1.0, logarithmic)


def infer_classes(sheet: Sheet, names: Sequence[str], positive: str | None) -> Classes:
    counted = [_count_labels(sheet, name) for name in names]
    labels = tuple(tuple(sorted(counts)) for counts in counted)
    for name, classes in zip(names, labels, strict=True):
        if len(classes) < 2:
            found = f"only the one class {listing(classes)}" if classes else "no values"
            raise FitwrightError(f"The target {quoted(name)} has {found}. It needs two classes.")
        if len(classes) > 2 and (len(names) > 1 or positive is not None):
            needs = "Several targets" if len(names) > 1 else "The option positive"
            raise FitwrightError(
                f"{needs} can be used only with two classes, and {quoted(name)} has "
                f"{len(classes)}: {listing(classes)}."
            )
    if len(labels[0]) > 2:
        return Classes(tuple(names), labels, ())
    chosen = (_positive(counts, positive, several=len(names) > 1) for counts in counted)
    return Classes(tuple(names), labels, tuple(chosen))


def _positive(counts: Counter[Any], stated: str | None, several: bool) -> int:
    labels = sorted(counts)
    levels = [_meaning(label) for label in labels]
    if stated is not None:
        if _meaning(stated) not in levels:
            raise unknown("class", stated, labels)
        return labels.index(stated) if stated in labels else levels.index(_meaning(stated))
    # Scores across several targets add up only if "positive" means "present" in each of them.
    if several and levels[1] in ("1", "yes", "y", "Y"):
        return 1
    return int(counts[labels[1]] <= counts[labels[0]])


def _count_labels(sheet: Sheet, name: str) -> Counter[Any]:
    """Rows by label. Spellings of one label count for its commonest spelling."""
    cells = sheet.cells.column(name)
    values, of_cell = distinct(cells)
    if len(values) > 10 * MOST_CLASSES:
        raise _too_many_classes(name, len(values))
    ignored = {MISSING, *(word.lower() for word in sheet.source.options.missing)}
    exact: dict[str, Counter[Any]] = {}
    for value, count in zip(values, np.bincount(of_cell), strict=True):
        if (level := level_of(value, keep_case=True)).lower() not in ignored:
            label = value if isinstance(value, int | float) else str(value).strip()
            exact.setdefault(level, Counter())[label] += int(count)
    counts: Counter[Any] = Counter()
    usual: dict[str, Any] = {}
    for found in sorted(exact.values(), key=Counter.total, reverse=True):
        label = found.most_common(1)[0][0]
        twin = usual.setdefault(meaning := _meaning(label), label)
        # A rare "CAT" beside "cat" is a slip; "AABB" as common as "aabb" is a class of its own.
        is_slip = meaning in ("0", "1", "yes", "no") or found.total() < counts[twin] / 4
        counts[twin if is_slip else label] += found.total()
    if sheet.source.separator and pa.types.is_string(cells.type) | pa.types.is_large_string(
        cells.type
    ):
        counts = _typed(counts, gap_words(sheet.source.options))
    if len(counts) > MOST_CLASSES:
        raise _too_many_classes(name, len(counts))
    return counts


def _typed(counts: Counter[str], gaps: frozenset[str]) -> Counter[Any]:
    """A text file has no types, so labels that all spell numbers or booleans become those."""
    levels = {
        level_of(label): count for label, count in counts.items() if label.lower() not in gaps
    }
    for pattern, convert in (
        (r"true|false", lambda level: level == "true"),
        (r"0|-?[1-9]\d{0,17}", int),
        (r"-?(0|[1-9]\d*)([.,]\d{1,2})?", lambda level: float(level.replace(",", "."))),
    ):
        if len(levels) > 1 and all(re.fullmatch(pattern, level) for level in levels):
            typed: Counter[Any] = Counter()
            for level, count in levels.items():
                typed[convert(level)] += count
            return typed
    return counts


def _too_many_classes(name: str, count: int) -> FitwrightError:
    return FitwrightError(
        f"The target {quoted(name)} has {count:,} classes, over the limit of {MOST_CLASSES:,}. "
        "Merge rare classes or, if it is a quantity, use --task regress."
    )
