"""Reading and writing the zip, and refusing one that cannot be trusted."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fitwright.core.errors import FitwrightError
from fitwright.core.files import PathLike, replacing
from fitwright.core.version import __version__
from fitwright.store.codec import Encoder, decode

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
# A file may unpack to this many times its size, and a small one to the allowance.
MOST_EXPANSION = 50
ALLOWANCE = 32 * 2**20


def write(value: object, path: PathLike) -> None:
    with replacing(path) as file:
        _pack(value, file)


def size_of(value: object) -> int:
    """The bytes that `write` would write."""
    _pack(value, file := io.BytesIO())
    return file.tell()


def _pack(value: object, file: BinaryIO) -> None:
    encoder = Encoder()
    encoder.encode(value)
    payloads = {}
    for position, array in enumerate(encoder.arrays):
        payloads[f"arrays/{position}.npy"] = buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
    manifest = {
        "format": "fitwright",
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "payloads": {name: buffer.tell() for name, buffer in payloads.items()},
        "objects": encoder.objects,
    }
    payloads = {MANIFEST: io.BytesIO(json.dumps(manifest, allow_nan=False).encode()), **payloads}
    with zipfile.ZipFile(file, "w") as archive:
        for name, buffer in payloads.items():
            data = buffer.getvalue()
            archive.writestr(zipfile.ZipInfo(name), data, _compression(data), compresslevel=1)


def _compression(data: bytes) -> int:
    """Deflate only where it pays, and never so well that `read` would take it for a bomb."""
    head = data[: 2**16]
    shrinkage = len(head) / len(zlib.compress(head, 1))
    if shrinkage < 1.2 or len(data) > MOST_EXPANSION * len(zlib.compress(data, 1)):
        return zipfile.ZIP_STORED
    return zipfile.ZIP_DEFLATED


def read(path: PathLike) -> Any:
    if not Path(path).is_file():
        raise FitwrightError(f"There is no model file at {path}.")
    with refusing_damage(path), zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > max(ALLOWANCE, MOST_EXPANSION * Path(path).stat().st_size):
            raise FitwrightError(
                f"{path} would unpack to {unpacked / 1e6:,.0f} MB, far more than a model file "
                "of its size can hold. It was not opened."
            )
        manifest = json.loads(_member(archive, MANIFEST, archive.getinfo(MANIFEST).file_size))
        if manifest["format"] != "fitwright":
            raise ValueError("the manifest is another program's")
        if manifest["version"] > FORMAT_VERSION:
            raise FitwrightError(
                f"{path} has the newer format version {manifest['version']}; Fitwright "
                f"{__version__} reads up to version {FORMAT_VERSION}. Upgrade Fitwright to open it."
            )
        arrays = [
            np.lib.format.read_array(io.BytesIO(_member(archive, name, size)), allow_pickle=False)
            for name, size in manifest["payloads"].items()
        ]
        return decode(manifest["objects"], arrays)


def _member(archive: zipfile.ZipFile, name: str, stated: int) -> bytes:
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is packed in an unknown way")
    if member.file_size != stated:
        raise ValueError(f"{name} holds {member.file_size:,} bytes, not the stated {stated:,}")
    with archive.open(member) as file:
        return file.read(stated)  # a bounded read, in case the zip's own sizes lie


@contextmanager
def refusing_damage(path: PathLike) -> Iterator[None]:
    """Damage can surface as any error at all, from the zip, the JSON, NumPy or a wrong shape."""
    try:
        yield
    except FitwrightError:
        raise
    except Exception as error:
        raise FitwrightError(
            f"{path} is damaged or is not a Fitwright model file "
            f"({type(error).__name__}: {str(error)[:200]}). Copy it again, or fit a new one."
        ) from error
