"""Texts as a few traits, and which of them are copies."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.data.words import words_of

TRAITS = ("words", "share of unknown words", "share of characters beyond ASCII")
LOOKED_AT = 5000  # characters


def copies(texts: Sequence[str] | pa.Array) -> Array:
    """The same number for texts that differ only in case, spacing and punctuation."""
    lowered = pc.utf8_lower(pa.array(texts, pa.large_string()))
    plain = pc.replace_substring_regex(lowered, r"[\pP\pZ\s]+", "")
    return np.asarray(plain.dictionary_encode().indices, np.int64)


def traits_of(texts: Sequence[str], train: Rows) -> Matrix:
    """A word is unknown unless a training text other than its own has it."""
    words = [words_of(text[:LOOKED_AT]) for text in texts]
    counts = Counter(word for row in train for word in set(words[row]))
    is_training = np.isin(np.arange(len(texts)), train).tolist()
    return np.array(
        [
            (
                len(own) * max(len(text) / LOOKED_AT, 1),
                sum(counts[word] <= is_own for word in own) / max(len(own), 1),
                1 - len(text.encode("ascii", "ignore")) / len(text) if text else 0,
            )
            for text, own, is_own in zip(texts, words, is_training, strict=True)
        ]
    )
