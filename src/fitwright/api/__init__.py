"""The public functions. This is the only place where verbs are chained.

`fit` and `diagnose` have modules of their own, which predicting need not import.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from fitwright.api.arguments import (
    AnyModel,
    MetricLike,
    Names,
    Options,
    names,
    opened,
    opened_at_effort,
)
from fitwright.api.spreading import spread
from fitwright.core import options as checked
from fitwright.core.errors import FitwrightError
from fitwright.core.files import PathLike
from fitwright.core.method import Choice
from fitwright.data.media.finding import one_of, parts_of
from fitwright.data.reading import WithTarget, joined, open_source
from fitwright.data.source import ReadOptions, Source
from fitwright.data.text import sources
from fitwright.learners import catalogue
from fitwright.model.locator import Locator
from fitwright.model.model import Model
from fitwright.model.tasks.base import Decoding
from fitwright.model.text_model import TextModel
from fitwright.report.report import Report
from fitwright.verbs import evaluate as evaluation
from fitwright.verbs.evaluate_text import evaluate_text
from fitwright.verbs.predict import PredictOptions, scored_batches

MOST_GENERATED = 1000


def predict(
    model: AnyModel | PathLike,
    data: Any,
    *,
    keep: Names | None = None,
    cluster: Any = None,
    options: Options | None = None,
) -> pa.Table:
    """The rows of `data` in their order, with `prediction` and probabilities or interval bounds.

    `keep` names the input columns to copy; all are copied unless it is given. `cluster` is a Dask
    scheduler's address, or a Dask client, whose workers then score the rows.
    """
    _, stream = predictions(model, data, keep, options, cluster)
    batches = list(stream)
    alike = all(batch.schema == batches[0].schema for batch in batches)
    return pa.Table.from_batches(batches if alike else [joined(batches)])


def predictions(
    model: AnyModel | PathLike, data: Any, keep: Names | None, options: Options | None, cluster: Any
) -> tuple[Source, Iterator[pa.RecordBatch]]:
    """What `predict` returns, a batch at a time."""
    (model, options), kept = opened_at_effort(model, options), None if keep is None else names(keep)
    if cluster is not None and not isinstance(model, Model):
        raise FitwrightError("A cluster predicts classes or amounts only. Leave it out.")
    if isinstance(model, TextModel):
        reading, decoding = _for_text(options)
        source = model.opened(data, reading)
        return source, model.batches(source, kept, decoding)
    checked.refuse_unknown(options or {}, ReadOptions, PredictOptions)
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
    if cluster is None:
        return source, scored_batches(model, source, kept, own)
    return source, spread(model, source, kept, own, cluster)


def evaluate(
    model: AnyModel | PathLike,
    data: Any,
    *,
    metric: MetricLike | None = None,
    weight: str | None = None,
    options: Options | None = None,
) -> Report:
    """Score a model on labelled rows. The report's `metrics` holds every metric of the task."""
    model, options = opened_at_effort(model, options)
    if isinstance(model, TextModel):
        if metric or weight:
            raise FitwrightError(f"The task {model.task} has its own metrics, without weights.")
        (reading, decoding), parts = _for_text(options), sources.parts_of(data)
        data = parts.get("test") or parts.get("valid") or data
        source = sources.open_examples(data, model.task, model.job.sources[0], reading)
        return evaluate_text(model, source, decoding)
    checked.refuse_unknown(options or {}, ReadOptions)
    reading = checked.build(ReadOptions, options or {})
    if collections := parts_of(data, reading, model.task):
        data = one_of(collections, "test", "valid")
    if isinstance(model, Locator):
        if metric or weight:
            raise FitwrightError("A detector is scored by average precision, without weights.")
        return evaluation.evaluate_boxes(model, data, np.arange(len(data.keys)))[1]
    source = open_source(WithTarget.if_pair(data, model.target.names), reading)
    return evaluation.evaluate(model, source, metric, weight)


def generate(
    model: AnyModel | PathLike,
    prompt: str = "",
    *,
    count: int = 1,
    seed: int = 0,
    options: Options | None = None,
) -> list[str]:
    """So many texts that go on from the prompt or, by a translator, that answer it."""
    if not isinstance(model := opened(model), TextModel):
        raise FitwrightError("This model cannot write. Fit with --task generate or translate.")
    if not 1 <= count <= MOST_GENERATED:
        raise FitwrightError(f"The count must be from 1 to {MOST_GENERATED:,}, not {count}.")
    checked.refuse_unknown(options or {}, Decoding)
    decoding = model.decoding(checked.build(Decoding, options or {}))
    return model.solver.written(prompt.encode(errors="replace").decode(), count, decoding, seed)


def _for_text(options: Options | None) -> tuple[ReadOptions, Decoding]:
    checked.refuse_unknown(options or {}, ReadOptions, Decoding)
    return checked.build(ReadOptions, options or {}), checked.build(Decoding, options or {})


def show(model: AnyModel | PathLike) -> Report:
    """What a model is, how it was made and how well it did."""
    return opened(model).report()


def method(name: str, **options: Any) -> Choice:
    """A method with options of its own, for the `method` argument of `fit` or `compress`."""
    cls = catalogue.find(name, None).options
    checked.refuse_unknown(options, cls)
    settled = vars(checked.build(cls, options))
    return Choice(name, {key: settled[key] for key in options})


def methods() -> list[dict[str, Any]]:
    """The catalogue: each method's name, verb, tasks, summary and options."""
    return [entry.describe() for entry in catalogue.METHODS.values()]
