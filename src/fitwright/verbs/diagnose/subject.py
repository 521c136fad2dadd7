"""All that the questions know about a kind of model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol, TypeAlias

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.data.splits import Fold

Direction: TypeAlias = Literal["optimiser", "richer", "smaller"]
Line: TypeAlias = tuple[float, float]  # a factor, and then a term to add
# For each named column, the rows whose values stand in for its own, or a line to put them through.
Swaps: TypeAlias = Mapping[str, Rows | Line]
Predict: TypeAlias = Callable[[Rows, Swaps], Matrix]
TRAINING_ROWS_SCORED = 1500


@dataclass(frozen=True)
class Fit:
    """A subject trained on one fold."""

    fold: Fold
    held_out: Matrix
    seconds: float
    predict_training: Callable[[], Matrix] | None  # for `scored_rows(fold)`
    predict: Predict | None
    scored: Rows | None = None  # fewer training rows to score, for a slow model
    model: Any = None  # a network as it ended, unless it diverged

    @cached_property
    def training(self) -> Matrix | None:
        return self.predict_training() if self.predict_training else None


def scored_rows(fold: Fold) -> Rows:
    """Those of a fold's training rows on which training loss is measured."""
    return fold.train[:: 1 + len(fold.train) // TRAINING_ROWS_SCORED]


class Subject(Protocol):
    """A way of making a model. It is never changed; each change gives another subject."""

    @property
    def changes(self) -> str:
        """In words, how it differs from the user's own, such as "max_depth=5"."""

    @property
    def code(self) -> str:
        """What a user would run to make it."""

    @property
    def by_gradient(self) -> bool:
        """Whether its training is a descent, which can stall."""

    @property
    def is_ensemble(self) -> bool:
        """Whether fitting the training rows closely is its nature, and so no sign of a fault."""

    @property
    def recalibrates(self) -> bool:
        """Whether its probabilities suit held-out scores, and so mislead on training rows."""

    def variants(self, direction: Direction) -> Sequence["Subject"]:
        """The likeliest to help come first."""

    def without(self, columns: Sequence[str]) -> "Subject": ...

    def reweighted(self, factors: Array) -> "Subject | None":
        """With each class's probability multiplied by its factor; None if it gives none."""

    def converted(self, units: Mapping[str, Line]) -> "Subject | None":
        """For new rows in which these columns need converting; None if it cannot hold that."""

    def train(self, fold: Fold, budget: Budget) -> Fit:
        """Raises TimeoutError if the budget ends first."""

    def build(self) -> Any:
        """The user's kind of model, fitted on all training rows."""


@dataclass(frozen=True)
class Rivals:
    """Models of other families. The spare ones are slower, and tried only when needed."""

    usual: Sequence[Subject] = ()
    spare: Sequence[Subject] = ()

    def without(self, columns: Sequence[str]) -> "Rivals":
        return Rivals(
            *([each.without(columns) for each in some] for some in (self.usual, self.spare))
        )
