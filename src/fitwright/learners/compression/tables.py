"""A blend of table methods, taught to one small network. This needs no PyTorch."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.data.dataset import Dataset
from fitwright.data.schema import Column, Features
from fitwright.data.splits import Splitter
from fitwright.learners.compression.options import Distilling
from fitwright.learners.tables.encoders import categories, numbers
from fitwright.learners.tables.lesson import Lesson
from fitwright.learners.tables.methods.mlp import MOST_STEPS, Mlp, mlp
from fitwright.model.model import Model, Predictor

USUAL_WIDTH, USUAL_EPOCHS, BATCH_SIZE = 128, 60, 512
MOST_CELLS, MADE_UP_FOR_A_ROW, FIRST_ROWS = 100_000_000, 150, 4000
MOST_SEARCHED, NEIGHBOURS = 30_000, 10
FROM_ANY_ROW, FROM_A_NEIGHBOUR = 0.03, 0.7  # shares of the columns; the second at most
TOWARDS_THE_NEIGHBOUR = 0.7  # the most of the way that a measured amount moves
# Fitted on the made-up rows too, these would be cut down to save memory.
_OF_REAL_ROWS = (numbers.robust, numbers.gap_flags, numbers.ramps, categories.common_levels)


@dataclass(frozen=True, eq=False)
class Apprentice:
    teacher: Model
    data: Dataset
    seed: int
    seconds: float  # for the teacher to label made-up rows
    student: Predictor | None = None

    is_table = True

    @cached_property
    def labelled(self) -> Lesson:
        return self._lesson(self.data.features, self.data.y)

    @cached_property
    def lesson(self) -> Lesson:
        """The real rows and then the made-up ones, all with the teacher's answers."""
        real, random, clock = (
            self.data.features,
            np.random.default_rng(self.seed),
            Budget(self.seconds),
        )
        width = self.labelled.view("spline").x.shape[1]
        most = min(MADE_UP_FOR_A_ROW * len(real), MOST_CELLS // max(width, 150))
        parts, answers, near = [real], [self.teacher.outputs(real)], self._neighbours(random)
        while (done := sum(map(len, parts))) < most and (clock.left > 0 or len(parts) == 1):
            groups = near[random.integers(len(near), size=max(done // 4, FIRST_ROWS))]
            parts.append(self._crossed(groups, random))
            answers.append(self.teacher.outputs(parts[-1]))
        lesson = self._lesson(Features.join(parts), np.vstack(answers))
        lesson.sample.borrow(self.labelled.sample, _OF_REAL_ROWS)
        return lesson

    @cached_property
    def _is_measured(self) -> Array:
        """Whether each number has fractions, as counts and codes have not."""
        return np.asarray((np.nan_to_num(self.data.features.numbers) % 1).any(axis=0))

    def _neighbours(self, random: np.random.Generator) -> Matrix:
        """Some rows, each followed by its nearest."""
        from sklearn.neighbors import NearestNeighbors

        rows = random.permutation(len(self.data))[:MOST_SEARCHED]
        search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(rows) - 1), algorithm="brute")
        found = search.fit(self.labelled.view("smooth").x[rows]).kneighbors(return_distance=False)
        return np.column_stack([rows, rows[found]])

    def _crossed(self, groups: Matrix, random: np.random.Generator) -> Features:
        """Each row takes some columns from one of its neighbours, and a few from any row at all."""
        schema, real, size = self.teacher.schema, self.data.features, len(groups)
        rows, neighbours = (
            groups[:, 0],
            groups[np.arange(size), random.integers(1, groups.shape[1], size)],
        )
        others, shares = [random.integers(len(real), size=size), neighbours], random.random(size)
        donors: dict[Column, Rows] = {}
        for column in schema.inputs:
            draw = random.random(size)
            cases = [draw < FROM_ANY_ROW, 1 - draw < FROM_A_NEIGHBOUR * shares]
            donors[column] = np.select(cases, others, rows)

        def matrix(values: Matrix, owners: list[Column]) -> Matrix:
            found = [values[donors[column], at] for at, column in enumerate(owners)]
            return np.column_stack(found) if found else values[rows]

        amounts = matrix(real.numbers, schema.number_owners)
        way = TOWARDS_THE_NEIGHBOUR * random.random(amounts.shape) * self._is_measured
        with np.errstate(all="ignore"):
            moved = amounts + way * (real.numbers[neighbours] - amounts)
        texts, strings = (
            zip(schema.texts, real.texts, strict=True),
            zip(schema.passages, real.strings, strict=True),
        )
        return Features(
            np.where(np.isfinite(moved), moved, amounts),
            matrix(real.codes, schema.categories),
            tuple(text[donors[column]] for column, text in texts),
            None,
            tuple(cells.take(donors[column]) for column, cells in strings),
        )

    def _lesson(self, features: Features, y: Matrix) -> Lesson:
        link, rows = self.teacher.target.link, np.arange(len(y))
        objective, splitter = "squared" if link == "identity" else link, Splitter(rows, 0 * rows)
        return Lesson.of(features, y.astype("f4"), np.ones(len(y)), objective, splitter, self.seed)


def distilled(options: Distilling, apprentice: Apprentice, budget: Budget) -> Apprentice:
    if options.student not in (None, "mlp"):
        raise FitwrightError("The student of a table's model is always an mlp.")
    lesson, real = apprentice.labelled, slice(len(apprentice.data))
    if options.hard < 1:
        y = apprentice.lesson.y.copy()
        y[real] += options.hard * (lesson.y - y[real])
        lesson = replace(apprentice.lesson, y=y)
    settings = Mlp(
        width=options.width or USUAL_WIDTH,
        rounds=1 + int((options.epochs or USUAL_EPOCHS) * len(lesson) / MOST_STEPS / BATCH_SIZE),
        batch_size=BATCH_SIZE,
        learning_rate=options.learning_rate or 0.01,
        weight_decay=0.01,
        dropout=0,
    )
    rounds = mlp.train(settings, lesson)
    latest = next(rounds)
    while budget.left > 0 and (following := next(rounds, None)):
        latest = following
    return replace(apprentice, student=latest.predictor())
