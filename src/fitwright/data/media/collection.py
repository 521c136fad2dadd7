"""Images or recordings that come without a table, made into one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from fitwright.core.arrays import Array, Matrix
from fitwright.data.media.shelves import Shelf, Stack
from fitwright.data.readers.memory import from_columns
from fitwright.data.source import ReadOptions, Source

LABEL = "label"
_PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def part_named(name: str) -> str | None:
    """Train, valid or test, if the name says just one of those: x_train, val2017, Test Set."""
    words = re.findall(r"[a-z]+", name.lower())
    parts = {_PARTS[word] for word in words if word in _PARTS}
    return parts.pop() if len(parts) == 1 else None


@dataclass(frozen=True)
class Boxes:
    """The objects in one image."""

    corners: Matrix  # left, top, right and bottom
    labels: Array
    is_ignored: Array  # too difficult or too crowded to count either way
    size: tuple[float, float] | None = None  # the image's width and height, as annotated


@dataclass(frozen=True)
class Collection:
    name: str
    kind: str | None  # None where only a model can tell, as with bytes
    shelf: Shelf
    keys: Sequence[Any]
    labels: Any = None
    has_classes: bool = False  # the labels are the names of folders
    notes: tuple[str, ...] = ()
    boxes: Sequence[Boxes] | None = None

    @property
    def column(self) -> str:
        return "item" if isinstance(self.shelf, Stack) else "file"

    def source(self, options: ReadOptions) -> Source:
        columns = {self.column: pa.array(self.keys)}
        if self.labels is not None:
            columns[LABEL] = self.labels
        batches = iter([from_columns(list(columns), columns.values(), self.name)])
        source = Source(
            self.name, batches, options, in_memory=True, shelf=self.shelf, collection=self
        )
        for note in self.notes:
            source.note(note)
        return source
