"""Whether data is a collection or holds a column of files, and which parts it comes in."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fitwright.core.errors import FitwrightError, quoted, unknown
from fitwright.core.progress import log
from fitwright.data.cells import decoded
from fitwright.data.media import arrays, trees
from fitwright.data.media.boxes import annotated_parts, coco_file
from fitwright.data.media.collection import Collection, part_named
from fitwright.data.media.folders import Folder
from fitwright.data.media.shelves import Disk, Listing, Shelf, bytes_in, kind_of
from fitwright.data.source import ReadOptions, Sheet

CELLS_EXAMINED = 50


def parts_of(data: Any, options: ReadOptions, task: str | None = None) -> dict[str, Collection]:
    """The train, valid and test parts of a folder, zip or .npz. Other data has none.

    They have boxes if the task is to locate, or if it is open and there are annotations.
    """
    path = Path(data) if isinstance(data, str | os.PathLike) else None
    folder = Folder.at(path, options.encoding) if path and trees.is_tree(path) else None
    if folder and task in (None, "locate") and (parts := annotated_parts(folder)):
        return parts
    if task == "locate":
        if path and path.suffix.lower() == ".json":
            return {"train": coco_file(path, options.folder)}
        raise FitwrightError(
            f"{path or 'The data'} has no boxes. Give a folder or zip of images with Pascal VOC's "
            "XML files or COCO's JSON file, or that JSON file itself."
        )
    if folder or not path:
        return folder.parts() if folder else {}
    if not (inside := trees.archive_of(path, ".npz")):
        return {}
    parts = arrays.npz_parts(inside[0])
    if inside[1] and part_named(inside[1]) not in parts:
        raise unknown("part", inside[1], parts, inside[0].name)
    return {"train": parts[part_named(inside[1]) or ""]} if inside[1] else parts


def one_of(parts: dict[str, Collection], *wishes: str, is_quiet: bool = False) -> Collection:
    """The first of those parts that there is."""
    part = next(parts[name] for name in (*wishes, *parts) if name in parts)
    if len(parts) > 1 and not is_quiet:
        log.info("Using %s.", part.name)
    return part


def collection_of(data: Any, options: ReadOptions, name: str) -> Collection | None:
    if isinstance(data, Collection):
        return data
    if not isinstance(data, str | os.PathLike):
        return arrays.in_memory(data, name)
    if trees.is_tree(path := Path(data)):
        return Folder.at(path, options.encoding).whole()
    if parts := parts_of(path, options):
        return one_of(parts, "test", "valid")
    if not (kind := kind_of(path.name)) and path.suffix.lower() != ".npy":
        return None
    if not path.is_file():
        raise FitwrightError(f"{path} does not exist.")
    if kind:
        shown = os.fsencode(path).decode(errors="backslashreplace")
        return Collection(path.name, kind, Listing({shown: lambda: path.open("rb")}), [shown])
    return arrays.stacked(arrays.read_npy(path), None, path.name)


def shelf_of(table: Path | None, options: ReadOptions) -> Shelf:
    """Where the files that a table names are looked for."""
    if options.folder is None:
        return Disk((table.parent, Path()) if table else (Path(),))
    if not trees.is_tree(folder := Path(options.folder)):
        raise FitwrightError(f"The option folder names {folder}, which is no folder or zip.")
    if folder.is_dir():
        return Disk((folder,))
    files = trees.files_of(folder)  # a zip of a folder has that folder's name before every other
    is_wrapped = len({name.partition("/")[0] for name in files}) == 1
    return Listing({name.partition("/")[2]: files[name] for name in files if is_wrapped} | files)


def medium_of(sheet: Sheet, name: str) -> str | None:
    """Image or audio, if that is what the column holds or names."""
    source = sheet.source
    if source.collection:
        return (source.collection.kind or "image") if name == source.collection.column else None
    cells = decoded(sheet.cells.column(name))
    if cells.type not in (pa.string(), pa.large_string()) and not _holds_files(cells.type):
        return None
    filled = cells.drop_null()
    sample = filled.take(np.arange(0, len(filled), 1 + len(filled) // CELLS_EXAMINED)).to_pylist()
    kinds = [_kind_in(cell) if isinstance(cell, dict) else kind_of(cell) for cell in sample]
    if not kinds or kinds.count(kind := max(kinds, key=kinds.count)) < len(kinds) / 2:
        return None
    if kind and all(bytes_in(source.shelf, cell) is None for cell in sample):
        source.note(
            f"{quoted(name)} names files that are not beside {source.name} or in this folder, so "
            "they are not used. Say where they are with --set folder=PATH."
        )
        return None
    return kind


def _kind_in(file: dict[str, Any]) -> str | None:
    start = file["bytes"] or b""
    is_sound = start.startswith((b"fLaC", b"OggS", b"ID3")) or start[8:12] == b"WAVE"
    return kind_of(file["path"] or "") or ("audio" if is_sound else "image" if start else None)


def _holds_files(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and {part.name for part in kind} == {"bytes", "path"}
