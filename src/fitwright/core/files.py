"""Writing that leaves either the old file or the whole new one."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from fitwright.core.errors import FitwrightError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file under a temporary name, renamed to `path` once the block has succeeded."""
    check_output(path)
    final = Path(path).resolve()
    draft = final.with_name(f".fitwright-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            if final.exists():
                draft.chmod(final.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(final)
    except OSError as error:
        raise FitwrightError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


def check_output(path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work is done, a place that cannot or must not be written."""
    output = Path(path)
    if output.exists() and not output.is_file():
        raise FitwrightError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    if not output.parent.is_dir():
        raise FitwrightError(f"Cannot write {path}: the folder {output.parent} does not exist.")
    if not os.access(output.parent, os.W_OK):
        raise FitwrightError(f"Cannot write {path}: its folder is read-only. Choose another.")
    paths = (Path(source) for source in inputs if isinstance(source, str | os.PathLike))
    if output.exists() and any(source.exists() and output.samefile(source) for source in paths):
        raise FitwrightError(f"{path} is an input and would be overwritten. Choose another name.")
