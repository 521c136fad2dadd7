"""The public functions. This is the only place where verbs are chained."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from fitwright.core import options as checked
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.core.files import PathLike
from fitwright.core.method import Choice
from fitwright.data.reading import WithTarget, joined, open_source
from fitwright.data.source import ReadOptions, Source
from fitwright.learners.tables import catalogue
from fitwright.model.model import Model
from fitwright.model.record import Recipe
from fitwright.report.report import Report
from fitwright.store import archive
from fitwright.verbs import evaluate as evaluation
from fitwright.verbs.predict import PredictOptions, scored_batches
from fitwright.verbs.search.problem import pose
from fitwright.verbs.search.request import Request
from fitwright.verbs.search.search import Interrupted, search

__all__ = ["Interrupted", "evaluate", "fit", "load", "method", "methods", "predict", "show"]

SECONDS_PER_TEST_ROW = 2e-5

Names: TypeAlias = str | Sequence[str]
MetricLike: TypeAlias = str | Callable[..., Any]
Options: TypeAlias = Mapping[str, Any]


def fit(
    data: Any,
    target: Any = None,
    *,
    task: str | None = None,
    method: str | Choice | Sequence[str | Choice] | Recipe | None = None,
    time: float | Budget = 60,
    metric: MetricLike | None = None,
    valid: Any = None,
    test: Any = None,
    group: str | None = None,
    order: str | None = None,
    weight: str | None = None,
    drop: Names = (),
    seed: int | None = None,
    options: Options | None = None,
) -> Model:
    """Find a model that predicts `target` from the other columns of `data`.

    Args:
        data: A path, a pandas, Polars or Arrow table, a list of dicts, an array, or `(X, y)`.
        target: A column's name, the names of several binary columns, or the values themselves.
        task: "classify" or "regress"; inferred from the target unless given.
        method: One or more names or `method(...)` results, or a model's `recipe`.
        time: Seconds of wall-clock time. A recipe takes as long as it needs.
        metric: A metric's name, or a function `f(y_true, y_pred)`.
        valid: Rows that drive the selection, in place of folds of `data`.
        test: Rows to score once at the end. They never influence the model.
        group: A column whose rows must stay on one side of every split.
        order: A date or number column; validation rows always come later than training rows.
        weight: A column of row weights, for training and for scores.
        drop: Columns not to learn from.
        seed: Seeds every random choice; 0, or a recipe's own, unless given.
        options: Settings of the reader, the fit and the methods; see `methods()`.

    Raises:
        FitwrightError: On a mistake in the data or the arguments.
        Interrupted: On Ctrl-C, with the best model so far.
    """
    budget = time if isinstance(time, Budget) else budget_of(time)
    if not _are_names(target):
        data, target = (data, target), None
    if isinstance(data := WithTarget.if_pair(data, _names(target)), WithTarget):
        target = data.target_cells.schema.names
    if seed is None:
        seed = method.seed if isinstance(method, Recipe) else 0
    group, order, weight = (None if name is None else str(name) for name in (group, order, weight))
    request = Request(_names(target), task, metric, group, order, weight, _names(drop), int(seed))
    request = request.using(method, options or {})
    problem = pose(data, valid, request, budget.seconds)
    if test is None:
        return search(problem, budget)
    # Read before the search, so that a mistake in it cannot cost a finished model.
    source = open_source(WithTarget.if_pair(test, problem.target.names), request.reading, "test")
    answers = list(
        evaluation.Answers(source, problem.schema, problem.target, problem.request.weight)
    )
    scoring = min(budget.left / 2, SECONDS_PER_TEST_ROW * sum(len(y) for _, y, _ in answers))
    model = search(problem, replace(budget, seconds=budget.seconds - scoring))
    assessment = evaluation.measure(model, answers, request.metric)
    notes = () if assessment else (f"{source.name} has no target values, so it was not scored.",)
    return replace(
        model, record=replace(model.record, test=assessment, notes=model.record.notes + notes)
    )


def budget_of(seconds: Any) -> Budget:
    if (
        isinstance(seconds, bool)
        or not isinstance(seconds, int | float | np.number)
        or not 0 < seconds < math.inf
    ):
        raise FitwrightError(f"The time must be a number of seconds above zero, not {seconds!r}.")
    return Budget(float(seconds))


def predict(
    model: Model | PathLike, data: Any, *, keep: Names | None = None, options: Options | None = None
) -> pa.Table:
    """The rows of `data` in their order, with `prediction` and probabilities or interval bounds.

    `keep` names the input columns to copy; all are copied unless it is given.
    """
    _, stream = predictions(model, data, keep, options)
    batches = list(stream)
    alike = all(batch.schema == batches[0].schema for batch in batches)
    return pa.Table.from_batches(batches if alike else [joined(batches)])


def predictions(
    model: Model | PathLike, data: Any, keep: Names | None, options: Options | None
) -> tuple[Source, Iterator[pa.RecordBatch]]:
    """What `predict` returns, a batch at a time."""
    checked.refuse_unknown(options or {}, ReadOptions, PredictOptions)
    model = _opened(model)
    source = open_source(data, checked.build(ReadOptions, options or {}))
    kept = None if keep is None else _names(keep)
    return source, scored_batches(model, source, kept, checked.build(PredictOptions, options or {}))


def evaluate(
    model: Model | PathLike,
    data: Any,
    *,
    metric: MetricLike | None = None,
    weight: str | None = None,
    options: Options | None = None,
) -> Report:
    """Score a model on labelled rows. The report's `metrics` holds every metric of the task."""
    checked.refuse_unknown(options or {}, ReadOptions)
    model = _opened(model)
    source = open_source(
        WithTarget.if_pair(data, model.target.names), checked.build(ReadOptions, options or {})
    )
    return evaluation.evaluate(model, source, metric, weight)


def show(model: Model | PathLike) -> Report:
    """What a model is, how it was made and how well it did."""
    return _opened(model).report()


def load(path: PathLike) -> Model:
    """Open a model file. No code from the file is run."""
    model = archive.read(path)
    with archive.refusing_damage(path):
        if not isinstance(model, Model):
            raise TypeError("it holds no model")
        model.added(model.outputs(model.schema.blank_row()))  # parts that do not fit fail here
    return model


def method(name: str, **options: Any) -> Choice:
    """A method with options of its own, for the `method` argument of `fit`."""
    cls = catalogue.find(name).options
    checked.refuse_unknown(options, cls)
    settled = vars(checked.build(cls, options))
    return Choice(name, {key: settled[key] for key in options})


def methods() -> list[dict[str, Any]]:
    """The catalogue: each method's name, verb, tasks, summary and options."""
    return [entry.describe() for entry in catalogue.METHODS.values()]


def _opened(model: Model | PathLike) -> Model:
    if isinstance(model, str | os.PathLike):
        return load(Path(model))
    if not isinstance(model, Model):
        raise FitwrightError(
            f"Expected a Fitwright model or its path, not a {type(model).__name__}."
        )
    return model


def _are_names(target: Any) -> bool:
    """Whether `target` names columns. A list of labels repeats itself; a list of names cannot."""
    if isinstance(target, list | tuple):
        return all(isinstance(name, str) for name in target) and len(set(target)) == len(target)
    return target is None or isinstance(target, str | int)


def _names(names: Any) -> tuple[str, ...]:
    if names is None:
        return ()
    return (str(names),) if isinstance(names, str | int) else tuple(map(str, names))
