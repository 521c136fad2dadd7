"""The files of a folder or a zip, under names that are plain text."""

import io
import os
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from fitwright.core.errors import FitwrightError
from fitwright.data.limits import ARCHIVE_ALLOWANCE, MOST_EXPANSION, MOST_MEMBER_BYTES
from fitwright.data.media.shelves import Opener

_SYSTEM = ("__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "icon\r")
_UTF8_NAMES = 0x800


def archive_of(path: Path, ending: str) -> tuple[Path, str] | None:
    """The archive that a path such as photos.zip/test leads into, and the rest of the path."""
    for file in (path, *path.parents):
        if file.suffix.lower() == ending and os.path.isfile(file):  # noqa: PTH113 (it never raises)
            return file, "/".join(path.relative_to(file).parts)
    return None


def is_tree(path: Path) -> bool:
    return bool(os.path.isdir(path) or archive_of(path, ".zip"))  # noqa: PTH112


def files_of(path: Path, encoding: str | None = None) -> dict[str, Opener]:
    """In order of name, without hidden and system files. `encoding` is that of a zip's names."""
    inside = archive_of(path, ".zip")
    found: dict[str, Opener] = {}
    for name, opener in _members(*inside, encoding) if inside else _walk(path, "", set()):
        found.setdefault(unicodedata.normalize("NFC", name), opener)
    return dict(sorted(found.items()))


def opened_zip(path: Path) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, OSError, NotImplementedError, UnicodeError) as error:
        raise FitwrightError(f"Cannot read {path.name} as an archive: {error}.") from None
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > max(ARCHIVE_ALLOWANCE, MOST_EXPANSION * path.stat().st_size):
        raise FitwrightError(
            f"{path.name} would unpack to {unpacked / 1e9:,.1f} GB, over the limit of "
            f"{MOST_EXPANSION} times its size. If you trust it, unpack it and give the result."
        )
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise FitwrightError(f"{path.name} has a password. Unpack it and give the folder.")
    return archive


def _is_stray(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM


def _walk(folder: Path, prefix: str, above: set[Path]) -> Iterator[tuple[str, Opener]]:
    """Links are followed, except back into a folder above."""
    try:
        entries = [entry for entry in os.scandir(folder) if not _is_stray(entry.name)]
    except OSError as error:
        raise FitwrightError(f"Cannot list {folder}: {error.strerror}.") from None
    above = above | {folder.resolve()}
    for entry in entries:
        name = prefix + os.fsencode(entry.name).decode(errors="backslashreplace")
        if entry.is_dir():
            if Path(entry).resolve() not in above:
                yield from _walk(Path(entry), name + "/", above)
        elif entry.is_file() or not os.path.exists(entry):  # noqa: PTH110 (a broken link is named)
            yield name, partial(_opened, entry.path)


def _opened(path: str) -> IO[bytes]:
    return Path(path).open("rb")


def _members(path: Path, within: str, encoding: str | None) -> Iterator[tuple[str, Opener]]:
    archive, prefix = opened_zip(path), within and within + "/"
    for member in archive.infolist():
        name = _name_of(member, encoding).replace("\\", "/").removeprefix("./")
        is_file = not name.endswith("/") and not any(map(_is_stray, name.split("/")))
        if is_file and name.startswith(prefix):
            yield name.removeprefix(prefix), partial(_unpacked, archive, member)


def _name_of(member: zipfile.ZipInfo, encoding: str | None) -> str:
    """Many programs write UTF-8 names without saying so."""
    if not member.flag_bits & _UTF8_NAMES:
        with suppress(UnicodeError, LookupError):
            return member.filename.encode("cp437").decode(encoding or "utf-8")
    return member.filename


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.file_size > MOST_MEMBER_BYTES:
        raise ValueError(f"it is over the limit of {MOST_MEMBER_BYTES >> 30} GiB in a zip")
    with archive.open(member) as file:
        return io.BytesIO(file.read(member.file_size))
