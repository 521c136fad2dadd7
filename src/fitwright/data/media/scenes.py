"""Decoded images with their boxes, in the pixels of the frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitwright.core.arrays import Array, Rows
from fitwright.core.errors import FitwrightError, listing
from fitwright.data.limits import MOST_CLASSES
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
    if len(labels) > MOST_CLASSES:
        raise FitwrightError(
            f"{collection.name} has {len(labels):,} classes, over the limit of {MOST_CLASSES:,}."
        )
    return tuple(sorted(labels))


def read_scenes(collection: Collection, rows: Rows, frame: Frame, classes: Sequence[str]) -> Scenes:
    assert collection.boxes is not None
    media = decode(frame, collection.shelf, [collection.keys[row] for row in rows])
    given = [collection.boxes[row] for row in rows]
    for row, (boxes, size) in enumerate(zip(given, media.sizes.tolist(), strict=True)):
        if boxes.size and all(size) and not _is_same_shape(boxes.size, size):
            media.places["count"][row] = 0
            media.problems[row] = "it is {} by {}, but annotated as {:g} by {:g}".format(
                *size, *boxes.size
            )
    places = {label: place for place, label in enumerate(classes)}
    scaled = [_scaled(*pair, frame, places) for pair in zip(given, media.sizes, strict=True)]
    labels = [label for boxes in given for label in boxes.labels]
    flat = sum(
        sum(label in places for label in before.labels) - len(after.labels)
        for before, after, is_read in zip(given, scaled, media.is_readable, strict=True)
        if is_read
    )
    if not media.is_readable.any():
        raise FitwrightError(f"Nothing in {collection.name} can be read: {media.unreadable()}.")
    notes = [*collection.notes]
    if not media.is_readable.all():
        notes.append(f"Skipped some images of {collection.name}: {media.unreadable(20)}.")
    if flat:
        notes.append(f"Boxes without an area, left out of {collection.name}: {flat:,}.")
    if strangers := set(labels).difference(places):
        notes.append(f"Left out classes that training lacks: {listing(sorted(strangers))}.")
    scenes = Scenes(collection.name, media, scaled, tuple(notes))
    return scenes.take(np.flatnonzero(media.is_readable))


def _scaled(boxes: Boxes, size: Array, frame: Frame, places: dict[str, int]) -> Boxes:
    """Without those that have no area, or no known class."""
    shares = boxes.corners / np.tile(boxes.size or np.maximum(size, 1), 2)
    corners = shares.clip(0, 1) * np.tile([frame.width, frame.height], 2)
    labels = np.array([places.get(label, -1) for label in boxes.labels], int)
    kept = (corners[:, 2:] > corners[:, :2]).all(axis=1) & (labels >= 0)
    return Boxes(corners[kept], labels[kept], boxes.is_ignored[kept])


def _is_same_shape(stated: Sequence[float], size: Sequence[float]) -> bool:
    """Images may have been resized since they were annotated, but not turned or cropped."""
    return bool(abs(np.log(stated[0] / stated[1] * size[1] / size[0])) < 0.03)
