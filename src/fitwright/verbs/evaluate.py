"""Scoring a model against known answers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fitwright.core.errors import FitwrightError, listing
from fitwright.data.dataset import labelled
from fitwright.data.reading import sheets
from fitwright.data.source import Source
from fitwright.metrics.scores import METRICS, Bootstrap, metrics_for, named_metric
from fitwright.model.assessment import Assessment, assess, outcome_of
from fitwright.model.custom_metric import custom_metric
from fitwright.model.model import Model
from fitwright.model.presentation import assessment_data, plot_blocks, scores_block, with_error
from fitwright.report.blocks import Block, Notice
from fitwright.report.report import Report


def measure(
    model: Model, source: Source, metric: str | Callable[..., Any] | None, weight: str | None
) -> tuple[Assessment | None, int]:
    """The assessment, or None if no row is labelled, and the number of rows left out.

    Without `weight`, the fit's weight column counts wherever the source has it.
    """
    parts, skipped = [], 0
    for sheet in sheets(source):
        if not all(map(sheet.find, model.target.names)):
            model.schema.read(sheet)
            skipped += len(sheet)
            continue
        column = weight or (model.recipe.weight and sheet.find(model.recipe.weight))
        rows, y, weights = labelled(sheet, model.target, column)
        skipped += len(sheet) - len(rows)
        if len(rows):
            parts.append((y, model.outputs(model.schema.read(rows)), weights))
    if not parts:
        return None, skipped
    y, predicted, weights = map(np.concatenate, zip(*parts, strict=True))
    if callable(metric):
        chosen = custom_metric(metric, model.target, y)
    else:
        usual = (
            model.recipe.metric
            if model.recipe.metric in METRICS
            else metrics_for(model.task)[0].name
        )
        chosen = named_metric(metric or usual, model.task)
    assessment = assess(
        outcome_of(model.target, y, predicted, model.decision), chosen, Bootstrap(weights)
    )
    if model.intervals:
        lower, upper = model.intervals(predicted)
        inside = np.average(((lower <= y) & (y <= upper))[:, 0], weights=weights)
        assessment = replace(assessment, coverage=float(inside))
    return assessment, skipped


def evaluate(
    model: Model, source: Source, metric: str | Callable[..., Any] | None, weight: str | None
) -> Report:
    assessment, skipped = measure(model, source, metric, weight)
    if assessment is None:
        raise FitwrightError(
            f"The target column {listing(model.target.names)} is missing or empty in "
            f"{source.name}. Scoring needs the true answers; for rows without them, use predict."
        )
    headline = f"{assessment.metric} {with_error(assessment.score)} on {assessment.rows:,} rows."
    if (fitted := model.record.assessment).metric == assessment.metric:
        headline += f" The fit expected {with_error(fitted.score)}."
    blocks: list[Block] = [Notice(headline, "headline")]
    if skipped:
        blocks.append(Notice(f"Left out {skipped:,} rows that have no target value or no weight."))
    blocks += [scores_block("Scores", assessment), *plot_blocks(assessment, model.target)]
    title = f"{', '.join(model.target.names)}, scored on {source.name}"
    return Report(title, blocks, assessment_data(assessment) | {"skipped_rows": skipped})
