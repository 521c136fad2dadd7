"""What a text task knows without any network: its columns, its scores and its output."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fitwright.core.arrays import Rows
from fitwright.core.options import option
from fitwright.core.stored import stored
from fitwright.data.cells import as_strings
from fitwright.data.source import Sheet
from fitwright.metrics.scores import Score

PARTS = 10  # whose scores' spread gives the standard error


@dataclass(frozen=True)
class Decoding:
    """Writing text"""

    beams: int | None = option(
        None, "Beams of the search; 1 is greedy. 4 for translate unless set.", ge=1, le=64
    )
    temperature: float | None = option(
        None, "Above 0, tokens are drawn at random; 0.8 for generate unless set.", ge=0, le=10
    )
    top_p: float = option(
        0.95, "Draw among the likeliest tokens that have this chance.", gt=0, le=1
    )
    length: int | None = option(
        None, "The most tokens to write; 200 for generate, else by the data.", ge=1, le=100_000
    )


@dataclass(frozen=True)
class Examples:
    """What an input or a truth is depends on the task. An unknown truth is None."""

    name: str
    inputs: Sequence[Any]
    truths: Sequence[Any]
    numbers: Rows  # in their source, from 1

    def __len__(self) -> int:
        return len(self.inputs)

    def __add__(self, other: "Examples") -> "Examples":
        inputs, truths = [*self.inputs, *other.inputs], [*self.truths, *other.truths]
        return Examples(self.name, inputs, truths, np.append(self.numbers, other.numbers))

    def take(self, rows: Rows | Sequence[int]) -> "Examples":
        inputs, truths = ([each[row] for row in rows] for each in (self.inputs, self.truths))
        return Examples(self.name, inputs, truths, self.numbers[list(rows)])

    @property
    def labelled(self) -> "Examples":
        pairs = enumerate(zip(self.inputs, self.truths, strict=True))
        return self.take([row for row, (x, truth) in pairs if x is not None and truth is not None])


@stored("text-assessment", by_value=True)
class TextAssessment:
    rows: int
    metric: str
    score: Score
    metrics: dict[str, float]


class Baseline(NamedTuple):
    name: str
    answers: Sequence[Any]


class Task(ABC):
    name: ClassVar[str]
    unit: ClassVar[str] = "example"  # that a loss is counted by
    sources: tuple[str, ...]  # the input columns
    target: str | None

    def examples(self, sheet: Sheet) -> Examples:
        inputs = self.inputs(sheet)
        return Examples(sheet.source.name, inputs, self.truths(sheet, inputs), sheet.numbers)

    def inputs(self, sheet: Sheet) -> Sequence[Any]:
        """Several columns are read as the lines of one text."""
        columns = (strings_of(sheet, name) for name in self.sources)
        return ["\n".join(filter(None, texts)) for texts in zip(*columns, strict=True)]

    def truths(self, sheet: Sheet, inputs: Sequence[Any]) -> Sequence[Any]:
        if not (name := self.target and sheet.find(self.target)):
            return [None] * len(sheet)
        return [text.strip() or None for text in strings_of(sheet, name)]

    def text(self, given: Any) -> str:
        """An input, for people to read and for finding copies."""
        return str(given)

    def kin(self, examples: Examples) -> Sequence[str]:
        """Examples with the same one stay on one side of a split."""
        return [self.text(each) for each in examples.inputs]

    def size(self, given: Any, truth: Any) -> int:
        """In units."""
        return 1

    def told(self, given: Any, truth: Any, answer: Any) -> tuple[str, ...]:
        """The truth and the answer, for people to read."""
        return str(truth), str(answer)

    def baseline(self, train: Examples, inputs: Sequence[Any]) -> Baseline | None:
        return None

    def columns(self, inputs: Sequence[Any], answers: Sequence[Any]) -> tuple[Rows, dict[str, Any]]:
        """For each row of the output, the input that it is about; and the columns to add."""
        return np.arange(len(answers)), {"prediction": answers}

    @abstractmethod
    def metrics(self, examples: Examples, answers: Sequence[Any]) -> dict[str, float]:
        """The main one comes first."""

    def assess(self, examples: Examples, answers: Sequence[Any]) -> TextAssessment:
        metrics = self.metrics(examples, answers)
        (metric, value), count = next(iter(metrics.items())), min(PARTS, len(examples))
        parts = (
            self.metrics(examples.take(range(at, len(examples), count)), answers[at::count])[metric]
            for at in range(count)
        )
        error = float(np.std(list(parts)) / max(count - 1, 1) ** 0.5)
        return TextAssessment(len(examples), metric, Score(value, error), metrics)


def strings_of(sheet: Sheet, name: str) -> list[str]:
    """A list of strings, such as a dialogue's turns, becomes their lines."""
    cells = sheet.cells.column(sheet.require(name))
    if hasattr(cells, "value_lengths"):
        return ["\n".join(map(str, turns or ())) for turns in cells.to_pylist()]
    return as_strings(cells).to_pylist()  # type: ignore[no-any-return]
