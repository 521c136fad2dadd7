"""Fitwright's own table methods, alone or blended, as a subject."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.core.errors import listing
from fitwright.core.options import changed
from fitwright.data.schema import Features
from fitwright.data.splits import Fold
from fitwright.learners.tables.catalogue import find
from fitwright.learners.tables.lesson import Lesson
from fitwright.learners.tables.predictors import blended
from fitwright.learners.tables.run import Run, Validation
from fitwright.model.calibration import fit_calibration
from fitwright.model.model import Predictor
from fitwright.model.record import Step
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.subject import (
    Direction,
    Fit,
    Line,
    Predict,
    Rivals,
    Swaps,
    scored_rows,
)
from fitwright.verbs.diagnose.subjects.dials import spelled
from fitwright.verbs.diagnose.subjects.methods import FAMILIES, varied

# A trial stops by then. What a later round adds on nearly noiseless data changes no verdict.
MOST_ROUNDS = {"mlp": 120, "gradient-boosting": 600}
ANY_ROUNDS = 10**6


def step_of(method: str, **options: Any) -> Step:
    """A method that chooses its rounds for itself."""
    return Step(method, options, MOST_ROUNDS.get(method, ANY_ROUNDS), None, 1.0)


class Makeable(Protocol):
    @property
    def leader(self) -> Step: ...

    @property
    def is_changed(self) -> bool: ...

    @property
    def ignored(self) -> tuple[str, ...]: ...

    @property
    def factors(self) -> Array | None: ...


class Maker(Protocol):
    """How the user would make such a model, which depends on what they brought."""

    def code(self, subject: Makeable) -> str: ...

    def build(self, subject: Makeable) -> Any: ...


@dataclass(frozen=True, eq=False)
class RecipeSubject:
    case: Case
    lesson: Lesson  # on all of the case's rows
    maker: Maker
    steps: tuple[Step, ...]
    words: str = ""  # how it differs from the user's model, if it does
    origin: Step | None = None  # of a variant
    ignored: tuple[str, ...] = ()
    factors: Array | None = None
    is_settled: bool = False  # a search has already tried its variants
    is_probe: bool = False  # small enough to finish whatever the clock says

    @property
    def leader(self) -> Step:
        return max(self.steps, key=lambda step: step.share)

    @property
    def is_changed(self) -> bool:
        return bool(self.words)

    @property
    def changes(self) -> str:
        return self.words or f"no {listing(self.ignored)}"

    @property
    def code(self) -> str:
        return self.maker.code(self)

    @property
    def by_gradient(self) -> bool:
        return self.leader.method in FAMILIES and FAMILIES[self.leader.method].by_gradient

    @property
    def is_ensemble(self) -> bool:
        return len(self.steps) > 1 or find(self.leader.method).family == "Ensembles"

    @property
    def recalibrates(self) -> bool:
        return False  # its training rows get a calibration of their own

    def having(self, step: Step, words: str = "") -> "RecipeSubject":
        return replace(
            self, steps=(step,), words=words or f"Fitwright's {step.method}", is_settled=False
        )

    @property
    def probe(self) -> "RecipeSubject":
        return replace(self.having(_probe_step(self.case)), is_probe=True)

    def rivals(self, seconds: float) -> Rivals:
        """The larger the job, the larger boosting's steps. It needs a tree for each class."""
        case = self.case
        load = len(case.train) * (len(case.table.values) + 15) * case.y.shape[1] / seconds
        rate = round(float(np.clip(0.07 * math.sqrt(load / 10_000), 0.06, 0.25)), 2)
        linear = "ridge" if case.target.task == "regress" else "logistic"
        trees = self.having(step_of("gradient-boosting", learning_rate=rate, leaves=16))
        line = self.having(step_of(linear, features="spline"), "Fitwright's spline model")
        net = self.having(step_of("mlp", features="smooth"))
        return Rivals([line, net]) if case.y.shape[1] > 15 else Rivals([trees, line], [net])

    def variants(self, direction: Direction) -> list["RecipeSubject"]:
        """Of a blend's leading member."""
        if self.is_settled:
            return []
        leader = self.leader
        variants = [self._variant(step) for step in varied(leader, direction)]
        unhurried = step_of(leader.method, **leader.options)
        if direction == "optimiser" and self.by_gradient and leader.rounds < unhurried.rounds / 10:
            variants.append(self.having(unhurried, "more time to train"))
        return variants

    def _variant(self, step: Step) -> "RecipeSubject":
        """Told by how it differs from the user's own leader, however many steps away it is."""
        origin, options = self.origin or self.leader, _options(step)
        before = vars(_options(origin))
        news = {
            name: value for name, value in vars(options).items() if value != before.get(name, value)
        }
        is_named = step.method != origin.method or origin.share < 1
        words = ", ".join(filter(None, [step.method * is_named, spelled(news)])) or step.method
        return replace(self.having(step_of(step.method, **changed(options)), words), origin=origin)

    def without(self, columns: Sequence[str]) -> "RecipeSubject":
        return replace(self, ignored=(*self.ignored, *columns)) if columns else self

    def reweighted(self, factors: Array) -> "RecipeSubject":
        return replace(self, factors=factors)

    def converted(self, units: Mapping[str, Line]) -> None:
        """A model file has no place for a conversion."""

    def build(self) -> Any:
        return self.maker.build(self)

    @cached_property
    def _lesson(self) -> Lesson:
        if not self.ignored:
            return self.lesson
        table, sample = self.case.table, self.lesson.sample
        blanks = table.schema.blank_row().take(np.zeros(len(sample), int))
        features = table.schema.mixed(
            sample.features, blanks, [table.columns[name] for name in self.ignored]
        )
        return replace(self.lesson, sample=replace(sample, features=features))

    def train(self, fold: Fold, budget: Budget) -> Fit:
        """Rounds stop at the recipe's, or sooner if held-out loss does: there are fewer rows."""
        started, validation = time.monotonic(), Validation.of(self._lesson, [fold], None)
        runs = []

        def is_late() -> bool:
            return budget.left < 0 and not self.is_probe

        for step in self.steps:
            run = Run(find(step.method), _options(step), validation, step.rows)
            run.advance(1)
            while not run.finished and run.rounds < step.rounds:
                run.advance(min(run.next_stride, step.rounds - run.rounds), halt=is_late)
            if is_late() and not self.is_changed:
                raise TimeoutError  # a rival may stop early; the user's own model must be whole
            run.finish()
            runs.append(run)
        shares = [step.share for step in self.steps]
        link = "softmax" if self.lesson.link == "softmax" else "identity"
        held_out = blended([run.unflattered for run in runs], shares, link)

        def predictor(features: Features) -> Matrix:
            return blended([run.best.predictor(features) for run in runs], shares, link)

        seconds = time.monotonic() - started
        calibrated = self._calibration(fold.valid, held_out)  # as a finished model would be
        predict, scored = self.predicting(predictor), scored_rows(fold)

        def on_training_rows() -> Matrix:
            return self._calibration(scored, predicted := predict(scored, {}))(predicted)

        return Fit(
            fold,
            calibrated(held_out),
            seconds,
            on_training_rows,
            lambda rows, swaps: calibrated(predict(rows, swaps)),
        )

    def predicting(self, predictor: Predictor) -> Predict:
        table, features = self.case.table, self._lesson.sample.features

        def predict(rows: Rows, swaps: Swaps) -> Matrix:
            taken = features.take(rows)
            for name, swap in swaps.items():
                if isinstance(swap, tuple):
                    others = replace(taken, numbers=taken.numbers * swap[0] + swap[1])
                else:
                    others = features.take(swap)
                taken = table.schema.mixed(taken, others, [table.columns[name]])
            return predictor(taken)

        return predict

    def _calibration(self, rows: Rows, predicted: Matrix) -> Callable[[Matrix], Matrix]:
        return fit_calibration(
            self.lesson.link, predicted, self.case.y[rows], self.case.weight[rows]
        )


def _options(step: Step) -> Any:
    return find(step.method).options(**step.options)


def _probe_step(case: Case) -> Step:
    if case.y.shape[1] > 10:  # boosting needs a tree for each class
        return step_of("logistic", alpha=5.0, features="smooth")
    return step_of(
        "gradient-boosting", learning_rate=0.15, leaves=15, bins=63, columns=0.9, rounds=40
    )
