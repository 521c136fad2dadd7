"""The public functions. This is the only place where verbs are chained.

`fit` and `diagnose` have modules of their own, which predicting need not import.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from fitwright.api.arguments import MetricLike, Names, Options, names, opened
from fitwright.core import options as checked
from fitwright.core.errors import FitwrightError
from fitwright.core.files import PathLike
from fitwright.core.method import Choice
from fitwright.data.media.finding import one_of, parts_of
from fitwright.data.reading import WithTarget, joined, open_source
from fitwright.data.source import ReadOptions, Source
from fitwright.learners import catalogue
from fitwright.model.locator import Locator
from fitwright.model.model import Model
from fitwright.report.report import Report
from fitwright.verbs import evaluate as evaluation
from fitwright.verbs.predict import PredictOptions, scored_batches


def predict(
    model: Model | Locator | PathLike,
    data: Any,
    *,
    keep: Names | None = None,
    options: Options | None = None,
) -> pa.Table:
    """The rows of `data` in their order, with `prediction` and probabilities or interval bounds.

    `keep` names the input columns to copy; all are copied unless it is given.
    """
    _, stream = predictions(model, data, keep, options)
    batches = list(stream)
    alike = all(batch.schema == batches[0].schema for batch in batches)
    return pa.Table.from_batches(batches if alike else [joined(batches)])


def predictions(
    model: Model | Locator | PathLike, data: Any, keep: Names | None, options: Options | None
) -> tuple[Source, Iterator[pa.RecordBatch]]:
    """What `predict` returns, a batch at a time."""
    checked.refuse_unknown(options or {}, ReadOptions, PredictOptions)
    model = opened(model)
    reading, own = (checked.build(cls, options or {}) for cls in (ReadOptions, PredictOptions))
    if isinstance(model, Locator):
        if keep:
            raise FitwrightError(
                "A detector's output has a row for each box, and no columns to keep."
            )
        source = open_source(data, reading)
        return source, model.batches(source, own.threshold)
    if own.threshold is not None:
        raise FitwrightError(
            "threshold is an option for locate. To move a class's, fit with costs."
        )
    source = model.opened(data, reading)
    return source, scored_batches(model, source, None if keep is None else names(keep), own)


def evaluate(
    model: Model | Locator | PathLike,
    data: Any,
    *,
    metric: MetricLike | None = None,
    weight: str | None = None,
    options: Options | None = None,
) -> Report:
    """Score a model on labelled rows. The report's `metrics` holds every metric of the task."""
    checked.refuse_unknown(options or {}, ReadOptions)
    model = opened(model)
    reading = checked.build(ReadOptions, options or {})
    if parts := parts_of(data, reading, model.task):
        data = one_of(parts, "test", "valid")
    if isinstance(model, Locator):
        if metric or weight:
            raise FitwrightError("A detector is scored by average precision, without weights.")
        return evaluation.evaluate_boxes(model, data, np.arange(len(data.keys)))[1]
    source = open_source(WithTarget.if_pair(data, model.target.names), reading)
    return evaluation.evaluate(model, source, metric, weight)


def show(model: Model | Locator | PathLike) -> Report:
    """What a model is, how it was made and how well it did."""
    return opened(model).report()


def method(name: str, **options: Any) -> Choice:
    """A method with options of its own, for the `method` argument of `fit`."""
    cls = catalogue.find(name).options
    checked.refuse_unknown(options, cls)
    settled = vars(checked.build(cls, options))
    return Choice(name, {key: settled[key] for key in options})


def methods() -> list[dict[str, Any]]:
    """The catalogue: each method's name, verb, tasks, summary and options."""
    return [entry.describe() for entry in catalogue.METHODS.values()]
