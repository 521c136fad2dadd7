"""One method trained on every fold in step, and on all rows beside them.

Because the final model grows along with the folds' models, a run can be paused, resumed or
abandoned at any point and still has a usable model: there is no refit to leave time for.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.errors import FitwrightError
from fitwright.data.splits import Fold
from fitwright.learners.judging import Tally
from fitwright.learners.tables.lesson import Lesson, Round, TableMethod
from fitwright.learners.tables.predictors import average
from fitwright.learners.tables.trainee import Progress, Trainee, Training
from fitwright.metrics.losses import Loss
from fitwright.model.model import Predictor

Mapper: TypeAlias = Callable[[Callable[[int], Any], Iterable[int]], Iterable[Any]]
# From a method, its options, the place of a lesson, and the most rows to take of it.
Hire: TypeAlias = Callable[[TableMethod, Any, int, int | None], Training]
PARTS = 5
FOLDS_AVERAGED = 2  # beside the final model; each brings its own encoders to every prediction


@dataclass(frozen=True)
class Validation:
    """The lessons of all folds, and their held-out rows laid end to end.

    Held-out rows are dealt into parts. A choice made on the other parts can be scored on one
    part without flattering it.
    """

    lessons: list[Lesson]  # the last one gives the final model
    fold_of_row: Array
    rows: Rows
    loss: Loss
    weight: Array
    units: Array
    parts: Array
    is_forward: bool

    @staticmethod
    def of(whole: Lesson, folds: list[Fold], final: Rows | None, threads: int = 1) -> "Validation":
        """`final` are the rows of the final model; None keeps the last fold's model as that."""
        sample = whole.sample
        lessons = lessons_of(whole, folds, final, threads)
        rows = np.concatenate([fold.valid for fold in folds])
        fold_of_row = np.repeat(np.arange(len(folds)), [len(fold.valid) for fold in folds])
        splitter = sample.splitter.take(rows)
        if not np.ptp(splitter.units):  # one group alone can be divided only by row
            splitter = replace(splitter, units=np.arange(len(rows)))
        parts = fold_of_row if len(folds) >= 3 else splitter.parts(PARTS, sample.seed)
        loss, weight = Loss(whole.objective, whole.y[rows]), whole.weight[rows]
        is_forward = splitter.times is not None
        return Validation(
            lessons,
            fold_of_row,
            rows,
            loss,
            weight / weight.sum(),
            splitter.units,
            parts,
            is_forward,
        )

    def hire(self, method: TableMethod, options: Any, place: int, rows: int | None) -> Training:
        return Trainee(method, options, self.lessons[place].at_most(rows))


def lessons_of(whole: Lesson, folds: list[Fold], final: Rows | None, threads: int) -> list[Lesson]:
    lessons = [
        replace(
            whole.take(fold.train, whole.seed + 1 + number),
            held_out=whole.sample.features.take(fold.valid),
            threads=threads,
        )
        for number, fold in enumerate(folds)
    ]
    if final is not None:
        kept = whole if len(final) == len(whole) else whole.take(final)
        lessons.append(replace(kept, held_out=None, threads=threads))
    return lessons


@dataclass(frozen=True, eq=False)
class Checkpoint:
    rounds: int
    loss: float
    predicted: Matrix  # for the held-out rows
    models: list[Round]  # the first fold's comes first, and the final model last
    averaged: bool

    @cached_property
    def predictor(self) -> Predictor:
        return average([model.predictor() for model in self.models[0 if self.averaged else -1 :]])

    @cached_property
    def first_fold(self) -> Predictor:
        return self.predictor if len(self.models) == 1 else self.models[0].predictor()


class Run:
    """`best` is the best checkpoint so far."""

    best: Checkpoint
    round_seconds: float

    def __init__(
        self,
        method: TableMethod,
        options: Any,
        validation: Validation,
        rows: int | None = None,
        hire: Hire | None = None,
    ) -> None:
        self.method, self.options, self.validation, self.rows = method, options, validation, rows
        self.rounds, self.seconds = 0, 0.0
        self.history: list[tuple[float, float]] = []  # seconds, and the best loss by then
        places, hire = range(len(validation.lessons)), hire or validation.hire
        self._trainings = [hire(method, options, place, rows) for place in places]
        self._stale = 0
        self._tally = Tally(validation.parts)

    @property
    def predictor(self) -> Predictor:
        return self.best.predictor

    @property
    def predicted(self) -> Matrix:
        return self.best.predicted

    @property
    def unflattered(self) -> Matrix:
        return np.asarray(self._tally.unflattered)

    @property
    def finished(self) -> bool:
        return not self._trainings

    @property
    def next_stride(self) -> int:
        """Looks thin out as training goes on, at rounds that do not depend on the clock."""
        return max(self.method.stride, self.rounds // 8) if self.rounds else 1

    def finish(self) -> None:
        self._trainings = []

    def settle(self) -> None:
        """Once finished: keep only stored forms, so that the learners' memory is freed."""
        models = [Round.of(model.predictor()) for model in self.best.models]
        self.best = replace(self.best, models=models)

    def advance(
        self, rounds: int, mapper: Mapper = map, halt: Callable[[], bool] = lambda: False
    ) -> None:
        """Train every lesson for some more rounds. Once `halt` says so, the run is finished."""
        started = time.monotonic()

        def train(place: int) -> Progress | None:
            return self._trainings[place].advance(rounds, halt)

        # The final model has the most rows, so it starts first.
        results = list(mapper(train, reversed(range(len(self._trainings)))))[::-1]
        self.seconds += (taken := time.monotonic() - started)
        done = 0 if None in results else max(count for count, _ in results)
        if done:
            self.round_seconds = taken / done + 1e-6
            self.rounds += done
            self._look(np.vstack([part for _, part in results if part is not None]))
        if done < rounds or self._stale >= self.method.patience:
            self.finish()

    def _look(self, predicted: Matrix) -> None:
        validation = self.validation
        if not np.isfinite(predicted).all():
            if not self.history:
                raise FitwrightError(f"{self.method.name} diverged. Try gentler settings.")
            self._stale = self.method.patience
            return
        predicted = np.clip(predicted, -1e30, 1e30).astype(np.float32)
        self._stale += 1
        if self._tally.add(predicted, validation.loss(predicted) * validation.weight):
            self._stale = 0
            *folds, final = (training.latest for training in self._trainings)
            averaged = self.method.averages_folds and not validation.is_forward
            models = [*folds[: FOLDS_AVERAGED if averaged else 1], final]
            self.best = Checkpoint(self.rounds, self._tally.best, predicted, models, averaged)
        self.history.append((self.seconds, self.best.loss))
