"""Opening a text file, gzipped or not."""

import codecs
import gzip
import io
import re
from pathlib import Path
from typing import IO, TextIO

from fitwright.core.errors import FitwrightError

HEAD_BYTES = 4 * 2**20
ENCODINGS = "utf-8 utf-8-sig utf-16 cp1252 cp1251 big5hkscs gb18030 cp932 cp949".split()  # noqa: SIM905
LEAST_CONFIDENCE = 0.035  # chardet's wrong guesses on short names and labels score below this


def open_bytes(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def open_text(path: Path, encoding: str) -> TextIO:
    # utf-8-sig also reads UTF-8 that has no byte-order mark.
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    return io.TextIOWrapper(open_bytes(path), codec, newline="")


def encoding_of(head: bytes, stated: str | None, name: str) -> str:
    if stated:
        try:
            return codecs.lookup(stated).name
        except LookupError:
            raise FitwrightError(f"There is no text encoding called {stated!r}.") from None
    if head.isascii():
        return "utf-8"
    import chardet

    # Digits and English would drown out the few cells that can tell encodings apart.
    cells = dict.fromkeys(re.split(rb'[\r\n,;\t"]', head)[:-1] or [head])
    telling = b" ".join(cell for cell in cells if not cell.isascii())
    guess = chardet.detect(telling, include_encodings=ENCODINGS, compat_names=False)
    if guess["encoding"] is None or guess["confidence"] < LEAST_CONFIDENCE:
        raise unknown_encoding(name, "UTF-8")
    return codecs.lookup(guess["encoding"]).name


def unknown_encoding(name: str, tried: str) -> FitwrightError:
    return FitwrightError(
        f"{name} is not {tried} text, and its bytes do not settle which encoding it has. Name it, "
        "as in --set encoding=cp1252 (Western Windows) or --set encoding=big5, or save it as UTF-8."
    )
