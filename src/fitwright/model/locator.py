"""A fitted detector: raw images in, boxes out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from fitwright.core.errors import FitwrightError
from fitwright.core.files import PathLike
from fitwright.core.stored import TRANSIENT, stored
from fitwright.data.media.collection import Boxes
from fitwright.data.media.decoded import Media, decode
from fitwright.data.media.images import Frame
from fitwright.data.reading import SHEET_OF_MEDIA, as_images, open_source, sheets
from fitwright.data.source import ReadOptions, Source
from fitwright.metrics.detection import Found, Matches
from fitwright.metrics.scores import Score
from fitwright.model.record import NetworkRecord, Recipe
from fitwright.report.blocks import Gallery
from fitwright.store import archive

if TYPE_CHECKING:
    from fitwright.report.report import Report

METRIC = "map50"
CORNERS = ("left", "top", "right", "bottom")
_NOTHING = Found(np.full((1, 4), np.nan), np.full(1, -1), np.full(1, np.nan))


@stored("box-assessment", by_value=True)
class BoxAssessment:
    rows: int
    score: Score  # mean average precision at an overlap of 0.5
    metrics: dict[str, float]
    by_class: tuple[tuple[int, float], ...]  # the objects, and their average precision

    @staticmethod
    def of(
        found: Sequence[Found], truths: Sequence[Boxes], classes: int, threshold: float
    ) -> "BoxAssessment":
        usual, *stricter = (
            Matches.of(found, truths, classes, least / 100) for least in range(50, 100, 5)
        )
        hits, alarms = (int(each.sum()) for each in usual.counts(threshold))
        metrics = {
            METRIC: usual.mean(),
            "map50_95": float(np.mean([each.mean() for each in (usual, *stricter)])),
            "precision": hits / max(hits + alarms, 1),
            "recall": hits / max(int(usual.wanted.sum()), 1),
        }
        by_class = zip(usual.wanted.sum(axis=0).tolist(), usual.precisions().tolist(), strict=True)
        return BoxAssessment(
            len(found), Score(usual.mean(), usual.error()), metrics, tuple(by_class)
        )


@stored("locator-record")
class LocatorRecord:
    source: str
    rows: int
    seconds: float
    validation: str
    assessment: BoxAssessment
    test: BoxAssessment | None
    network: NetworkRecord
    recipe: Recipe
    notes: tuple[str, ...]


@stored("locator")
class Locator:
    """What `fit` gives for the task "locate"."""

    frame: Frame = field(repr=False)
    labels: tuple[str, ...]
    detector: Callable[[Media], list[Found]] = field(repr=False)
    threshold: float
    record: LocatorRecord = field(repr=False)
    gallery: Gallery | None = field(default=None, repr=False, metadata=TRANSIENT)

    task = "locate"

    def predict(self, images: Any, threshold: float | None = None) -> pa.Table:
        """A row for each object, in the pixels of the upright image. An image without any has one
        row, with no `prediction`."""
        source = open_source(as_images(images), ReadOptions())
        return pa.Table.from_batches(self.batches(source, threshold))

    def batches(self, source: Source, threshold: float | None) -> Iterator[pa.RecordBatch]:
        if not source.collection:
            raise FitwrightError(
                f"This model takes images: a folder, a zip or one file, not {source.name}."
            )
        for sheet in sheets(source, SHEET_OF_MEDIA):
            keys = sheet.cells.column(source.collection.column)
            media = decode(self.frame, source.shelf, keys.to_pylist())
            rows, found = np.flatnonzero(media.is_readable), [_NOTHING] * len(media)
            for row, each in zip(
                rows, self.detector(media.take(rows)) if len(rows) else (), strict=True
            ):
                sure = each.above(self.threshold if threshold is None else threshold)
                found[row] = sure if len(sure.scores) else _NOTHING
            images = np.repeat(np.arange(len(found)), [len(each.scores) for each in found])
            corners, labels, scores = map(
                np.concatenate, zip(*(vars(f).values() for f in found), strict=True)
            )
            corners = corners * np.tile(
                media.sizes[images] / (self.frame.width, self.frame.height), 2
            )
            numbers = {"probability": scores} | dict(zip(CORNERS, corners.round(1).T, strict=True))
            yield pa.record_batch(
                {
                    source.collection.column: keys.take(images),
                    "prediction": pa.array(self.labels).take(pa.array(labels, mask=labels < 0)),
                    **{
                        name: pa.array(values, from_pandas=True) for name, values in numbers.items()
                    },
                    "problem": pa.array(media.problems[images], pa.string()),
                }
            )

    def save(self, path: PathLike) -> Path:
        archive.write(self, path)
        return Path(path)

    @property
    def classes(self) -> list[str]:
        return list(self.labels)

    @property
    def recipe(self) -> Recipe:
        return self.record.recipe

    def report(self) -> "Report":
        from fitwright.model.locator_summary import summarise

        return summarise(self)

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()
