"""The tasks that need nothing but texts."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Rows
from fitwright.core.errors import FitwrightError, listing
from fitwright.core.stored import stored
from fitwright.data.source import Sheet
from fitwright.data.words import words_of
from fitwright.metrics.scores import LEAST_PROBABILITY
from fitwright.model.tasks.base import Baseline, Examples, Task

CHARACTERS_COUNTED = 1_000_000


class _OwnTruth(Task):
    unit = "character"

    def truths(self, sheet: Sheet, inputs: Sequence[str]) -> list[str | None]:
        return [text if text.strip() else None for text in inputs]

    def size(self, given: str, truth: Any) -> int:
        return len(given)


@stored("generating", by_value=True)
class Generating(_OwnTruth):
    """An answer is how surprising a text is, in nats."""

    sources: tuple[str, ...]
    is_running: bool  # the texts are passages of a longer one, and so have no end
    target: None = None

    name = "generate"

    def told(self, given: str, truth: Any, answer: float) -> tuple[str]:
        return (f"{answer / math.log(2) / len(given):.2f} bits a character",)

    def baseline(self, train: Examples, inputs: Sequence[str]) -> Baseline:
        whole = "\n".join(train.inputs)[:CHARACTERS_COUNTED]
        singles, pairs = Counter(whole), Counter(pairwise(whole))

        def surprise(one: str, following: str) -> float:
            alone = (singles[following] + 1) / (len(whole) + len(singles) + 1)
            return -math.log((pairs[one, following] + alone) / (singles[one] + 1))

        answers = [sum(surprise(*pair) for pair in pairwise("\n" + text)) for text in inputs]
        return Baseline("A model of pairs of characters", answers)

    def columns(
        self, inputs: Sequence[str], answers: Sequence[float]
    ) -> tuple[Rows, dict[str, Any]]:
        bits = [
            nats / math.log(2) / (len(t) or math.nan)
            for t, nats in zip(inputs, answers, strict=True)
        ]
        return np.arange(len(answers)), {"prediction": np.array(bits)}

    def metrics(self, examples: Examples, answers: Sequence[float]) -> dict[str, float]:
        nats, words = sum(answers), sum(len(words_of(text)) for text in examples.inputs)
        return {
            "bits_per_character": nats / math.log(2) / sum(map(len, examples.inputs)),
            "perplexity_per_word": math.exp(min(nats / max(words, 1), 700)),
        }


@stored("embedding", by_value=True)
class Embedding(_OwnTruth):
    """An answer is a vector. It has no score of its own."""

    sources: tuple[str, ...]
    is_running: bool
    target: None = None

    name = "embed"

    def columns(
        self, inputs: Sequence[str], answers: Sequence[Array]
    ) -> tuple[Rows, dict[str, Any]]:
        dimensions = enumerate(np.stack(answers).T, 1)
        return np.arange(len(answers)), {f"dimension_{at}": values for at, values in dimensions}

    def metrics(self, examples: Examples, answers: Sequence[Array]) -> dict[str, float]:
        return {}


@stored("naming", by_value=True)
class Naming(Task):
    """Classifying by the labels' names alone. An answer is a probability for each."""

    sources: tuple[str, ...]
    target: str | None
    labels: tuple[str, ...]

    name = "classify"

    def truths(self, sheet: Sheet, inputs: Sequence[str]) -> list[str | None]:
        truths = super().truths(sheet, inputs)
        if strange := sorted(set(truths) - {None, *self.labels}):
            raise FitwrightError(
                f"{sheet.source.name} has {listing(strange)}; labels has {listing(self.labels)}."
            )
        return list(truths)

    def told(self, given: str, truth: str, answer: Array) -> tuple[str, str]:
        return truth, f"{self.labels[answer.argmax()]} at {answer.max():.0%}"

    def baseline(self, train: Examples, inputs: Sequence[str]) -> Baseline:
        counts = np.array([1 + list(train.truths).count(label) for label in self.labels])
        return Baseline("The commonest label", [counts / counts.sum()] * len(inputs))

    def columns(
        self, inputs: Sequence[str], answers: Sequence[Array]
    ) -> tuple[Rows, dict[str, Any]]:
        chances = np.stack(answers)
        columns = {"prediction": [self.labels[place] for place in chances.argmax(axis=1)]}
        pairs = zip(self.labels, chances.T, strict=True)
        return np.arange(len(answers)), columns | {f"probability_{label}": p for label, p in pairs}

    def metrics(self, examples: Examples, answers: Sequence[Array]) -> dict[str, float]:
        chances, truth = np.stack(answers), np.array(list(map(self.labels.index, examples.truths)))
        of_truth = chances[np.arange(len(truth)), truth].clip(LEAST_PROBABILITY)
        accuracy = float(np.mean(chances.argmax(axis=1) == truth))
        return {"accuracy": accuracy, "log_loss": float(-np.log(of_truth).mean())}
