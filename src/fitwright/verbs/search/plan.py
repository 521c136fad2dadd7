"""How candidates will be validated: on which rows, and for which loss."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitwright.core.arrays import Array
from fitwright.core.budget import cores, free_memory
from fitwright.core.errors import FitwrightError, listing, quoted
from fitwright.data import dataset, splits
from fitwright.data.dataset import Dataset
from fitwright.data.schema import Features
from fitwright.data.splits import Fold, Splitter
from fitwright.data.target import Classes, Target
from fitwright.learners.tables.lesson import Lesson
from fitwright.learners.tables.run import Validation
from fitwright.metrics.scores import Metric
from fitwright.verbs.search.request import Request
from fitwright.verbs.search.sizing import Shape, hold_out_share

WORTH_REFITTING = 0.1  # a hold-out of a smaller share is not missed in the final model
GROUPS_FOR_A_HOLD_OUT = 100
FOLDS_OF_MEDIA, MOST_IN_A_FOLD = 6, 2500  # a network that is trained holds out one of them


@dataclass(frozen=True)
class Plan:
    lesson: Lesson  # every row, those of a validation set last
    validation: Validation
    splits: list[Fold]
    folds: int | None  # None with a validation set
    row_numbers: Array  # of the held-out rows
    weight: Array  # of the held-out rows, as the user gave it; mape trains with other weights
    rules: tuple[str, ...] = ()  # that the folds keep, in words
    source: str = ""  # of a validation set

    @property
    def scheme(self) -> str:
        held = f"{len(self.validation.rows):,} rows"
        if self.source:
            return f"{held} of {self.source}"
        count = len(self.splits)
        return ", ".join([f"{count} folds" if count > 1 else f"a hold-out of {held}", *self.rules])

    def narrowed(self, folds: list[Fold]) -> "Plan":
        """To these folds, whose held-out rows are some of the plan's own."""
        validation, order = (
            Validation.of(self.lesson, folds, None),
            np.argsort(self.validation.rows),
        )
        places = order[self.validation.rows[order].searchsorted(validation.rows)]
        numbers, weight = self.row_numbers[places], self.weight[places]
        return replace(
            self, validation=validation, splits=folds, row_numbers=numbers, weight=weight
        )


def plan_validation(
    train: Dataset,
    valid: Dataset | None,
    target: Target,
    metric: Metric,
    request: Request,
    shape: Shape,
) -> Plan:
    parts, splitter, count = [train], _splitter(train, target, request), None
    if valid is None:
        is_few = splitter.grouped and len(np.unique(splitter.units)) < GROUPS_FOR_A_HOLD_OUT
        count = request.options.folds or max(shape.folds(free_memory()), 3 if is_few else 1)
        share = hold_out_share(len(train)) if count == 1 else 1.0
        is_for_a_network = train.features.media is not None or request.reads_text
        if is_for_a_network and request.options.folds != 1:
            is_ample = count >= 5 or not request.reads_text  # else table methods need fewer folds
            count = request.options.folds or (FOLDS_OF_MEDIA if is_ample else count)
            share = min(share if count == 1 else 1.0, count * MOST_IN_A_FOLD / len(train))
        folds, rules = _folds(splitter, request, count, share)
        if is_for_a_network:
            folds = _best_first(folds, splitter, target, request)
        is_much_held = len(folds[-1].train) < (1 - WORTH_REFITTING) * len(train)
        refit = len(folds) > 1 or splitter.times is not None or is_much_held
    else:
        parts, splitter = [train, valid], extended(splitter, valid, request)
        folds = [Fold(np.arange(len(train)), len(train) + np.arange(len(valid)))]
        rules, refit = (), False
    weight = np.concatenate([part.weight for part in parts])
    lesson = lesson_of(parts, weight, target, metric, splitter, request.seed)
    threads = max(1, cores() // (len(folds) + refit))
    validation = Validation.of(lesson, folds, np.arange(len(train)) if refit else None, threads)
    numbers = np.concatenate([part.sheet.numbers for part in parts])
    held, source = validation.rows, valid.sheet.source.name if valid else ""
    return Plan(lesson, validation, folds, count, numbers[held], weight[held], rules, source)


def _best_first(
    folds: list[Fold], splitter: Splitter, target: Target, request: Request
) -> list[Fold]:
    """A network is trained on the first alone."""
    if request.order:  # the latest fold is most like the real thing
        return folds[::-1]
    if request.group:  # it must not lose its largest group
        folds = sorted(folds, key=lambda fold: abs(math.log(len(fold.train) / len(fold.valid) / 5)))
    if target.link == "softmax":  # nor the only example of a class
        folds = sorted(folds, key=lambda fold: -len(np.unique(splitter.strata[fold.train])))
    return folds


def _splitter(train: Dataset, target: Target, request: Request) -> Splitter:
    units = splits.duplicate_units(train.features)
    grouped = bool(request.group) and not request.options.groups_recur
    if request.group and grouped:
        units = splits.linked_units(dataset.read_groups(train.sheet, request.group), units)
    times = dataset.read_times(train.sheet, request.order) if request.order else None
    return Splitter(units, splits.strata_of(train.y, target.link), times, grouped)


def extended(splitter: Splitter, valid: Dataset, request: Request) -> Splitter:
    """With these rows added, after all training rows and in units of their own."""
    group = request.group and valid.sheet.find(request.group)
    own = dataset.read_groups(valid.sheet, group) if group else np.arange(len(valid))
    units = np.append(splitter.units, splitter.units.max() + 1 + own)
    times = None if splitter.times is None else np.append(splitter.times, np.full(len(own), np.inf))
    return Splitter(units, np.append(splitter.strata, np.zeros_like(own)), times, splitter.grouped)


def lesson_of(
    parts: list[Dataset],
    weight: Array,
    target: Target,
    metric: Metric,
    splitter: Splitter,
    seed: int,
) -> Lesson:
    features, y = parts[0].features, parts[0].y
    if len(parts) > 1:
        features = Features.join([part.features for part in parts])
        y = np.vstack([part.y for part in parts])
    objective = target.link if isinstance(target, Classes) else "squared"
    if metric.name in ("mae", "mape"):
        objective = "absolute"
    if metric.name == "mape":
        weight = weight / np.maximum(np.abs(target.decode(y)), 1e-100)
    return Lesson.of(features, y, weight, objective, splitter, seed)


def _folds(
    splitter: Splitter, request: Request, count: int, share: float
) -> tuple[list[Fold], tuple[str, ...]]:
    rows = len(splitter.units)
    folds = splitter.folds(count, request.seed, share)
    held = sum(len(fold.valid) for fold in folds)
    if held < 2:
        columns = listing(filter(None, (request.group, request.order)))
        cause = f"{columns} has too few different values" if columns else "the rows are all alike"
        raise FitwrightError(f"No rows can be held out for validation, because {cause}.")
    words = []
    if request.order:
        words.append(f"always later in {quoted(request.order)} than the training rows")
    if splitter.grouped:
        words.append(f"never splitting a {quoted(request.group)}")
    elif copies := rows - len(np.unique(splitter.units)):
        words.append(f"with {copies:,} duplicate rows kept beside their twins")
    return folds, tuple(words)
