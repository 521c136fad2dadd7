"""Where the item behind a cell is kept: on disk, in a listed folder or zip, or in memory."""

import io
import os
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeAlias

from fitwright.data.media import images, sounds

KINDS = dict.fromkeys(images.ENDINGS, "image") | dict.fromkeys(sounds.ENDINGS, "audio")
Opener: TypeAlias = Callable[[], IO[bytes]]


def kind_of(name: str) -> str | None:
    return KINDS.get("." + name.strip().rpartition(".")[2].lower()) if "." in name else None


@dataclass(frozen=True)
class Disk:
    """Cells hold paths, which may be relative to any of the roots, or the files' own bytes."""

    roots: tuple[Path, ...] = (Path(),)

    def find(self, name: str) -> Path | None:
        spellings = dict.fromkeys((name, name.strip().replace("\\", "/")))
        paths = (root / spelling for root in self.roots for spelling in spellings)
        return next(filter(os.path.isfile, paths), None)

    def open(self, cell: Any) -> AbstractContextManager[Any]:
        if isinstance(cell, Mapping):  # how Parquet files from model hubs hold a file
            cell = cell.get("bytes") or cell.get("path")
        if isinstance(cell, bytes):
            return io.BytesIO(cell)
        if cell is None or not str(cell).strip():
            raise ValueError("no file is named")
        if (path := self.find(str(cell))) is None:
            raise ValueError("there is no such file")
        return path.open("rb")


@dataclass(frozen=True)
class Listing:
    """Cells hold names within a folder or a zip."""

    openers: Mapping[str, Opener]

    def open(self, cell: Any) -> AbstractContextManager[Any]:
        tidy = unicodedata.normalize("NFC", str(cell)).strip().replace("\\", "/").removeprefix("./")
        if not (opener := self.openers.get(cell) or self.openers.get(tidy)):
            raise ValueError("there is no such file")
        return opener()


@dataclass(frozen=True)
class Stack:
    """Cells hold places, from 1, among arrays, Pillow images, files or their bytes."""

    items: Sequence[Any]

    def open(self, cell: Any) -> AbstractContextManager[Any]:
        item = self.items[cell - 1]
        return (
            Disk().open(item) if isinstance(item, bytes | str | os.PathLike) else nullcontext(item)
        )


Shelf: TypeAlias = Disk | Listing | Stack


def bytes_in(shelf: Shelf, cell: Any) -> int | None:
    """The size of an item's file, 0 if it is already decoded, or None if it is not there."""
    try:
        with shelf.open(cell) as item:
            return item.seek(0, os.SEEK_END) if isinstance(item, io.IOBase) else 0
    except Exception:  # a damaged zip can fail in many ways
        return None
