"""The reports on a detector."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from fitwright.core.errors import listing
from fitwright.model.locator import METRIC, BoxAssessment, Locator
from fitwright.model.presentation import network_blocks, network_facts, recipe_block, with_error
from fitwright.report.blocks import Block, Facts, Notice, Table, figure
from fitwright.report.report import Report


def summarise(model: Locator) -> Report:
    record = model.record
    data = {
        "task": model.task,
        "classes": model.classes,
        "threshold": model.threshold,
        **assessment_data(record.assessment, model.labels),
        **{
            name: getattr(record, name)
            for name in ("rows", "source", "seconds", "validation", "notes")
        },
        "test": record.test and assessment_data(record.test, model.labels),
        "network": asdict(record.network),
        "stores_examples": False,
        "recipe": asdict(record.recipe),
    }
    return Report(f"Objects, learned from {record.source}", list(_blocks(model)), data)


def assessment_data(assessment: BoxAssessment, labels: Sequence[str]) -> dict[str, Any]:
    return {
        "rows": assessment.rows,
        "metric": METRIC,
        "score": assessment.score.value,
        "standard_error": assessment.score.error,
        "metrics": assessment.metrics,
        "by_class": {
            label: area for label, (_, area) in zip(labels, assessment.by_class, strict=True)
        },
    }


def score_blocks(title: str, assessment: BoxAssessment, labels: Sequence[str]) -> list[Block]:
    pairs = {name: figure(value, 3) for name, value in assessment.metrics.items()}
    pairs[METRIC] = with_error(assessment.score)
    rows = [
        (label, f"{count:,}", figure(area, 3))
        for label, (count, area) in zip(labels, assessment.by_class, strict=True)
    ]
    return [
        Facts(f"{title}, on {assessment.rows:,} images", list(pairs.items())),
        Table(f"{title} by class", ("class", "objects", "average precision"), rows, "<>>"),
    ]


def _blocks(model: Locator) -> Iterator[Block]:
    record = model.record
    yield Notice(
        f"Held-out images score a mean average precision of {with_error(record.assessment.score)}, "
        "where a box must overlap its object by half.",
        "headline",
    )
    yield from map(Notice, record.notes)
    facts = [
        ("task", f"locate {listing(model.labels)}"),
        ("threshold", f"boxes from probability {model.threshold:.3g}, for the best F1"),
        ("data", f"{record.rows:,} images of {record.source}, fitted in {record.seconds:.1f} s"),
        ("validation", f"{record.validation}; they also chose the epoch and the threshold"),
        *network_facts(record.network, record.recipe),
        ("file holds", "no training images"),
    ]
    yield Facts("Model", facts)
    yield from score_blocks("Held-out scores", record.assessment, model.labels)
    if record.test:
        yield from score_blocks("Test scores", record.test, model.labels)
    if model.gallery:
        yield model.gallery
    yield from network_blocks(record.network, "held-out mAP")
    yield recipe_block(record.recipe)
