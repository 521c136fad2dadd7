"""Decoded images with their boxes, in the pixels of the frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitwright.core.arrays import Array, Rows
from fitwright.core.errors import FitwrightError, listing
from fitwright.data.media.collection import Boxes, Collection
from fitwright.data.media.decoded import Media, decode
from fitwright.data.media.images import Frame


@dataclass(frozen=True)
class Scenes:
    name: str
    media: Media
    boxes: Sequence[Boxes]  # whose labels are places among the classes
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.boxes)

    def take(self, rows: Rows) -> "Scenes":
        return replace(self, media=self.media.take(rows), boxes=[self.boxes[row] for row in rows])


def classes_of(collection: Collection) -> tuple[str, ...]:
    labels = {
        label for boxes in collection.boxes or () for label in boxes.labels[~boxes.is_ignored]
    }
    if not labels:
        raise FitwrightError(f"The annotations of {collection.name} have no boxes to learn from.")
    return tuple(sorted(labels))


def read_scenes(collection: Collection, rows: Rows, frame: Frame, classes: Sequence[str]) -> Scenes:
    assert collection.boxes is not None
    media = decode(frame, collection.shelf, [collection.keys[row] for row in rows])
    places, scaled = {label: place for place, label in enumerate(classes)}, []
    flat, strangers = 0, set[str]()
    for at, (boxes, size) in enumerate(
        zip((collection.boxes[row] for row in rows), media.sizes, strict=True)
    ):
        stated = np.array(boxes.size or np.maximum(size, 1), float)
        if size.all() and not _is_same_shape(stated, size):
            media.places["count"][at] = 0
            media.problems[at] = (
                f"it is {size[0]} by {size[1]}, but annotated as {stated[0]:g} by {stated[1]:g}"
            )
        corners = np.clip(boxes.corners / np.tile(stated, 2), 0, 1) * (
            (frame.width, frame.height) * 2
        )
        has_area = (corners[:, 2:] > corners[:, :2]).all(axis=1)
        labels = np.array([places.get(label, -1) for label in boxes.labels], int)
        flat, strangers = flat + int((~has_area).sum()), strangers | set(boxes.labels[labels < 0])
        kept = has_area & (labels >= 0)
        scaled.append(Boxes(corners[kept], labels[kept], boxes.is_ignored[kept]))
    if not media.is_readable.any():
        raise FitwrightError(f"Nothing in {collection.name} can be read: {media.unreadable()}.")
    notes = [*collection.notes]
    if not media.is_readable.all():
        notes.append(f"Skipped some images of {collection.name}: {media.unreadable(20)}.")
    if flat:
        notes.append(f"Boxes without an area, left out of {collection.name}: {flat:,}.")
    if strangers:
        notes.append(f"Left out classes that training lacks: {listing(sorted(strangers))}.")
    return Scenes(collection.name, media, scaled, tuple(notes)).take(
        np.flatnonzero(media.is_readable)
    )


def _is_same_shape(stated: Array, size: Array) -> bool:
    """Images may have been resized since they were annotated, but not turned or cropped."""
    return bool(abs(np.log(stated[0] / stated[1] * size[1] / size[0])) < 0.03)
