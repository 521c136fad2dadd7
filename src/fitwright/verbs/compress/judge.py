"""Measuring a model on rows that its compression did not learn from."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.budget import Budget, cores
from fitwright.core.method import Choice
from fitwright.data.dataset import Dataset
from fitwright.metrics.links import activate, scores_of
from fitwright.metrics.scores import Bootstrap, Metric, Outcome
from fitwright.model.assessment import Assessment, assess, outcome_of
from fitwright.model.model import Model
from fitwright.model.record import HeldOut, Point
from fitwright.store import archive

ROWS_TIMED_ALONE, TABLE_ROWS_TIMED, TIMING_SECONDS = 9, 20_000, 0.3
FRONTIER_BYTES = 2000  # more than the record of the measurements adds to a file


@dataclass(frozen=True)
class Judge:
    original: Model
    rows: Dataset
    metric: Metric
    description: str
    # If the original was fitted on these rows: what its fit predicted for them without seeing them.
    unflattered: Matrix | None

    @property
    def unit(self) -> str:
        return "points" if self.metric.higher_is_better else "percent"

    def measured(self, model: Model, steps: Sequence[Choice]) -> tuple[Model, Point]:
        """The model with a record of its own."""
        outputs, seconds = self._first if model is self.original else self._timed(model)
        outcome = self._outcome(predicted := self._honest(model, outputs))
        assessment = assess(
            outcome, self.metric, Bootstrap(self.rows.weight, outputs=outputs.shape[1])
        )
        if steps:
            model = self._recorded(model, assessment, predicted)
        told = tuple((step.name, dict(step.options)) for step in steps)
        lost = self._lost(outcome, is_rounded=all(name == "int8" for name, _ in told))
        size = archive.size_of(model) + FRONTIER_BYTES * bool(steps)
        return model, Point(told, assessment.score, lost, size, seconds, self._latency(model))

    def _latency(self, model: Model) -> float:
        places = np.arange(len(self.rows))[:ROWS_TIMED_ALONE, None]
        return median(_timed(model.outputs, self.rows.features.take(at))[1] for at in places)

    @cached_property
    def _first(self) -> tuple[Matrix, float]:
        return self._timed(self.original)

    @cached_property
    def _before(self) -> Matrix:
        return self._first[0] if self.unflattered is None else self.unflattered

    def _timed(self, model: Model) -> tuple[Matrix, float]:
        """With the seconds for each row."""
        features = self.rows.features
        model.outputs(features.take(slice(cores())))  # builds its sessions
        outputs, seconds = _timed(model.outputs, features)
        if not model.record.network:
            features = features.take(np.arange(TABLE_ROWS_TIMED) % len(features))
            seconds = _timed(model.outputs, features)[1]
        clock = Budget(TIMING_SECONDS)
        while clock.left > seconds:
            seconds = min(seconds, _timed(model.outputs, features)[1])
        return outputs, seconds / len(features)

    def _honest(self, model: Model, outputs: Matrix) -> Matrix:
        """Members that stay in a blend have seen these rows, so only the change is taken."""
        if model is self.original:
            return self._before
        if self.unflattered is None or not model.record.network:
            return outputs
        link = model.target.link
        change = scores_of(link, outputs) - scores_of(link, self._first[0])
        return activate(link, scores_of(link, self.unflattered) + change)

    def _outcome(self, predicted: Matrix) -> Outcome:
        return outcome_of(self.original.target, self.rows.y, predicted, self.original.decision)

    def _lost(self, outcome: Outcome, is_rounded: bool) -> float:
        """Rounding teaches a model nothing, and gains only by luck. So the accuracy after it is
        also judged by the original's own probabilities, and the worse figure counts."""
        old, weight = self._outcome(self._before), self.rows.weight
        before, after = self.metric(old, weight), self.metric(outcome, weight)
        if not self.metric.higher_is_better:
            return 100 * (after - before) / (before or 1e-300)
        expected = -math.inf
        if self.metric.name == "accuracy" and is_rounded:
            assert old.decided is not None and outcome.decided is not None
            changed, chances = old.decided - outcome.decided, self._before
            by_row = (
                (changed * chances).sum(1)
                if old.link == "softmax"
                else (changed * (2 * chances - 1)).mean(1)
            )
            expected = float(np.average(by_row, weights=weight))
        return 100 * max(before - after, expected)

    def _recorded(self, model: Model, assessment: Assessment, predicted: Matrix) -> Model:
        """Nothing that was measured on the original may pass for the new model's."""
        record, intervals = model.record, model.intervals
        after, before = (np.abs(each - self.rows.y).mean() for each in (predicted, self._before))
        model = replace(model, intervals=intervals and intervals.widened(after / (before or 1)))
        nothing: Array = np.empty(0, np.int8)
        average = np.tile(np.average(self.rows.y, 0, self.rows.weight), (len(self.rows), 1))
        record = replace(
            record,
            validation=self.description,
            held_out=HeldOut(nothing, nothing, predicted[:0].astype("f4")),
            assessment=assessment,
            baseline=Bootstrap(self.rows.weight).score(self.metric, self._outcome(average)),
            leaderboard=(),
            importance={},
            drawing=(),
            stores_examples=record.stores_examples and bool(record.network),
            notes=(),
            test=None,
            conclusion=None,
            network=record.network
            and replace(record.network, layers=(), curve=(), shown_rows=(), reference=""),
        )
        return replace(model, record=record, gallery=None)


def _timed(work: Callable[[Any], Matrix], rows: Any) -> tuple[Matrix, float]:
    clock = Budget(math.inf)
    return work(replace(rows, encoded={})), clock.spent
