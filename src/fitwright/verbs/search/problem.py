"""Posing the problem: reading the data, and settling the task, the metric and the folds."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitwright.core.arrays import Array
from fitwright.core.budget import cores, free_memory
from fitwright.core.errors import FitwrightError, listing, quoted
from fitwright.core.progress import log
from fitwright.data import dataset, splits
from fitwright.data.dataset import Dataset
from fitwright.data.limits import FEWEST_ROWS
from fitwright.data.profile import ColumnSummary, kinds_in_words, summarise_columns
from fitwright.data.reading import WithTarget, gather, open_source
from fitwright.data.schema import Features, Schema
from fitwright.data.source import Sheet
from fitwright.data.splits import Fold, Splitter
from fitwright.data.target import Classes, Target, infer_classes, infer_quantity, infer_task
from fitwright.learners.tables.catalogue import find
from fitwright.learners.tables.lesson import Lesson
from fitwright.learners.tables.run import Validation
from fitwright.metrics.scores import Metric, metrics_for, named_metric
from fitwright.model.custom_metric import custom_metric
from fitwright.verbs.search.request import Request
from fitwright.verbs.search.sizing import Shape, affordable_rows, hold_out_share


@dataclass(frozen=True)
class Problem:
    request: Request  # with column names as the data spells them, and what was decided filled in
    schema: Schema
    target: Target
    task_reason: str
    metric: Metric
    train: Dataset
    columns: tuple[ColumnSummary, ...]
    lesson: Lesson  # every row, those of a validation set last
    row_numbers: Array
    held_out_weight: Array  # the user's weights, which mape's training weights are not
    validation: Validation
    scheme: str
    shape: Shape
    notes: tuple[str, ...]


def pose(data: Any, valid: Any, request: Request, seconds: float) -> Problem:
    sheet, request, notes = _read(data, request, seconds)
    target, task_reason = _target(sheet, request)
    for name in request.method_names:
        find(name).require(target.task)
    rows, y, weight = dataset.labelled(sheet, target, request.weight)
    if len(rows) < len(sheet):
        cause = "no target value" + (" or no weight" if request.weight else "")
        notes.append(
            f"Left out {len(sheet) - len(rows):,} of {len(sheet):,} rows that have {cause}."
        )
    if len(rows) < FEWEST_ROWS:
        raise FitwrightError(
            f"{sheet.source.name} has {len(rows)} labelled rows; a fit needs {FEWEST_ROWS}."
        )
    kinds = {rows.require(name): kind for name, kind in request.options.kinds.items()}
    schema, features = dataset.infer_schema(rows, target.names, _roles(rows, request), kinds)
    train = Dataset(features, y, weight, rows)
    metric = _metric(request, target, train)
    columns = summarise_columns(schema, features)
    log.info("Read %s rows of %s.", f"{len(rows):,}", sheet.source.name)
    log.info("Task: %s %s (%s).", target.task, listing(target.names), task_reason)
    for kind, names in kinds_in_words(columns):
        log.info("  %s: %s", kind, names)

    shape = Shape.of(features, y, target, seconds)
    parts = [train]
    splitter = _splitter(train, target, request)
    if valid is not None:
        source = open_source(WithTarget.if_pair(valid, target.names), request.reading, "valid")
        held, _ = gather(source, lambda _: max(10_000, shape.rows), request.seed)
        parts.append(dataset.read_dataset(held, schema, target, _if_present(held, request.weight)))
    lesson = _lesson(parts, target, metric, splitter, request.seed)
    if valid is None:
        count = request.options.folds or shape.folds
        request = replace(request, options=replace(request.options, folds=count))
        folds, scheme = _folds(splitter, request, count)
        refit = count > 1 or splitter.times is not None or hold_out_share(len(train)) > 0.1
    else:
        folds = [Fold(np.arange(len(train)), np.arange(len(train), len(lesson)))]
        scheme, refit = f"{len(parts[1]):,} rows of {parts[1].sheet.source.name}", False
    threads = max(1, cores() // (len(folds) + refit))
    validation = Validation.of(lesson, folds, np.arange(len(train)) if refit else None, threads)
    row_numbers = np.concatenate([part.sheet.numbers for part in parts])
    log.info("Validation: %s. Metric: %s.", scheme, metric.name)
    return Problem(
        request, schema, target, task_reason, metric, train, columns, lesson, row_numbers,
        np.concatenate([part.weight for part in parts])[validation.rows],
        validation, scheme, shape, tuple(notes),
    )  # fmt: skip


def _read(data: Any, request: Request, seconds: float) -> tuple[Sheet, Request, list[str]]:
    def most_rows(first: Sheet) -> int:
        _named(first, request)  # a misspelt name is refused before the rest of the file is read
        time = math.inf if request.recipe else seconds
        return request.options.max_rows or affordable_rows(first, time, free_memory())

    source = open_source(data, request.reading)
    sheet, total = gather(source, most_rows, request.seed)
    request, notes = _named(sheet, request), []
    if not source.encoding.startswith("utf") and not request.reading.encoding:
        notes.append(
            f"{source.name} was read as {source.encoding}; --set encoding=... overrides that."
        )
    if total > len(sheet):
        notes.append(
            f"Learned from a random {len(sheet):,} of {total:,} rows, to fit the time and memory. "
            "More --time, or --set max_rows=N, uses more."
        )
        request = replace(request, options=replace(request.options, max_rows=len(sheet)))
    if sheet.numbers[-1] == total:
        dataset.refuse_totals(sheet)
    return sheet, request, notes


def _named(sheet: Sheet, request: Request) -> Request:
    if not request.target:
        names = listing(sheet.cells.schema.names, 40)
        raise FitwrightError(f"Say which column to predict with --target. The columns are {names}.")
    target = tuple(dict.fromkeys(sheet.require(name, "target column") for name in request.target))
    roles = {
        role: name and sheet.require(name, f"{role} column")
        for role, name in (
            ("group", request.group),
            ("order", request.order),
            ("weight", request.weight),
        )
    }
    drop = tuple(sheet.require(name) for name in request.drop)
    if clash := set(target) & {*roles.values(), *drop}:
        raise FitwrightError(f"{listing(clash)} is the target, so it can have no other role.")
    return replace(
        request,
        target=target,
        drop=drop,
        group=roles["group"],
        order=roles["order"],
        weight=roles["weight"],
    )


def _if_present(sheet: Sheet, name: str | None) -> str | None:
    return name and sheet.find(name)


def _roles(sheet: Sheet, request: Request) -> dict[str, str]:
    roles = dict.fromkeys(request.drop, "dropped")
    if request.recipe:
        wanted = {sheet.find(name) for name in request.options.kinds}
        roles |= {name: "dropped" for name in sheet.cells.schema.names if name not in wanted}
    if request.group and not request.options.groups_recur:
        roles[request.group] = "group"  # new rows come from new groups, so it can tell nothing
    if request.weight:
        roles[request.weight] = "weight"
    return roles


def _target(sheet: Sheet, request: Request) -> tuple[Target, str]:
    task, reason = request.implied_task() or infer_task(sheet, request.target[0])
    options = request.options
    if task == "classify":
        positive = None if options.positive is None else str(options.positive)
        target = infer_classes(sheet, request.target, positive)
        if options.costs and not target.positive:
            raise FitwrightError("The option costs can be used only with two classes.")
        return target, reason
    if len(request.target) > 1 or options.positive is not None or options.costs:
        raise FitwrightError("Several targets, positive and costs are only for --task classify.")
    return infer_quantity(sheet, request.target[0], request.metric == "rmsle"), reason


def _metric(request: Request, target: Target, train: Dataset) -> Metric:
    if callable(request.metric):
        return custom_metric(request.metric, target, train.y)
    if request.metric == "mape" and not (truth := target.read(train.sheet)[0]).all():
        row = int((truth == 0).argmax())
        raise train.sheet.unreadable(
            target.names[0], row, "is zero, which mape divides by", "Use mae."
        )
    return named_metric(request.metric or metrics_for(target.task)[0].name, target.task)


def _splitter(train: Dataset, target: Target, request: Request) -> Splitter:
    units = splits.duplicate_units(train.features)
    grouped = bool(request.group) and not request.options.groups_recur
    if request.group and grouped:
        units = splits.linked_units(dataset.read_groups(train.sheet, request.group), units)
    times = dataset.read_times(train.sheet, request.order) if request.order else None
    return Splitter(units, splits.strata_of(train.y, target.link), times, grouped)


def _lesson(
    parts: list[Dataset], target: Target, metric: Metric, splitter: Splitter, seed: int
) -> Lesson:
    features, y, weight = parts[0].features, parts[0].y, parts[0].weight
    if len(parts) > 1:
        features = Features.join([part.features for part in parts])
        y, weight = np.vstack([y, parts[1].y]), np.concatenate([weight, parts[1].weight])
        own = splitter.units.max() + 1 + np.arange(len(parts[1]))
        times = (
            None if splitter.times is None else np.append(splitter.times, np.full(len(own), np.inf))
        )
        splitter = Splitter(
            np.append(splitter.units, own),
            splits.strata_of(y, target.link),
            times,
            splitter.grouped,
        )
    objective = target.link if isinstance(target, Classes) else "squared"
    if metric.name in ("mae", "mape"):
        objective = "absolute"
    if metric.name == "mape":
        weight = weight / np.abs(target.decode(y))
    return Lesson.of(features, y, weight, objective, splitter, seed)


def _folds(splitter: Splitter, request: Request, count: int) -> tuple[list[Fold], str]:
    rows = len(splitter.units)
    folds = splitter.folds(count, request.seed, hold_out_share(rows) if count == 1 else 1.0)
    held = sum(len(fold.valid) for fold in folds)
    if held < 2:
        columns = listing(filter(None, (request.group, request.order)))
        cause = f"{columns} has too few different values" if columns else "the rows are all alike"
        raise FitwrightError(f"No rows can be held out for validation, because {cause}.")
    words = [f"{len(folds)} folds" if len(folds) > 1 else f"a hold-out of {held:,} rows"]
    if request.order:
        words.append(f"always later in {quoted(request.order)} than the training rows")
    if splitter.grouped:
        words.append(f"never splitting a {quoted(request.group)}")
    elif copies := rows - len(np.unique(splitter.units)):
        words.append(f"with {copies:,} duplicate rows kept beside their twins")
    return folds, ", ".join(words)
