"""Free text as the set of its words and word pairs."""

import re
import unicodedata
from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitwright.core.scripts import UNSPACED
from fitwright.data.cells import distinct

INDIC = "\u0900-\u0dff"  # \w leaves out their vowel signs
_WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]|[{INDIC}])+")
_ASCII_WORD = re.compile(r"\w+", re.ASCII)
MOST_TERMS = 30_000
BYTES_EXAMINED = 4_000_000


def words_of(cell: object) -> list[str]:
    text = "" if cell is None else str(cell)
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _WORD.findall(folded(text))


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def terms_of(cell: object) -> set[str]:
    words = words_of(cell)
    return {*words, *map(" ".join, pairwise(words))}


def common_terms(texts: pa.Array) -> tuple[str, ...]:
    """Terms that several different texts share, so that no single row shows in the list."""
    different = texts.drop_null().unique()
    size = pc.sum(pc.binary_length(different), min_count=0).as_py()
    counts: Counter[str] = Counter()
    for value in different[:: 1 + size // BYTES_EXAMINED].to_pylist():
        counts.update(terms_of(value))
    shared = sorted((-count, term) for term, count in counts.items() if count >= 3)
    return tuple(term for _, term in shared[:MOST_TERMS])


def read_terms(cells: pa.Array, book: dict[str, int]) -> Any:
    """A sparse matrix with a 1 where a row holds a term."""
    from scipy.sparse import csr_array

    values, of_cell = distinct(cells)
    known = book.keys()
    found = [sorted(map(book.__getitem__, known & terms_of(value))) for value in values]
    starts = np.cumsum([0, *map(len, found)], dtype=np.int32)
    terms = np.array([term for row in found for term in row], np.int32)
    matrix = csr_array((np.ones(len(terms), np.float32), terms, starts), (len(found), len(book)))
    return matrix[of_cell] if len(cells) > 1 else matrix
