"""The report on a model, which `fit` and `show` both give."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from fitwright.core.errors import listing, quoted
from fitwright.data.profile import kinds_in_words
from fitwright.data.target import Classes
from fitwright.model.findings import finding_blocks, verdict_block
from fitwright.model.frontier import frontier_blocks, frontier_data
from fitwright.model.model import Model
from fitwright.model.presentation import (
    assessment_data,
    network_blocks,
    network_facts,
    plot_blocks,
    recipe_block,
    scores_block,
    with_error,
)
from fitwright.model.record import Entry, Record
from fitwright.report.blocks import (
    Bars,
    Block,
    Facts,
    Notice,
    Table,
    Tree,
    duration,
    figure,
    file_size,
)
from fitwright.report.report import Report


def summarise(model: Model) -> Report:
    title = f"{', '.join(model.target.names)}, learned from {model.record.source}"
    return Report(title, list(_blocks(model)), _data(model))


def _blocks(model: Model) -> Iterator[Block]:
    record = model.record
    if record.conclusion:
        yield verdict_block(record.conclusion)
    if record.compression:
        yield from frontier_blocks(record.compression, record.assessment.metric)
    yield Notice(
        f"Expect {record.assessment.metric} {with_error(record.assessment.score)} on new rows like "
        f"these. Always predicting the average scores {figure(record.baseline.value)}.",
        "headline",
    )
    yield from map(Notice, record.notes)
    if record.conclusion:
        yield from finding_blocks(record.conclusion, leading=True)
    yield Facts("Model", list(_facts(model)))
    if record.leaderboard:
        yield _leaderboard(record)
    yield scores_block("Held-out scores", record.assessment)
    if record.test:
        yield scores_block(f"Test scores, on {record.test.rows:,} rows", record.test)
    yield from plot_blocks(record.assessment, model.target)
    if model.gallery:
        yield model.gallery
    if rises := [(name, rise, f"+{rise:.1%}") for name, rise in record.importance.items()]:
        caption = "The rise in held-out loss when a column is shuffled."
        yield Bars("Columns that matter", rises[:15], caption)
    if record.conclusion:
        yield from finding_blocks(record.conclusion, leading=False)
    if record.network:
        yield from network_blocks(record.network, "held out")
    yield recipe_block(record.recipe)
    if record.drawing:
        yield Tree("The tree", record.drawing)
    yield Table(
        "Data",
        ("column", "kind", "missing", "values"),
        [
            (c.name, c.kind, f"{c.missing:.1%}" if c.missing else "", c.detail)
            for c in record.columns
        ],
        "<<><",
        page_only=True,
    )


def _facts(model: Model) -> Iterator[tuple[str, str]]:
    record = model.record
    yield "task", f"{model.task} {listing(model.target.names)} ({record.task_reason})"
    if isinstance(model.target, Classes) and len(model.target.names) == 1:
        yield "classes", listing(model.classes)
    if isinstance(model.threshold, float) and model.decision:
        cutoff = f"predicted from probability {model.threshold:.3g}, for {model.decision.reason}"
        yield "positive class", f"{quoted(model.positive)}, {cutoff}"
    elif isinstance(model.threshold, list):
        yield "positive classes", listing(model.positive)
        yield "thresholds", ", ".join(f"{cutoff:.3g}" for cutoff in model.threshold)
    if model.intervals:
        yield "intervals", f"meant to hold {100 * model.intervals.coverage:g}% of true values"
    yield "data", f"{record.rows:,} rows of {record.source}, fitted in {record.seconds:.1f} s"
    yield from kinds_in_words(record.columns)
    yield "validation", record.validation
    if record.network and not record.compression:
        yield from network_facts(record.network, record.recipe)
    stored = (
        "training examples, which its method needs"
        if record.stores_examples
        else "no training rows"
    )
    if len(model.schema.inputs) > bool(model.schema.medium):
        stored += "; category names and averages, common words, column ranges"
    yield "file holds", stored


def _leaderboard(record: Record) -> Table:
    def line(entry: Entry) -> tuple[str, ...]:
        return (
            entry.name,
            with_error(entry.score),
            f"{entry.share:.0%}" if entry.share else "",
            f"{entry.fit_seconds:.2f} s",
            duration(entry.predict_seconds),
            file_size(entry.size),
        )

    header = ("model", record.assessment.metric, "share", "fit", "predict a row", "size")
    caption = (
        "± is one standard error. Share is the weight in the final model, whose score allows for "
        "the luck of picking the best of several. Prediction is timed in a batch."
    )
    return Table("Leaderboard", header, [line(e) for e in record.leaderboard], "<>>>>>", caption)


def _data(model: Model) -> dict[str, Any]:
    record = model.record
    is_classifier = isinstance(model.target, Classes)
    findings = record.conclusion.findings if record.conclusion else ()
    return {
        "task": model.task,
        "target": model.target.names[0] if len(model.target.names) == 1 else model.target.names,
        "classes": model.classes if is_classifier else None,
        "positive": model.positive,
        "threshold": model.threshold,
        "coverage": model.intervals.coverage if model.intervals else None,
        **assessment_data(record.assessment),
        "baseline": record.baseline.value,
        "rows": record.rows,
        "source": record.source,
        "seconds": record.seconds,
        "validation": record.validation,
        "test": assessment_data(record.test) if record.test else None,
        "warnings": [finding.sentence for finding in findings if finding.is_warning],
        "verdict": record.conclusion and record.conclusion.verdict,
        "diagnosis": record.conclusion and asdict(record.conclusion),
        "notes": record.notes,
        "columns": [asdict(column) for column in record.columns],
        "leaderboard": [
            asdict(entry) | {"score": entry.score.value, "standard_error": entry.score.error}
            for entry in record.leaderboard
        ],
        "importance": record.importance,
        "network": record.network and asdict(record.network),
        "frontier": record.compression and frontier_data(record.compression),
        "stores_examples": record.stores_examples,
        "recipe": asdict(record.recipe),
    }
