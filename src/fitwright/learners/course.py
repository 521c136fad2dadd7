"""What a network that classifies or regresses is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import torch

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.data.splits import Fold
from fitwright.learners.tables.encoders.base import Encoder, side_matrix
from fitwright.learners.tables.lesson import Lesson
from fitwright.learners.tables.run import Validation
from fitwright.metrics.links import activate, scores_of
from fitwright.model.calibration import fit_calibration
from fitwright.model.model import Predictor
from fitwright.training.batches import Batches
from fitwright.training.hardware import Hardware
from fitwright.training.journal import Journal
from fitwright.training.stopping import Curve

T = TypeVar("T")
FULL_PRECISION_COST = 1.7  # how much longer a prediction takes in 32 bits than in 16
MOST_FOR_LATER = 0.25  # of a method's time


@dataclass(frozen=True)
class Course(ABC):
    """A network that is trained takes the first fold alone; a probe can afford them all."""

    lesson: Lesson
    folds: list[Fold]
    train: Rows  # all rows but those of a validation or test set
    hardware: Hardware
    journal: Journal
    later_rows: int = 0  # how many the finished model must still predict within the budget
    shared: dict[object, Any] = field(default_factory=dict)  # backbones and their features

    @property
    def encoders(self) -> tuple[Encoder, ...]:
        """Of the other columns. They never see the target, so all folds can share them."""
        return self.kept("encoders", lambda: self.lesson.take(self.train).view("additive").encoders)

    @property
    def side(self) -> Matrix:
        features = self.lesson.sample.features
        return self.kept("side", lambda: side_matrix(self.encoders, features))

    @cached_property
    def order(self) -> Rows:
        """Training and validation rows, of which any first few are a fair sample."""
        rows = np.union1d(self.train, self.folds[0].valid)
        rows = np.random.default_rng(self.lesson.seed).permutation(rows)
        is_held = np.isin(rows, self.folds[0].valid)
        strata = 2 * self.lesson.sample.splitter.strata[rows] + is_held
        _, strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
        ranks = np.argsort(np.argsort(strata, kind="stable")) - (np.cumsum(sizes) - sizes)[strata]
        # A small validation set comes early, so that it is about a sixth of any first few.
        is_early = is_held & (len(self.folds) == 1)
        places = ranks / sizes[strata] * np.where(is_early, min(1, 6 * is_held.mean()), 1)
        places[[is_held.argmax(), is_held.argmin()]] = -1
        return np.asarray(rows[np.argsort(places, kind="stable")])

    def among(self, rows: Rows) -> Self:
        """With these rows alone."""
        folds = (
            Fold(np.intersect1d(f.train, rows), np.intersect1d(f.valid, rows)) for f in self.folds
        )
        usable = [fold for fold in folds if len(fold.train) and len(fold.valid)]
        return replace(self, folds=usable, train=np.intersect1d(self.train, rows))

    @property
    @abstractmethod
    def kind(self) -> str:
        """Image, audio or text."""

    @property
    def usual_changes(self) -> tuple[str, ...]:
        """To training examples."""
        return ()

    @abstractmethod
    def batches(self, net: Any, changes: tuple[str, ...], size: int) -> Batches:
        """Of the first fold: the net's arguments, and then the targets and the weights."""

    @abstractmethod
    def scores(self, net: Any, rows: Rows) -> Matrix: ...

    @abstractmethod
    def seconds_for_a_row(self, net: Any, most: int = 64) -> float: ...

    @abstractmethod
    def stored(self, net: Any) -> Predictor: ...

    def predict(self, net: Any, rows: Rows) -> Matrix:
        with np.errstate(invalid="ignore"):  # a diverged net gives NaN
            return activate(self.lesson.link, self.scores(net, rows))

    def beside(self, rows: Rows) -> Iterator[torch.Tensor]:
        """The other columns, the targets and the weights."""
        for column in (self.side, self.lesson.y, self.lesson.weight):
            yield torch.from_numpy(np.asarray(column[rows], np.float32)).to(self.hardware.device)

    def fresh_head(self, width: int) -> torch.nn.Linear:
        """It starts by predicting about the average."""
        lesson = self.lesson
        head = torch.nn.Linear(width + self.side.shape[1], lesson.y.shape[1])
        start = scores_of(lesson.link, lesson.take(self.folds[0].train).mean.clip(1e-3))
        head.bias.data.copy_(torch.from_numpy(start) * (not lesson.is_regression))
        return head

    def seconds_for_later(self, seconds_for_a_row: float, budget: Budget) -> float:
        cost = 1 if self.hardware == self.hardware.exact else FULL_PRECISION_COST
        needed = self.later_rows * seconds_for_a_row * cost
        return min(needed, MOST_FOR_LATER * budget.seconds)

    def kept(self, key: object, make: Callable[[], T]) -> T:
        if key not in self.shared:
            self.shared[key] = make()
        return self.shared[key]  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Taught:
    """`options` are settled: with them and unlimited time, the method repeats this."""

    name: str
    options: Any
    course: Course  # with the folds and rows that were used
    net: Any
    predicted: Matrix  # for the folds' held-out rows, end to end
    unflattered: Matrix
    predict: Callable[[Rows], Matrix]  # by the first fold's model
    seconds_for_a_row: float
    curve: Curve = field(default_factory=Curve)
    ending: str = "finished"
    notes: tuple[str, ...] = ()
    is_interrupted: bool = False
    is_cut_short: bool = False  # by the clock
    seconds: float = 0.0
    rate: float = 1e-3  # that its method gives to Adam
    seconds_again: float | None = None  # for one more fold, if that is less

    @property
    def title(self) -> str:
        backbone = getattr(self.options, "backbone", "").rpartition("/")[2].partition("@")[0]
        title = f"{self.name} on {backbone}" if backbone else self.name
        examples = self.name == "probe" and self.options.examples
        return f"{title}, {examples:,} examples" if examples else title

    @cached_property
    def predictor(self) -> Predictor:
        return self.course.stored(self.net)

    @cached_property
    def validation(self) -> Validation:
        return Validation.of(self.course.lesson, self.course.folds, None)

    @cached_property
    def calibrated(self) -> Callable[[Matrix], Matrix]:
        return calibration_of(self.predicted, self.validation)

    @cached_property
    def losses(self) -> Array:
        return judged(self.unflattered, self.validation)

    @property
    def baseline_loss(self) -> float:
        truth, weight = self.validation.loss.truth, self.validation.weight
        return float(self.validation.loss(np.tile(weight @ truth, (len(truth), 1))) @ weight)


def calibration_of(predicted: Matrix, validation: Validation) -> Callable[[Matrix], Matrix]:
    """Models are compared as they would be once finished."""
    link = validation.lessons[0].link
    return fit_calibration(link, predicted, validation.loss.truth, validation.weight)


def judged(predicted: Matrix, validation: Validation) -> Matrix:
    """Each held-out row's share of the loss."""
    return validation.loss(calibration_of(predicted, validation)(predicted)) * validation.weight
