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
LEAST_CONFIDENCE = 0.03  # Western accents mistaken for another script score below this
FEWEST_WORDS = 3  # one or two words read as well in one legacy encoding as in another


def open_bytes(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def opened(path: Path, stated: str | None, newline: str | None = "") -> TextIO:
    """In the stated encoding, or else in the one that its first bytes show."""
    with open_bytes(path) as file:
        encoding = encoding_of(file.read(HEAD_BYTES), stated, path.name)
    return open_text(path, encoding, newline)


def open_text(path: Path, encoding: str, newline: str | None = "") -> TextIO:
    # utf-8-sig also reads UTF-8 that has no byte-order mark.
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    return io.TextIOWrapper(open_bytes(path), codec, newline=newline)


def encoding_of(head: bytes, stated: str | None, name: str) -> str:
    if stated:
        try:
            return codecs.lookup(stated).name
        except LookupError:
            raise FitwrightError(f"There is no text encoding called {stated!r}.") from None
    if head.isascii():
        return "utf-8"
    import chardet

    # Digits and English would drown out the few words that can tell encodings apart.
    words = re.split(rb'[\r\n\t ,;"]', head)[: -1 if len(head) == HEAD_BYTES else None]
    telling = [word for word in dict.fromkeys(words) if not word.isascii()]
    guess = chardet.detect(b" ".join(telling), include_encodings=ENCODINGS, compat_names=False)
    found = codecs.lookup(guess["encoding"] or "utf-8").name
    is_doubtful = found != "cp1252" and guess["confidence"] < LEAST_CONFIDENCE
    if not found.startswith("utf") and (len(telling) < FEWEST_WORDS or is_doubtful):
        raise unknown_encoding(name, "UTF-8")
    return found


def unknown_encoding(name: str, tried: str) -> FitwrightError:
    return FitwrightError(
        f"{name} is not {tried} text, and its bytes do not settle which encoding it has. Name it, "
        "as in --set encoding=cp1252 (Western Windows) or --set encoding=big5, or save it as UTF-8."
    )
