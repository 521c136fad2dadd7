"""Posing the problem: reading the data, and settling the task and the metric."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitwright.core.arrays import Matrix
from fitwright.core.budget import free_memory
from fitwright.core.errors import FitwrightError, listing
from fitwright.core.progress import log
from fitwright.data import dataset
from fitwright.data.dataset import Dataset
from fitwright.data.limits import FEWEST_ROWS
from fitwright.data.media.collection import LABEL
from fitwright.data.media.decoded import FORMS
from fitwright.data.profile import ColumnSummary, kinds_in_words, summarise_columns
from fitwright.data.reading import WithTarget, open_source
from fitwright.data.sampling import Gathered, gather
from fitwright.data.schema import Column, Schema
from fitwright.data.source import Sheet
from fitwright.data.splits import Fold
from fitwright.data.target import Target, infer_classes, infer_quantity, infer_task
from fitwright.learners.catalogue import find
from fitwright.learners.tables.run import Validation
from fitwright.metrics.scores import Bootstrap, Metric, Outcome, metrics_for, named_metric
from fitwright.model.assessment import outcome_of
from fitwright.model.custom_metric import custom_metric
from fitwright.model.decision import Decision
from fitwright.verbs.search.media import affordable_media, with_medium
from fitwright.verbs.search.plan import MOST_IN_A_FOLD, Plan, plan_validation
from fitwright.verbs.search.request import Request
from fitwright.verbs.search.sizing import Shape, affordable_rows
from fitwright.verbs.search.text import with_reader, with_text


@dataclass(frozen=True)
class Problem:
    request: Request  # with column names as the data spells them, and what was decided filled in
    schema: Schema
    target: Target
    task_reason: str
    metric: Metric
    train: Dataset
    valid: Dataset | None
    columns: tuple[ColumnSummary, ...]
    plan: Plan
    shape: Shape
    notes: tuple[str, ...]

    @property
    def validation(self) -> Validation:
        return self.plan.validation

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.plan.weight, self.validation.units, self.target.outputs)

    def outcome(self, predicted: Matrix, decision: Decision | None = None) -> Outcome:
        """Of predictions for the held-out rows. Without a decision rule, the likelier class."""
        decision = decision or Decision(self.target.link, np.full(self.target.outputs, 0.5), "")
        return outcome_of(self.target, self.validation.loss.truth, predicted, decision)

    def narrowed(self, folds: list[Fold]) -> "Problem":
        return replace(self, plan=self.plan.narrowed(folds))

    def recast(self, kinds: Mapping[str, str]) -> "Problem":
        """The same rows, with these columns given another kind or role."""
        columns = (
            Column(c.name, kinds[c.name]) if c.name in kinds else c for c in self.schema.columns
        )
        schema = replace(self.schema, columns=tuple(columns))
        train, valid = (
            part and replace(part, features=schema.read(part.sheet, media=part.features.media))
            for part in (self.train, self.valid)
        )
        assert train
        shape = Shape.of(train.features, train.y, self.target, self.shape.seconds)
        plan = plan_validation(train, valid, self.target, self.metric, self.request, shape)
        summaries = summarise_columns(schema, train.features)
        return replace(
            self, schema=schema, train=train, valid=valid, columns=summaries, plan=plan, shape=shape
        )


def pose(
    data: Any, valid: Any, request: Request, seconds: float, is_timed: bool = False
) -> Problem:
    """A recipe takes all the rows that memory allows, unless `is_timed`."""
    source = open_source(data, request.reading)
    first = source.peek()
    request = _named(first, request)
    request = with_medium(first, request, _roles(first, request))
    request = with_text(first, request, _roles(first, request))
    allowed = math.inf if request.recipe and not is_timed else seconds
    most = (
        request.options.max_rows
        or affordable_media(first, request, allowed)
        or affordable_rows(first, request.target[0], allowed, free_memory())
    )
    gathered = gather(source, most, request.seed, request.target[0])
    if gathered.labelled > most:
        request = request.deciding(max_rows=most)
    if gathered.sheet.numbers[-1] == gathered.rows and not source.collection:
        dataset.refuse_totals(gathered.sheet)
    target, task_reason = _target(gathered.sheet, request)
    for name in request.method_names:
        find(name).require(target.task)
    schema, train = _training_rows(gathered.sheet, target, request)
    request = with_reader(request, schema, train, seconds)
    metric = _metric(request, target, train)
    columns = summarise_columns(schema, train.features)
    log.info("Read %s rows of %s.", f"{gathered.rows:,}", source.name)
    log.info("Task: %s %s (%s).", target.task, listing(target.names), task_reason)
    for kind, names in kinds_in_words(columns):
        log.info("  %s: %s", kind, names)

    shape = Shape.of(train.features, train.y, target, seconds)
    held = None if valid is None else _valid_rows(valid, schema, target, request, shape)
    plan = plan_validation(train, held, target, metric, request, shape)
    # A network settles its validation later.
    scheme = "" if schema.medium or request.reads_text else f"Validation: {plan.scheme}. "
    log.info("%sMetric: %s.", scheme, metric.name)
    notes = tuple(_notes(gathered, train, request, valid is not None))
    notes += tuple(dict.fromkeys([*source.notes, *(held.sheet.source.notes if held else ())]))
    request = request.deciding(folds=plan.folds)
    return Problem(
        request, schema, target, task_reason, metric, train, held, columns, plan, shape, notes
    )


def _training_rows(sheet: Sheet, target: Target, request: Request) -> tuple[Schema, Dataset]:
    rows, y, weight = dataset.labelled(sheet, target, request.weight)
    if len(rows) < FEWEST_ROWS:
        raise FitwrightError(
            f"{sheet.source.name} has {len(rows)} labelled rows; a fit needs {FEWEST_ROWS}."
        )
    kinds = {rows.require(name): kind for name, kind in request.options.kinds.items()}
    roles, side = _roles(rows, request), request.options.decode_size or 0
    schema, features = dataset.infer_schema(rows, target.names, roles, kinds, side)
    return schema, Dataset(features, y, weight, rows).readable()


def _valid_rows(
    valid: Any, schema: Schema, target: Target, request: Request, shape: Shape
) -> Dataset:
    source = open_source(WithTarget.if_pair(valid, target.names), request.reading, "valid")
    schema.adopt(source, target.names)
    name = source.peek().require(target.names[0], "target column")
    affordable = affordable_media(
        source.peek(), request, math.inf if request.recipe else shape.seconds / 2
    )
    most = min(MOST_IN_A_FOLD, affordable) if affordable else max(10_000, shape.rows)
    sheet = gather(source, most, request.seed, name).sheet
    return dataset.read_dataset(
        sheet, schema, target, request.weight and sheet.find(request.weight)
    )


def _notes(gathered: Gathered, train: Dataset, request: Request, has_valid: bool) -> Iterator[str]:
    source = gathered.sheet.source
    if not source.encoding.startswith("utf") and not request.reading.encoding:
        yield f"{source.name} was read as {source.encoding}; --set encoding=... overrides that."
    unusable = gathered.rows - gathered.labelled + len(gathered.sheet) - len(train)
    if unusable and "pet" not in request.method_names:
        cause = "no target value" + (" or no weight" if request.weight else "")
        cause += " or no readable file" * (train.features.media is not None)
        yield f"Left out {unusable:,} of {gathered.rows:,} rows that have {cause}."
    if gathered.labelled > len(gathered.sheet):
        yield (
            f"Learned from a random {len(train):,} of {gathered.labelled:,} rows, to fit the time "
            "and memory. More --time, or --set max_rows=N, uses more."
        )
    if request.recipe:
        yield (
            "Rounds and shares come from the recipe. If it was chosen on these same rows, trust "
            "the original model's score over this one."
        )
        if has_valid == ("folds" in request.recipe.options):
            yield "The original fit differed in its use of --valid, so this model differs too."


def _named(sheet: Sheet, request: Request) -> Request:
    if collection := sheet.source.collection:
        if collection.labels is None and sheet.cells.num_columns == 1:
            raise FitwrightError(
                f"{collection.name} has no labels. Put each class in a subfolder, give arrays as "
                "(x, y), or give a table with a column of file names and --target."
            )
        request = replace(request, target=request.target or (LABEL,))
        if collection.labels is not None:  # a recipe may know them by other names
            sheet.source.aliases |= dict.fromkeys(
                request.recipe.target if request.recipe else (), LABEL
            )
        files = (name for name, kind in request.options.kinds.items() if kind in FORMS)
        sheet.source.aliases |= dict.fromkeys(files, collection.column)
    if not request.target:
        names = listing(sheet.cells.schema.names, 40)
        hint = " For plain text, use --task generate or embed." * (sheet.cells.num_columns < 3)
        raise FitwrightError(
            f"Say which column to predict with --target. The columns are {names}.{hint}"
        )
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
        request.deciding(trust=tuple(map(sheet.require, request.options.trust))),
        target=target,
        drop=drop,
        group=roles["group"],
        order=roles["order"],
        weight=roles["weight"],
    )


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


def _by_layout(sheet: Sheet, request: Request) -> tuple[str, str] | None:
    """Labels that come with images are classes far more often than a table's numbers are."""
    if not (collection := sheet.source.collection):
        return None
    if collection.has_classes:
        return "classify", "each folder is a class"
    labels = sheet.cells.column(request.target[0]).drop_null().unique().to_pylist()
    is_whole = all(isinstance(label, int) for label in labels)
    if is_whole and min(labels) in (0, 1) and 0.9 * max(labels) <= len(labels) < len(sheet) / 2:
        return "classify", f"the {len(labels)} labels are counted off like classes"
    return None


def _target(sheet: Sheet, request: Request) -> tuple[Target, str]:
    task, reason = (
        request.implied_task() or _by_layout(sheet, request) or infer_task(sheet, request.target[0])
    )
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
