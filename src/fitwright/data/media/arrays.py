"""Images as arrays: in memory, or in .npy and .npz files."""

import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from fitwright.core.arrays import Array
from fitwright.core.errors import FitwrightError, listing
from fitwright.data.media.collection import Collection, part_named
from fitwright.data.media.shelves import Disk, Stack, kind_of
from fitwright.data.media.trees import opened_zip
from fitwright.data.readers.memory import without_torch

_ROLES = {
    **dict.fromkeys(("x", "image", "images", "img", "imgs", "data", "inputs"), "x"),
    **dict.fromkeys(("y", "label", "labels", "target", "targets"), "y"),
}


def in_memory(data: Any, name: str) -> Collection | None:
    """Of a stack of images, one image, or a list of images, paths or files' bytes."""
    data = without_torch(data)
    if isinstance(data, np.ndarray) and data.ndim > 2:
        return stacked(data, None, name)
    items = [data] if _is_item(data) else data
    is_sequence = isinstance(items, list | tuple) or getattr(items, "ndim", 0) == 1
    if not is_sequence or not len(items):
        return None
    first = without_torch(next(iter(items)))
    is_path = isinstance(first, str | os.PathLike | float | None)  # the last two stand for a gap
    if is_path and not any(_is_item(each) or getattr(each, "ndim", 0) > 1 for each in items):
        paths = [
            os.fsdecode(each) if isinstance(each, str | os.PathLike) else None for each in items
        ]
        kind = kind_of(next(filter(None, paths), ""))
        return Collection(name, kind, Disk(), paths) if kind else None
    if is_path or _is_item(first) or getattr(first, "ndim", 0) > 1:
        stack = Stack([without_torch(item) for item in items])
        kind = None if is_path or isinstance(first, bytes) else "image"
        return Collection(name, kind, stack, range(1, len(items) + 1))
    return None


def stacked(x: Array, y: Array | None, name: str) -> Collection:
    if x.ndim == 3:  # one colour image, or several grey ones
        x = x[None] if x.shape[2] in (1, 3, 4) and y is None else x[..., None]
    if x.ndim != 4 or not len(x) or min(x.shape[1], x.shape[3]) > 4:
        raise FitwrightError(
            f"{name} has the shape {x.shape}. Images are (count, height, width), with up to four "
            "channels before or after the height and width."
        )
    if y is not None:
        if len(y) != len(x):
            raise FitwrightError(f"{name} has {len(x):,} images but {len(y):,} labels.")
        y = _labels(np.asarray(y).reshape(len(y), -1), name)
    stack = Stack(x if x.shape[3] <= 4 else x.transpose(0, 2, 3, 1))  # type: ignore[arg-type]
    return Collection(name, "image", stack, np.arange(1, len(x) + 1), y)  # type: ignore[arg-type]


def read_npy(path: Path) -> Array:
    try:
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise FitwrightError(f"Cannot read {path.name} as an array of numbers: {error}") from None


def npz_parts(path: Path) -> dict[str, Collection]:
    """Arrays are known by name: x and y, x_train and y_test, or train_images and val_labels."""
    with opened_zip(path) as archive:
        members: dict[str, dict[str, str]] = {}
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        for name in names:
            if role := _role(name):
                members.setdefault(part_named(name) or "train", {}).setdefault(role, name)
        if not members or not all("x" in roles for roles in members.values()):
            raise FitwrightError(
                f"Cannot tell the images from the labels in {path.name}, which holds "
                f"{listing(names)}. Name them x and y, or x_train, y_train, x_test and y_test."
            )
        return {
            part: stacked(
                _mapped(archive, roles["x"], path),
                _mapped(archive, roles["y"], path) if "y" in roles else None,
                f"{path.name}/{part}" if len(members) > 1 else path.name,
            )
            for part, roles in members.items()
        }


def _role(name: str) -> str | None:
    """Any other word, as in label_names, makes it something else."""
    words = [word for word in re.findall(r"[a-z]+", name.lower()) if not part_named(word)]
    return _ROLES.get(" ".join(words)) or {"arr_0": "x", "arr_1": "y"}.get(name)


def _mapped(archive: zipfile.ZipFile, name: str, path: Path) -> Array:
    """Through a file, so that it need not fit in memory. The map outlives the file's name."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = Path(folder) / path.name
        try:
            with archive.open(name + ".npy") as member, copy.open("wb") as file:
                shutil.copyfileobj(member, file)
        except (OSError, KeyError, EOFError, zlib.error, zipfile.BadZipFile) as error:
            raise FitwrightError(f"Cannot read {name} in {path.name}: {error}") from None
        return read_npy(copy)


def _labels(y: Array, name: str) -> Array:
    if y.shape[1] == 1:
        return y[:, 0].astype(str) if y.dtype.kind == "S" else y[:, 0].copy()
    if np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        return np.asarray(y.argmax(axis=1))
    raise FitwrightError(f"The labels of {name} have {y.shape[1]} columns, and are not one-hot.")


def _is_item(value: Any) -> bool:
    pillow = sys.modules.get("PIL.Image")
    return isinstance(value, bytes) or bool(pillow and isinstance(value, pillow.Image))
