"""Answering a question from its context."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Rows
from fitwright.core.errors import FitwrightError, quoted
from fitwright.core.stored import stored
from fitwright.data.source import Sheet
from fitwright.data.words import words_of
from fitwright.metrics.text import answer_scores
from fitwright.model.tasks.base import Baseline, Examples, Task, strings_of


class Question(NamedTuple):
    question: str
    context: str


class Answer(NamedTuple):
    text: str  # empty if the context has no answer
    start: int | None = None  # None if it is not a part of the context
    chance: float | None = None

    @staticmethod
    def within(context: str, text: str, near: int = 0, chance: float | None = None) -> "Answer":
        """Stated places are often a little off, as when they were counted in bytes."""
        for pattern in (r"(?<!\w){}(?!\w)", "{}", "(?i){}") if text else ():
            is_stated = context.startswith(text, near) and near > 0
            places = (
                [near]
                if is_stated
                else [m.start() for m in re.finditer(pattern.format(re.escape(text)), context)]
            )
            if places:
                return Answer(text, min(places, key=lambda at: abs(at - near)), chance)
        return Answer(text, None, chance)


def sentences_of(text: str) -> list[str]:
    return re.findall(r"\S[^\n]*?(?:[.!?](?=\s|$)|[。！？]|(?=\n)|$)", text)


@stored("answering", by_value=True)
class Answering(Task):
    """A truth is the list of accepted answers."""

    sources: tuple[str, ...]
    target: str

    name, unit = "answer", "question"

    @staticmethod
    def of(sheet: Sheet, target: str | None, stated: Sequence[str]) -> "Answering":
        if len(stated) not in (0, 2):
            raise FitwrightError("To answer, source names two columns: QUESTION,CONTEXT.")
        sources = tuple(sheet.require(name) for name in stated or Question._fields)
        return Answering(sources, sheet.require(target or sheet.find("answer") or "answers"))

    def inputs(self, sheet: Sheet) -> list[Question]:
        return list(map(Question, *(strings_of(sheet, name) for name in self.sources)))

    def truths(self, sheet: Sheet, inputs: Sequence[Question]) -> list[list[Answer] | None]:
        if not (name := sheet.find(self.target)):
            return [None] * len(sheet)
        return list(map(_accepted, sheet.cells.column(name).to_pylist(), inputs))

    def text(self, given: Question) -> str:
        return f"{given.question} {given.context}"

    def kin(self, examples: Examples) -> list[str]:
        return [each.context for each in examples.inputs]

    def told(self, given: Question, truth: Sequence[Answer], answer: Answer) -> tuple[str, str]:
        return " or ".join(dict.fromkeys(quoted(each.text) for each in truth)), quoted(answer.text)

    def baseline(self, train: Examples, inputs: Sequence[Question]) -> Baseline:
        def nearest(question: str, context: str) -> Answer:
            asked, sentences = set(words_of(question)), map(words_of, sentences_of(context))
            best = max(sentences, key=lambda words: len(asked & set(words)), default=[])
            return Answer(" ".join(word for word in best if word not in asked))

        return Baseline("The rest of the likest sentence", [nearest(*each) for each in inputs])

    def columns(
        self, inputs: Sequence[Any], answers: Sequence[Answer]
    ) -> tuple[Rows, dict[str, Any]]:
        ends = [None if each.start is None else each.start + len(each.text) for each in answers]
        return np.arange(len(answers)), {
            "prediction": [each.text for each in answers],
            "start": pa.array([each.start for each in answers], pa.int64()),
            "end": pa.array(ends, pa.int64()),
            "probability": pa.array([each.chance for each in answers], pa.float64()),
        }

    def metrics(self, examples: Examples, answers: Sequence[Answer]) -> dict[str, float]:
        truths = [[each.text for each in accepted] for accepted in examples.truths]
        return answer_scores(truths, [each.text for each in answers])


def _accepted(cell: Any, asked: Question) -> list[Answer] | None:
    """From a text, a list of texts, or SQuAD's texts with their starts."""
    if cell is None:
        return None
    texts = cell.get("text") if isinstance(cell, dict) else cell
    starts = cell.get("answer_start") if isinstance(cell, dict) else None
    texts, starts = (each if isinstance(each, list) else [each] for each in (texts, starts))
    pairs = zip(texts, starts + [0] * len(texts), strict=False)
    return [
        Answer.within(asked.context, str(text).strip(), start or 0)
        for text, start in pairs
        if text not in (None, "")
    ]
