"""A tag for each word, given back as spans of the original text."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Rows
from fitwright.core.errors import FitwrightError
from fitwright.core.scripts import UNSPACED
from fitwright.core.stored import stored
from fitwright.data.readers.conll import places_of
from fitwright.data.source import Sheet
from fitwright.metrics.text import Span, are_spans, entity_scores, spans_of
from fitwright.model.tasks.base import Baseline, Examples, Task, strings_of

_LETTER = rf"(?:[^\W{UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])"
# As tagged corpora divide text: "don't" is "do" and "n't".
_WORD = re.compile(
    rf"https?://\S*[\w/]|\d+(?:[.,:]\d+)+|{_LETTER}+?(?=n['’]t\b)|n['’]t\b"
    rf"|(?<=\w)['’](?:s|m|d|re|ve|ll)\b|{_LETTER}+|\S[\ufe0f\U0001f3fb-\U0001f3ff]?",
    re.IGNORECASE,
)
_OUTPUT = pa.schema(
    {
        "start": "int64",
        "end": "int64",
        "span": "string",
        "prediction": "string",
        "probability": "f8",
    }
)


class Sentence(NamedTuple):
    text: str
    places: Sequence[tuple[int, int]]

    @property
    def words(self) -> list[str]:
        return [self.text[start:end] for start, end in self.places]


class Tagged(NamedTuple):
    tags: Sequence[str]
    chances: Sequence[float]


@stored("tagging", by_value=True)
class Tagging(Task):
    """Its first source is the raw text, and its second the list of words. Either will do."""

    sources: tuple[str, ...]
    target: str
    tags: tuple[str, ...]

    name, unit = "tag", "word"

    @staticmethod
    def of(sheet: Sheet, target: str | None, stated: Sequence[str]) -> "Tagging":
        lists = [each.name for each in sheet.cells.schema if hasattr(each.type, "value_type")]
        target = sheet.require(target or "tags", "target column")
        others = [name for name in lists if name != target]
        words = next((n for n in (*stated, "words", "tokens", *others) if n in others), None)
        if target not in lists or not words:
            raise FitwrightError(
                f"To tag, {sheet.source.name} must be a CoNLL file, or have a list of words and a "
                "list of tags in each row."
            )
        tags = sheet.cells.column(target).flatten().unique().drop_null().to_pylist()
        if len(tags) < 2:
            raise FitwrightError(f"The words of {sheet.source.name} need at least two tags.")
        return Tagging(("text", words), target, tuple(sorted(map(str, tags))))

    @property
    def has_spans(self) -> bool:
        return are_spans(self.tags)

    def inputs(self, sheet: Sheet) -> list[Sentence]:
        raw, listed = map(sheet.find, self.sources)
        texts = strings_of(sheet, self.sources[0]) if raw or not listed else [""] * len(sheet)
        if not listed:
            return [
                Sentence(text, [word.span() for word in _WORD.finditer(text)]) for text in texts
            ]
        lists = (list(map(str, words or ())) for words in sheet.cells.column(listed).to_pylist())
        return list(map(_located, texts, lists))

    def truths(self, sheet: Sheet, inputs: Sequence[Sentence]) -> list[list[str] | None]:
        if not (name := sheet.find(self.target)):
            return [None] * len(sheet)
        lists = [list(map(str, tags or ())) for tags in sheet.cells.column(name).to_pylist()]
        for row, (tags, sentence) in enumerate(zip(lists, inputs, strict=True)):
            if tags and len(tags) != (count := len(sentence.places)):
                what = f"has {len(tags)} tags for {count} words"
                raise sheet.unreadable(name, row, what, "Give each word one.")
        return [tags if set(tags) - {"_"} else None for tags in lists]

    def text(self, given: Sentence) -> str:
        return given.text

    def size(self, given: Sentence, truth: Any) -> int:
        return len(given.places)

    def told(self, given: Sentence, truth: Sequence[str], answer: Tagged) -> tuple[str, str]:
        sides = [self._spans(tags) for tags in (truth, answer.tags)]
        differing = (
            [span for span in one if span not in other] for one, other in (sides, sides[::-1])
        )
        missed, false = (
            ", ".join(f"{' '.join(given.words[s.first : s.end])} ({s.label})" for s in spans)
            for spans in differing
        )
        return missed, false

    def baseline(self, train: Examples, inputs: Sequence[Sentence]) -> Baseline:
        counts: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
        for sentence, tags in zip(train.inputs, train.truths, strict=True):
            for word, tag in zip(sentence.words, tags, strict=True):
                counts[word][tag] += 1
            counts[None].update(tags)
        usual = {word: tags.most_common(1)[0][0] for word, tags in counts.items()}
        answers = [Tagged([usual.get(word, usual[None]) for word in s.words], ()) for s in inputs]
        return Baseline("Each word's commonest tag", answers)

    def columns(
        self, inputs: Sequence[Sentence], answers: Sequence[Tagged]
    ) -> tuple[Rows, dict[str, Any]]:
        """A row for each entity or word. A text without any has one row, with no prediction."""
        rows, found = list[int](), list[dict[str, Any]]()
        for row, ((text, places), (tags, chances)) in enumerate(zip(inputs, answers, strict=True)):
            for first, end, label in self._spans(tags):
                start, stop = places[first][0], places[end - 1][1]
                values = start, stop, text[start:stop], label, min(chances[first:end])
                found.append(dict(zip(_OUTPUT.names, values, strict=True)))
            found += [{}] * (len(found) == len(rows))
            rows += [row] * (len(found) - len(rows))
        batch = pa.RecordBatch.from_pylist(found, _OUTPUT)
        return np.array(rows), dict(zip(_OUTPUT.names, batch.columns, strict=True))

    def metrics(self, examples: Examples, answers: Sequence[Tagged]) -> dict[str, float]:
        given = [answer.tags for answer in answers]
        accuracy = {
            "accuracy": float(np.mean(np.concatenate(examples.truths) == np.concatenate(given)))
        }
        return (entity_scores(examples.truths, given) if self.has_spans else {}) | accuracy

    def _spans(self, tags: Sequence[str]) -> list[Span]:
        return (
            spans_of(tags) if self.has_spans else [Span(at, at + 1, t) for at, t in enumerate(tags)]
        )


def _located(text: str, words: list[str]) -> Sentence:
    if (places := places_of(words, text)) is not None:
        return Sentence(text, places)
    ends = np.cumsum([len(word) + 1 for word in words]).tolist()
    return Sentence(
        " ".join(words), [(end - len(w) - 1, end - 1) for w, end in zip(words, ends, strict=True)]
    )
