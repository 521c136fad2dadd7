"""Applying methods to a model, and keeping the best of what has been measured."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fitwright.core import options as checked
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.core.method import Choice
from fitwright.core.progress import log
from fitwright.learners.catalogue import find
from fitwright.learners.portable.members import network_of, with_effort, with_network
from fitwright.model.calibration import unchanged
from fitwright.model.frontier import line_of, title_of
from fitwright.model.model import Model
from fitwright.model.record import Compression, Point
from fitwright.verbs.compress.judge import Judge
from fitwright.verbs.compress.limits import Limits

NO_GAIN = "The original is both smaller and faster than this model, so use that."
MUCH_LOST = "This model is clearly less accurate than the original. More --time may help."


@dataclass(frozen=True)
class Piece:
    """A pupil, or for a table an apprentice, and the steps that made it."""

    pupil: Any
    steps: tuple[Choice, ...] = ()

    def after(self, step: Choice, budget: Budget) -> "Piece":
        method = find(step.name, "compress")
        try:
            made = method.function(checked.build(method.options, step.options), self.pupil, budget)
        except (RuntimeError, IndexError) as error:  # a network can be built in any way at all
            cause = str(error).partition("\n")[0][:200]
            raise FitwrightError(f"{method} does not work on this model: {cause}") from error
        return Piece(made, (*self.steps, step))


@dataclass
class Workshop:
    judge: Judge
    limits: Limits
    budget: Budget
    points: list[Point] = field(default_factory=list)
    _best: tuple[Model, Point] | None = None

    def __post_init__(self) -> None:
        self._note(self.judge.original, ())

    def measure(self, piece: Piece) -> Point:
        model, point = self._note(self._model_of(piece.pupil), piece.steps)
        if not self._best or self.limits.rank(point) < self.limits.rank(self._best[1]):
            self._best = model, point
        return point

    def is_far_enough(self, point: Point) -> bool:
        """Whether compressing it further could only give a worse choice."""
        limits = self.limits
        return point.lost > limits.loss or (limits.seek_accuracy and limits.are_met(point))

    def chain(self, piece: Piece, steps: Sequence[Choice], closing: float) -> None:
        """`closing` are the seconds to keep for the measurement."""
        budget = self.budget
        for done, step in enumerate(steps):
            log.info("%5.1f s  %s", budget.spent, title_of([(step.name, dict(step.options))]))
            turns = max(1, sum(each.name != "int8" for each in steps[done:]))
            piece = piece.after(step, Budget(max(budget.left - closing, budget.left / 2) / turns))
        self._best = model, _ = self._note(self._model_of(piece.pupil), piece.steps)
        for effort in getattr(piece.pupil, "other_efforts", ()):
            told = Choice("predict", {"effort": effort})
            self._note(with_effort(model, effort), (*piece.steps, told))

    def repeat(self, twin: Model, rehearsed: Model, piece: Piece) -> Model:
        """The rehearsal's choice again, in earnest. The loss stays the one that it measured."""
        earlier = rehearsed.record.compression
        assert earlier
        points = list(earlier.points)
        for step in points[earlier.chosen].steps:
            piece = piece.after(Choice(*step), Budget(self.budget.left - 1))
        model, final = self.judge.measured(self._model_of(piece.pupil), piece.steps)
        for at, point in ((0, self.points[0]), (earlier.chosen, final)):
            points[at] = replace(point, score=points[at].score, lost=points[at].lost)
        if (intervals := self.judge.original.intervals) and twin.intervals and rehearsed.intervals:
            widening = rehearsed.intervals.spreads[0] / twin.intervals.spreads[0]
            model = replace(model, intervals=intervals.widened(widening))
        kept = {name: getattr(rehearsed.record, name) for name in ("assessment", "validation")}
        self.points = points
        self._best = replace(model, record=replace(model.record, **kept)), points[earlier.chosen]
        return self.result()

    def result(self) -> Model:
        """Where the user set no limit, the usual one only guides."""
        assert self._best
        (model, point), unit = self._best, self.judge.unit
        if self.limits != Limits() and not self.limits.are_met(point):
            raise self.limits.unmet(self.points, unit)
        compression = Compression(tuple(self.points), self.points.index(point), unit)
        is_no_better = point.size >= self.points[0].size and point.seconds >= self.points[0].seconds
        notes = (MUCH_LOST,) * (point.lost > self.limits.bearable) + (NO_GAIN,) * is_no_better
        return replace(model, record=replace(model.record, compression=compression, notes=notes))

    def _note(self, model: Model, steps: Sequence[Choice]) -> tuple[Model, Point]:
        model, point = self.judge.measured(model, steps)
        self.points.append(point)
        log.info("%5.1f s  %s", self.budget.spent, line_of(point, self.judge.unit))
        return model, point

    def _model_of(self, pupil: Any) -> Model:
        original = self.judge.original
        if pupil.is_table:
            return replace(
                original, predictor=pupil.student, calibration=unchanged(original.target.link)
            )
        from fitwright.learners.compression.networks import predictor_of

        return with_network(original, predictor_of(pupil, network_of(original.predictor)))  # type: ignore[arg-type]
