"""Writing one text from another, or from an image."""

import hashlib
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Rows
from fitwright.core.errors import FitwrightError, listing
from fitwright.core.stored import stored
from fitwright.data.dataset import media_columns
from fitwright.data.media.decoded import Media, decode, form_for
from fitwright.data.media.images import Frame
from fitwright.data.source import Sheet
from fitwright.data.text.prose import source_columns
from fitwright.metrics.text import translation_scores
from fitwright.model.tasks.base import Baseline, Examples, Task

SIDE = 160  # of an image


@stored("translating", by_value=True)
class Translating(Task):
    """With a frame, an input is one decoded image, or None if that cannot be read."""

    sources: tuple[str, ...]
    target: str
    frame: Frame | None = None

    name, unit = "translate", "character"

    @staticmethod
    def of(
        sheet: Sheet, target: str | None, stated: Sequence[str], aside: Collection[str]
    ) -> "Translating":
        if not target:
            names = listing(sheet.cells.schema.names)
            raise FitwrightError(
                f"Say which column to write with --target. The columns are {names}."
            )
        aside = {*aside, target := sheet.require(target, "target column")}
        images = [name for name, kind in media_columns(sheet, aside, {}).items() if kind == "image"]
        sources = source_columns(sheet, stated or images[:1], aside)
        if sources[0] not in images:
            return Translating(sources, target)
        cells, source = sheet.cells.column(sources[0]).to_pylist(), sheet.source
        frame = form_for("image", source.shelf, cells, SIDE, source.name)
        assert isinstance(frame, Frame)
        return Translating(sources[:1], target, frame)

    def inputs(self, sheet: Sheet) -> Sequence[Any]:
        if self.frame is None:
            return super().inputs(sheet)
        source = sheet.source
        name = source.collection.column if source.collection else sheet.require(self.sources[0])
        media = decode(self.frame, source.shelf, sheet.cells.column(name).to_pylist())
        if not media.is_readable.all():
            source.note(f"Cannot read {media.unreadable(20)}.")
        pictures = (media.take(slice(row, row + 1)) for row in range(len(media)))
        return [each if each.is_readable[0] else None for each in pictures]

    def text(self, given: str | Media) -> str:
        return given if isinstance(given, str) else str(given.names[0])

    def kin(self, examples: Examples) -> Sequence[str]:
        if self.frame is None:
            return examples.inputs
        pixels = (each.windows(np.arange(1)).tobytes() for each in examples.inputs)
        return [hashlib.sha256(each).hexdigest() for each in pixels]

    def size(self, given: Any, truth: str) -> int:
        return len(truth)

    def baseline(self, train: Examples, inputs: Sequence[Any]) -> Baseline:
        if self.frame is None:
            return Baseline("Copying the source", inputs)
        return Baseline("One training caption for all", [train.truths[0]] * len(inputs))

    def columns(self, inputs: Sequence[Any], answers: Sequence[Any]) -> tuple[Rows, dict[str, Any]]:
        return np.arange(len(answers)), {"prediction": pa.array(answers, pa.string())}

    def metrics(self, examples: Examples, answers: Sequence[str]) -> dict[str, float]:
        return translation_scores(examples.truths, answers)
