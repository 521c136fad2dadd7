"""Categories: when two cells are the same level."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Array
from fitwright.data.cells import distinct

MISSING = ""
UNSEEN = 0  # the code of a level that training never saw; known levels count from 1
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--", "\0\u200b\ufeff")
_WHOLE = re.compile(r"(-?\d+)\.00?")
_ESCAPED = re.compile(r"'[=+\-@]")  # our own CSV output guards a formula this way


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)


def level_of(cell: object, keep_case: bool = False) -> str:
    """The same text for 1, 1.0 and "1", and for "Male" and " male"; "007" stays apart from 7."""
    if cell is None or (isinstance(cell, float) and np.isnan(cell)):
        return MISSING
    text = str(cell)
    if not (text.isascii() and text.isprintable()):
        text = plain(text)
    text = " ".join(text.split())
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    if _ESCAPED.match(text):
        text = text[1:]
    # Case can carry meaning in short codes (Aa, AA), in keys (x7Q, x7q) and where it is odd (AaBb).
    is_word = (len(text.rstrip(".")) > 2 or text.lower() in ("no", "no.")) and not any(
        map(str.isdigit, text)
    )
    is_usual = text in (text.lower(), text.upper(), text.title(), text.capitalize())
    return text.casefold().removesuffix(".") if is_word and is_usual and not keep_case else text


def factorize(cells: pa.Array, keep_case: bool = False) -> tuple[list[str], Array]:
    """The distinct levels in sorted order, and each cell's position among them."""
    values, of_cell = distinct(cells)
    of_value = [level_of(value, keep_case) for value in values]
    levels = sorted(set(of_value))
    position = {level: place for place, level in enumerate(levels)}
    return levels, np.array([position[level] for level in of_value], np.int64)[of_cell]


def code_book(levels: Sequence[str]) -> dict[str, int]:
    """Codes by level. A frame library may have turned "007" into 7, so that is known too."""
    codes = {level: code for code, level in enumerate(levels, 1)}
    bare = {level.lstrip("0") or "0": code for level, code in codes.items() if level.isdigit()}
    return bare | codes


def read_codes(cells: pa.Array, book: dict[str, int]) -> Array:
    values, of_cell = distinct(cells)
    codes = [book.get(value) or book.get(level_of(value), UNSEEN) for value in values]
    return np.asarray(np.array(codes, np.int32)[of_cell])
