"""Scoring a model against known answers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.errors import FitwrightError, listing
from fitwright.data.dataset import Dataset, has_target, labelled
from fitwright.data.media.collection import Collection
from fitwright.data.media.scenes import read_scenes
from fitwright.data.schema import Features, Schema
from fitwright.data.source import Source
from fitwright.data.target import Target
from fitwright.metrics.scores import Bootstrap, named_metric
from fitwright.model import locator_summary
from fitwright.model.assessment import Assessment, assess, outcome_of
from fitwright.model.custom_metric import custom_metric
from fitwright.model.locator import BoxAssessment, Locator
from fitwright.model.mistakes import Suspects, drawn_scenes
from fitwright.model.model import Model
from fitwright.model.presentation import assessment_data, plot_blocks, scores_block, with_error
from fitwright.report.blocks import Block, Notice
from fitwright.report.report import Report


@dataclass
class Answers:
    """The labelled rows of a source, a batch at a time. `weight` counts wherever it is present."""

    source: Source
    schema: Schema
    target: Target
    weight: str | None
    skipped: int = 0

    def __iter__(self) -> Iterator[tuple[Features, Matrix, Array]]:
        for sheet in self.schema.sheets(self.source, self.target.names):
            self.skipped += len(sheet)
            if not has_target(sheet, self.schema, self.target):
                self.schema.read(sheet)  # unlabelled rows must still be readable
                continue
            rows, y, weights = labelled(sheet, self.target, self.weight and sheet.find(self.weight))
            if len(rows) and (features := self.schema.read(rows)).is_readable.any():
                kept = Dataset(features, y, weights, rows).readable()
                self.skipped -= len(kept)
                yield kept.features, kept.y, kept.weight


def measure(
    model: Model,
    answers: Iterable[tuple[Features, Matrix, Array]],
    metric: str | Callable[..., Any] | None,
) -> Assessment | None:
    """None if no row is labelled."""
    return assessed(model, [(model.outputs(x), y, weights) for x, y, weights in answers], metric)


def assessed(
    model: Model,
    parts: Sequence[tuple[Matrix, Matrix, Array]],
    metric: str | Callable[..., Any] | None,
) -> Assessment | None:
    """Of predictions, with their truths and weights."""
    if not parts:
        return None
    predicted, y, weights = map(np.concatenate, zip(*parts, strict=True))
    if callable(metric):
        chosen = custom_metric(metric, model.target, y)
    else:
        chosen = named_metric(metric or model.recipe.known_metric, model.task)
    outcome = outcome_of(model.target, y, predicted, model.decision)
    assessment = assess(outcome, chosen, Bootstrap(weights, outputs=y.shape[1]))
    if model.intervals:
        lower, upper = model.intervals(predicted)
        inside = np.average(((lower <= y) & (y <= upper))[:, 0], weights=weights)
        assessment = replace(assessment, coverage=float(inside))
    return assessment


def evaluate(
    model: Model, source: Source, metric: str | Callable[..., Any] | None, weight: str | None
) -> Report:
    column = source.peek().require(weight, "weight column") if weight else model.recipe.weight
    answers = Answers(source, model.schema, model.target, column)
    parts, worst = [], None
    for features, y, weights in answers:
        parts.append((predicted := model.outputs(features), y, weights))
        if model.record.network:
            worst = Suspects.of(model.target, features, y, predicted, worst)
    if (assessment := assessed(model, parts, metric)) is None:
        raise FitwrightError(
            f"The target column {listing(model.target.names)} is missing or empty in "
            f"{source.name}. Scoring needs the true answers; for rows without them, use predict."
        )
    headline = f"{assessment.metric} {with_error(assessment.score)} on {assessment.rows:,} rows."
    if (fitted := model.record.assessment).metric == assessment.metric:
        headline += f" The fit expected {with_error(fitted.score)}."
    blocks: list[Block] = [Notice(headline, "headline")]
    if answers.skipped:
        cause = "no target value, no weight, or a class that the model never saw"
        cause += ", or whose file cannot be read" * bool(model.schema.medium)
        blocks.append(Notice(f"Left out {answers.skipped:,} rows that have {cause}."))
    blocks += [scores_block("Scores", assessment), *plot_blocks(assessment, model.target)]
    blocks += [worst.gallery] if worst and worst.gallery else []
    title = f"{', '.join(model.target.names)}, scored on {source.name}"
    return Report(title, blocks, assessment_data(assessment) | {"skipped_rows": answers.skipped})


def evaluate_boxes(model: Locator, data: Collection, rows: Rows) -> tuple[BoxAssessment, Report]:
    scenes = read_scenes(data, rows, model.frame, model.labels)
    if not any(len(boxes.labels) for boxes in scenes.boxes):
        raise FitwrightError(f"{data.name} has no objects of the classes {listing(model.labels)}.")
    found = model.detector(scenes.media)
    assessment = BoxAssessment.of(found, scenes.boxes, len(model.labels), model.threshold)
    headline = f"Mean average precision {with_error(assessment.score)} on {len(scenes):,} images."
    blocks = [
        Notice(headline, "headline"),
        *map(Notice, scenes.notes),
        *locator_summary.score_blocks("Scores", assessment, model.labels),
        drawn_scenes(scenes, found, model.labels, model.threshold),
    ]
    figures = locator_summary.assessment_data(assessment, model.labels)
    return assessment, Report(f"Objects, scored on {data.name}", blocks, figures)
