"""A case's rows as an estimator takes them, and its answers as the case takes them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.errors import FitwrightError, listing
from fitwright.data.source import Sheet
from fitwright.data.target import Classes
from fitwright.metrics.links import activate, platt, scores_of
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.subject import Swaps
from fitwright.verbs.diagnose.subjects import anatomy, frames
from fitwright.verbs.diagnose.subjects.training import Answers, fit


@dataclass(frozen=True)
class Inputs:
    case: Case
    rows: Any
    keys: dict[str, Any]  # by the schema's name for a column, the estimator's
    is_weighted: bool
    whole: Callable[[], "Inputs"] | None = None  # if the case is only a sample of the training rows

    @staticmethod
    def of(case: Case, sources: Sequence[Any], names: Sequence[str], is_weighted: bool) -> "Inputs":
        """`sources` are what the user gave for the case's sheets; `names` are the inputs."""
        parts = [
            frames.select(rows, _keys(rows, sheet, names))
            for data, sheet in zip(sources, case.table.sheets, strict=False)
            for rows in [frames.native(data, sheet)]
        ]
        return Inputs(
            case,
            frames.stacked(parts),
            dict(zip(names, frames.keys(parts[0]), strict=True)),
            is_weighted,
        )

    def fitted(self, estimator: Any) -> Any:
        """On all training rows."""
        inputs = self.whole() if self.whole else self
        return fit(estimator, *inputs.lesson(estimator, inputs.case.train))

    @property
    def is_classifier(self) -> bool:
        return isinstance(self.case.target, Classes)

    @cached_property
    def y(self) -> Array:
        target = self.case.target
        return (
            target.decode(self.case.y) if isinstance(target, Classes) else target.truth(self.case.y)
        )

    def take(self, rows: Rows, swaps: Swaps | None = None) -> Any:
        taken, columns = frames.take(self.rows, rows), {}
        for name, swap in (swaps or {}).items():
            if (key := self.keys.get(name)) is None:
                continue
            if isinstance(swap, tuple):
                columns[key] = frames.column(taken, key) * swap[0] + swap[1]
            else:
                columns[key] = frames.take(frames.column(self.rows, key), swap)
        return frames.with_columns(taken, columns) if columns else taken

    def lesson(self, estimator: Any, rows: Rows) -> tuple[Any, Array, dict[str, Array]]:
        """The arguments of its `fit`."""
        argument = anatomy.weight_argument(estimator) if self.is_weighted else None
        return self.take(rows), self.y[rows], {argument: self.case.weight[rows]} if argument else {}

    def diverged(self, rows: Rows) -> Matrix:
        return np.full(self.case.y[rows].shape, np.nan)

    def reader(
        self, rows: Rows, answers: Answers, is_tilted: bool = False
    ) -> Callable[[Answers], Matrix]:
        """From answers to predictions. Margins and votes are scaled to suit these rows' classes."""
        case, link = self.case, self.case.target.link
        if not self.is_classifier or (answers.are_probabilities and not is_tilted):
            return self._arranged
        unit = np.nan_to_num(self._scores(answers)).std() or 1.0
        weight = case.weight[rows] / case.weight[rows].mean()
        slope, offset, _ = platt(
            link, np.nan_to_num(self._scores(answers)) / unit, case.y[rows], weight
        )
        return lambda others: activate(link, self._scores(others) / unit * slope + offset)

    def _scores(self, answers: Answers) -> Matrix:
        if answers.are_probabilities:
            return scores_of(self.case.target.link, self._arranged(answers))
        if not self.case.has_one_label:
            return answers.values
        scores = self._by_class(answers, answers.values.min() - (answers.values.min() > 0))
        return np.diff(scores) if self.case.y.shape[1] == 1 else scores

    def _arranged(self, answers: Answers) -> Matrix:
        target = self.case.target
        if not isinstance(target, Classes):
            amounts = answers.values[:, 0]
            return target.encode(np.maximum(amounts, 0) if target.logarithmic else amounts)
        if not self.case.has_one_label:
            return np.where(target.positive, answers.values, 1 - answers.values)
        return self._by_class(answers, 0)[:, -target.outputs :]

    def _by_class(self, answers: Answers, absent: float) -> Matrix:
        places = {_plain(label): place for place, label in enumerate(self.case.labels)}
        arranged = np.full((len(answers.values), len(places)), absent, float)
        for label, values in zip(
            answers.classes or sorted(self.case.labels), answers.values.T, strict=True
        ):
            if (place := places.get(_plain(label))) is not None:
                arranged[:, place] = values
        return arranged


def _plain(label: Any) -> Any:
    return label.strip() if isinstance(label, str) else label


def _keys(rows: Any, sheet: Sheet, names: Sequence[str]) -> list[Any]:
    keys = dict(zip(sheet.cells.schema.names, frames.keys(rows), strict=False))
    if absent := [name for name in names if sheet.find(name) not in keys]:
        raise FitwrightError(
            f"The estimator needs {listing(absent)}, missing from {sheet.source.name}."
        )
    return [keys[sheet.require(name)] for name in names]
