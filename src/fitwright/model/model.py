"""The fitted model."""

import math
from collections.abc import Callable
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Array, Matrix
from fitwright.core.budget import cores, workers
from fitwright.core.errors import FitwrightError
from fitwright.core.files import PathLike
from fitwright.core.progress import log
from fitwright.core.stored import TRANSIENT, stored
from fitwright.data.readers.parts import read_parts
from fitwright.data.reading import as_images, open_source
from fitwright.data.schema import Features, Schema
from fitwright.data.source import ReadOptions, Source
from fitwright.data.target import Classes, Quantity, Target
from fitwright.data.text.sources import as_table
from fitwright.model.calibration import Calibration
from fitwright.model.decision import Decision
from fitwright.model.intervals import Intervals
from fitwright.model.record import Entry, Recipe, Record
from fitwright.report.blocks import Block
from fitwright.store import archive

if TYPE_CHECKING:
    from fitwright.model.findings import Diagnosis
    from fitwright.report.report import Report

Predictor: TypeAlias = Callable[[Features], Matrix]
CHUNK_ROWS = 1024  # small enough for a chunk's matrices to stay in the processor's cache
FEWEST_SHARED_ROWS = 200  # fewer are not worth starting threads for
_UNSTATED = ReadOptions()


@stored("model")
class Model:
    """Raw rows in, predictions out. Made by `fit` or `load`, and never changed afterwards."""

    schema: Schema = field(repr=False)
    target: Target
    predictor: Predictor = field(repr=False)
    calibration: Calibration = field(repr=False)
    decision: Decision | None = field(repr=False)
    intervals: Intervals | None = field(repr=False)
    record: Record = field(repr=False)
    gallery: Block | None = field(default=None, repr=False, metadata=TRANSIENT)

    def predict(self, rows: Any) -> Array:
        """An amount or a label for each row; for several targets, a column for each.

        A row whose file cannot be read gets NaN for an amount, or None for a label.
        """
        predictions = self.decode(outputs := self._outputs_for(rows))
        if isinstance(self.target, Classes) and (unread := np.isnan(outputs[:, 0])).any():
            predictions = predictions.astype(object)
            predictions[unread] = None
        return predictions

    def predict_proba(self, rows: Any) -> Matrix:
        """A column for each of `classes`."""
        return self._classes("probabilities").probabilities(self._outputs_for(rows))

    def save(self, path: PathLike) -> Path:
        archive.write(self, path)
        return Path(path)

    @property
    def task(self) -> str:
        return self.target.task

    @property
    def classes(self) -> list[Any]:
        """The sorted labels; for several targets, their names."""
        target = self._classes("classes")
        return list(target.labels[0] if len(target.names) == 1 else target.names)

    @property
    def positive(self) -> Any:
        """The positive class of a binary target, a list for several targets, or else None."""
        if isinstance(self.target, Quantity) or not self.target.positive:
            return None
        pairs = zip(self.target.labels, self.target.positive, strict=True)
        labels = [labels[place] for labels, place in pairs]
        return labels if len(labels) > 1 else labels[0]

    @property
    def threshold(self) -> float | list[float] | None:
        """The probability from which the positive class is predicted."""
        if self.decision is None or self.decision.link != "sigmoid":
            return None
        cutoffs: list[float] = self.decision.cutoffs.tolist()
        return cutoffs if len(cutoffs) > 1 else cutoffs[0]

    @property
    def recipe(self) -> Recipe:
        return self.record.recipe

    @property
    def diagnosis(self) -> "Diagnosis | None":
        """What `fit` found; None if it was interrupted or told not to diagnose."""
        from fitwright.model.findings import Diagnosis

        title, conclusion = f"Diagnosis, on {self.record.source}", self.record.conclusion
        return Diagnosis.of(title, conclusion) if conclusion else None

    @property
    def leaderboard(self) -> tuple[Entry, ...]:
        return self.record.leaderboard

    @property
    def out_of_fold(self) -> pa.Table:
        """Each validated row's number and fold, with what models that never saw it predicted."""
        held = self.record.held_out
        return pa.table({"row": held.rows, "fold": held.folds} | self.added(held.predicted))

    def opened(self, rows: Any, options: ReadOptions) -> Source:
        if not self.schema.medium and (parts := read_parts(rows, options)):
            return parts
        if len(self.schema.inputs) == 1 and self.schema.passages:
            rows = as_table(rows, self.schema.inputs[0].name)
        return open_source(as_images(rows) if self.schema.medium else rows, options)

    def outputs(self, features: Features) -> Matrix:
        """Calibrated predictions, in the layout that the target encodes."""

        def of(rows: slice) -> Matrix:
            return self.calibration(self.predictor(features.take(rows)))

        if features.media is not None:  # PyTorch has threads of its own
            outputs = np.full((len(features), self.target.outputs), np.nan)
            if len(readable := np.flatnonzero(features.is_readable)):
                outputs[readable] = self.calibration(self.predictor(features.take(readable)))
            return outputs
        if len(features) < FEWEST_SHARED_ROWS or self.record.network:
            return of(slice(None))
        size = math.ceil(len(features) / cores() / math.ceil(len(features) / cores() / CHUNK_ROWS))
        chunks = (slice(at, at + size) for at in range(0, len(features), size))
        with workers() as pool:
            return np.vstack(list(pool.map(of, chunks)))

    def decode(self, outputs: Matrix) -> Array:
        return self.target.decode(self.decision(outputs) if self.decision else outputs)

    def added(self, outputs: Matrix, coverage: float | None = None) -> dict[str, Array]:
        """The columns that `fitwright predict` adds."""
        predictions = self.decode(outputs)
        if self.intervals:
            lower, upper = map(self.target.decode, self.intervals(outputs, coverage))
            return {"prediction": predictions, "lower": lower, "upper": upper}
        chances = self._classes("probabilities").probabilities(outputs).T
        names = [f"prediction_{name}" for name in self.target.names]
        several = predictions.ndim == 2
        labels = (
            dict(zip(names, predictions.T, strict=True)) if several else {"prediction": predictions}
        )
        return labels | {f"probability_{c}": p for c, p in zip(self.classes, chances, strict=True)}

    def report(self) -> "Report":
        from fitwright.model.summary import summarise

        return summarise(self)

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def _outputs_for(self, rows: Any) -> Matrix:
        parts = []
        for sheet in self.schema.sheets(self.opened(rows, _UNSTATED)):
            parts.append(self.outputs(features := self.schema.read(sheet)))
            if features.media is not None and not features.is_readable.all():
                problem = f"Cannot read {features.media.unreadable()}."
                if isinstance(rows, np.ndarray) and not features.is_readable.any():
                    raise FitwrightError(problem)  # an array has no torn files, only a wrong form
                log.warning("%s", problem)
        return parts[0] if len(parts) == 1 else np.vstack(parts)

    def _classes(self, wanted: str) -> Classes:
        if isinstance(self.target, Quantity):
            raise FitwrightError(
                f"A regression model has no {wanted}. Use predict, or fit with task='classify'."
            )
        return self.target
