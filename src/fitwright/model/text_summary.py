"""The reports on a model for a text task."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from fitwright.core.errors import listing
from fitwright.model.findings import finding_blocks, verdict_block
from fitwright.model.mistakes import QUOTING, shortened
from fitwright.model.presentation import (
    assessment_data,
    network_blocks,
    network_facts,
    recipe_block,
    scores_block,
    with_error,
)
from fitwright.model.tasks.base import Examples, Task
from fitwright.model.text_model import TextModel
from fitwright.report.blocks import Block, Facts, Notice, Table, figure
from fitwright.report.report import Report

RANKED, WORST, BEST = 200, 8, 4
_SIDES = {"tag": ("missed", "given instead"), "generate": ("surprise",)}
_TITLES = {
    "tag": "Tags",
    "answer": "Answers",
    "translate": "Translations",
    "generate": "A language model",
    "embed": "Vectors",
    "classify": "Classes by their names",
}


def summarise(model: TextModel) -> Report:
    record, conclusion = model.record, model.record.conclusion
    data = {
        "task": model.task,
        **(assessment_data(record.assessment) if record.assessment else {}),
        **{
            name: getattr(record, name)
            for name in ("rows", "source", "seconds", "validation", "notes")
        },
        "baseline": record.baseline and record.baseline[1].value,
        "test": record.test and assessment_data(record.test),
        "verdict": conclusion and conclusion.verdict,
        "diagnosis": conclusion and asdict(conclusion),
        "network": asdict(record.network),
        "stores_examples": False,
        "recipe": asdict(record.recipe),
    }
    return Report(f"{_TITLES[model.task]}, from {record.source}", list(_blocks(model)), data)


def examples_block(
    task: Task, examples: Examples, answers: Sequence[Any]
) -> tuple[Table, list[int]]:
    """The worst and the best of the first few, and their row numbers."""
    scores = (
        task.metrics(examples.take([at]), [answers[at]]) for at in range(len(answers))[:RANKED]
    )
    values = [next(iter(each.values())) * (-1 if task.name == "generate" else 1) for each in scores]
    order = sorted(range(len(values)), key=values.__getitem__)
    shown = list(dict.fromkeys(order[:WORST] + order[-BEST:] * (task.name != "tag")))
    rows = [
        (
            str(examples.numbers[at]),
            shortened(task.text(examples.inputs[at])),
            *map(shortened, task.told(examples.inputs[at], examples.truths[at], answers[at])),
        )
        for at in shown
    ]
    sides = _SIDES.get(task.name, ("truth", "prediction"))
    title = "The worst examples" + ", and then the best" * (task.name != "tag")
    table = Table(
        title, ("row", "input", *sides), rows, "><" + "<" * len(sides), QUOTING, page_only=True
    )
    return table, examples.numbers[shown].tolist()


def _blocks(model: TextModel) -> Iterator[Block]:
    record, job = model.record, model.job
    if record.conclusion:
        yield verdict_block(record.conclusion)
    if held := record.assessment:
        headline = f"Expect {held.metric} {with_error(held.score)} on new texts like these."
        if record.baseline:
            headline += f" {record.baseline[0]} scores {figure(record.baseline[1].value)}."
        yield Notice(headline, "headline")
    yield from map(Notice, record.notes)
    if record.conclusion:
        yield from finding_blocks(record.conclusion, leading=True)
    goal = f", to give {listing([job.target])}" if job.target else ""
    facts = [
        ("task", f"{model.task}: it reads {listing(job.sources)}{goal}"),
        ("data", f"{record.rows:,} examples of {record.source}, fitted in {record.seconds:.1f} s"),
        ("validation", record.validation),
        *network_facts(record.network, record.recipe),
        ("file holds", "no training texts, but a vocabulary; a network can recite what it learned"),
    ]
    yield Facts("Model", facts)
    for title, assessment in (("Held-out", held), ("Test", record.test)):
        if assessment:
            yield scores_block(f"{title} scores, on {assessment.rows:,} examples", assessment)
    yield from model.exhibits
    if record.conclusion:
        yield from finding_blocks(record.conclusion, leading=False)
    yield from network_blocks(record.network, "held out")
    yield recipe_block(record.recipe)
