"""What a table method is given, and what it gives back.

A method is a function `(options, lesson)`. It returns a predictor or, if it improves step by
step, yields a `Round` after each step. The caller decides when to stop and which round to keep.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.method import Method
from fitwright.data.schema import Features
from fitwright.data.splits import Splitter
from fitwright.learners.tables.encoders.base import Encoder, Sample
from fitwright.learners.tables.encoders.screening import MOST_NUMBERS, Narrowed, screened
from fitwright.learners.tables.encoders.views import SCREENED, VIEWS
from fitwright.learners.tables.forms import Form
from fitwright.learners.tables.predictors import Arranged, Constant, Pipeline
from fitwright.model.model import Predictor

CLASSIFY, REGRESS, BOTH = ("classify",), ("regress",), ("classify", "regress")


@dataclass(frozen=True)
class Round:
    """`predictor` stays good for ever. `shortcut` gives its held-out predictions until the next."""

    predictor: Callable[[], Predictor]
    shortcut: Callable[[], Matrix] | None = None

    @staticmethod
    def of(predictor: Predictor) -> "Round":
        return Round(lambda: predictor)

    def predict(self, held_out: Features) -> Matrix:
        return self.shortcut() if self.shortcut else self.predictor()(held_out)


@dataclass(frozen=True)
class View:
    encoders: tuple[Encoder, ...]
    x: Matrix
    link: str

    def predictor(self, form: Form, link: str | None = None) -> Pipeline:
        """`form` gives scores; pass link="identity" if it gives probabilities already."""
        return Pipeline(self.encoders, form, link or self.link)


@dataclass(frozen=True)
class Lesson:
    sample: Sample
    y: Matrix  # the columns of the sample's target that are to be learned
    weight: Array
    objective: str
    held_out: Features | None = None
    threads: int = 1

    @staticmethod
    def of(
        features: Features, y: Matrix, weight: Array, objective: str, splitter: Splitter, seed: int
    ) -> "Lesson":
        link = objective if objective in ("sigmoid", "softmax") else "identity"
        sample = Sample(features, y, weight / weight.mean(), link, splitter, seed)
        return Lesson(sample, y, sample.weight, objective)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def link(self) -> str:
        return self.sample.link

    @property
    def seed(self) -> int:
        return self.sample.seed

    @property
    def is_regression(self) -> bool:
        return self.link == "identity"

    @cached_property
    def labels(self) -> Array:
        """The target as scikit-learn and LightGBM take it: amounts, or class numbers."""
        if self.link == "softmax":
            return np.asarray(self.y.argmax(axis=1))
        return self.y[:, 0] if self.is_regression else self.y[:, 0].astype(int)

    @property
    def mean(self) -> Array:
        return np.asarray(self.weight @ self.y / self.weight.sum())

    def view(self, name: str) -> View:
        sample, columns = self.sample, None
        if name in SCREENED and sample.features.numbers.shape[1] > MOST_NUMBERS:
            columns, sample = sample.fitted(screened)
        encoders = tuple(filter(None, map(sample.fitted, VIEWS[name])))
        x = sample.matrix(encoders)
        return View(encoders if columns is None else (Narrowed(columns, encoders),), x, self.link)

    def take(self, rows: Rows, seed: int | None = None) -> "Lesson":
        """A lesson on these rows alone, with encoders of its own."""
        sample = self.sample
        parts = (sample.features.take(rows), self.y[rows], self.weight[rows], self.objective)
        taken = Lesson.of(*parts, sample.splitter.take(rows), sample.seed if seed is None else seed)
        return replace(taken, held_out=self.held_out, threads=self.threads)

    def at_most(self, count: int | None) -> "Lesson":
        if count is None or count >= len(self):
            return self
        return self.take(np.sort(np.random.default_rng(self.seed).permutation(len(self))[:count]))


@dataclass(frozen=True)
class TableMethod(Method):
    multilabel: bool = False  # learns several binary targets at once, not one by one
    stride: int = 1  # the fewest rounds between two looks at the held-out loss
    patience: int = 2  # how many looks without progress end the training
    averages_folds: bool = (
        False  # varies so much by seed that a few folds' models are worth keeping
    )

    def train(self, options: Any, lesson: Lesson) -> Iterator[Round]:
        """The method's rounds, on any lesson: with absent classes, or with several targets."""
        outputs = lesson.y.shape[1]
        varies = lesson.y.min(axis=0) < lesson.y.max(axis=0)
        if not varies.any():
            yield Round.of(Constant(lesson.mean))
        elif lesson.link == "softmax" and not varies.all():
            yield from self._in_parts(options, lesson, [np.flatnonzero(varies)])
        elif lesson.link == "sigmoid" and outputs > 1 and not self.multilabel:
            yield from self._in_parts(options, lesson, list(np.arange(outputs)[:, None]))
        elif isinstance(result := self.function(options, lesson), Iterator):
            yield from result
        else:
            yield Round.of(result)

    def _in_parts(self, options: Any, lesson: Lesson, parts: list[Array]) -> Iterator[Round]:
        places, outputs = np.concatenate(parts), lesson.y.shape[1]
        trainings = [self.train(options, replace(lesson, y=lesson.y[:, part])) for part in parts]

        def together(rounds: list[Round]) -> Round:
            def shortcut() -> Matrix:
                assert lesson.held_out is not None
                return Arranged(tuple(r.predict for r in rounds), places, outputs)(lesson.held_out)

            return Round(
                lambda: Arranged(tuple(r.predictor() for r in rounds), places, outputs), shortcut
            )

        rounds = [next(training) for training in trainings]
        while True:
            yield together(rounds)
            following = [next(training, None) for training in trainings]
            if not any(following):
                return
            rounds = [new or old for new, old in zip(following, rounds, strict=True)]


def table_method(
    name: str, family: str, tasks: tuple[str, ...], **traits: Any
) -> Callable[[Callable[..., Any]], TableMethod]:
    return lambda function: TableMethod(name, "fit", family, tasks, function, **traits)
