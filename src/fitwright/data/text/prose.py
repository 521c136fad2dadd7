"""Which columns hold prose, and in what language."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from fitwright.core.errors import FitwrightError, listing
from fitwright.data.cells import decoded
from fitwright.data.kinds import named_like_a_key, phrase_length, written_as
from fitwright.data.media.shelves import kind_of
from fitwright.data.source import Sheet, is_text
from fitwright.data.words import words_of

CELLS_EXAMINED = 300
VARIED = 0.2  # the share of a column's cells that differ
# Short words that are common in English, and rare in other languages of the same script.
_ENGLISH = re.compile(
    r"the|and|of|to|is|it|that|this|with|for|you|not|but|are|be|have|has|what|how|who|from|at|they"
)
LEAST_ENGLISH, MOST_FOREIGN = 0.04, 0.15  # shares of the words, and of the texts


def some_of(cells: pa.Array) -> list[str]:
    filled = decoded(cells).drop_null()
    return filled[:: 1 + len(filled) // CELLS_EXAMINED].to_pylist()  # type: ignore[no-any-return]


def usual_words(cells: pa.Array) -> float:
    return float(np.mean([phrase_length(text[:2000]) for text in some_of(cells)] or [0]))


def varied_columns(sheet: Sheet, aside: Collection[str]) -> dict[str, float]:
    """The columns of strings that differ and name no files, with their usual number of words."""
    found = {}
    for name, cells in zip(sheet.cells.schema.names, sheet.cells.columns, strict=True):
        if name not in aside and is_text(decoded(cells)) and not named_like_a_key(name):
            some = some_of(cells)
            is_varied = (
                len(set(some)) > VARIED * len(some) and written_as(sheet, name) == "category"
            )
            if is_varied and sum(bool(kind_of(text)) for text in some) < len(some) / 2:
                found[name] = usual_words(cells)
    return found


def source_columns(sheet: Sheet, stated: Sequence[str], aside: Collection[str]) -> tuple[str, ...]:
    """The one column that can be the input, unless the user has named some."""
    if stated:
        return tuple(sheet.require(name, "source column") for name in stated)
    others = [name for name in sheet.cells.schema.names if name not in aside]
    found = others if len(others) == 1 else list(varied_columns(sheet, aside))
    if len(found) != 1:
        raise FitwrightError(
            f"Say which column of {sheet.source.name} holds the input text, with --set source=NAME."
            f" It has {listing(others) or 'no other'}."
        )
    return (found[0],)


def is_english(texts: Sequence[str]) -> bool:
    """Nearly all of them must be: a multilingual model reads English too."""
    some = [words_of(text[:1000]) for text in texts[:: 1 + len(texts) // CELLS_EXAMINED]]
    known = [sum(bool(_ENGLISH.fullmatch(word)) for word in words) for words in some]
    foreign = [
        (not count and len(words) > 11) or 3 * sum(map(str.isascii, words)) < 2 * len(words)
        for count, words in zip(known, some, strict=True)
    ]
    return bool(
        sum(known) > LEAST_ENGLISH * sum(map(len, some)) and np.mean(foreign) < MOST_FOREIGN
    )
