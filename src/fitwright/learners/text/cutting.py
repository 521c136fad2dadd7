"""Texts of any length as windows of tokens. This needs no PyTorch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.progress import log
from fitwright.learners.text.lexicon import Lexicon

T = TypeVar("T")
Window = tuple[Sequence[int], Sequence[int]]  # ids and kinds
MOST_WINDOWS = 64  # of one text that is to become one vector


@dataclass(frozen=True)
class Cut:
    """Each text has at least one window."""

    ids: Sequence[Sequence[int]]
    kinds: Sequence[Sequence[int]]
    owners: Rows  # each window's text, in rising order
    pad: int

    @classmethod
    def of(cls, texts: Iterable[Sequence[Window]], pad: int) -> Self:
        listed = list(texts)
        ids, kinds = zip(*chain.from_iterable(listed), strict=True)
        return cls(ids, kinds, np.repeat(np.arange(len(listed)), list(map(len, listed))), pad)

    @cached_property
    def lengths(self) -> Array:
        return np.array(list(map(len, self.ids)))

    @cached_property
    def tokens(self) -> Array:
        """Of each text."""
        return np.bincount(self.owners, self.lengths).astype(int)

    @classmethod
    def from_texts(cls, lexicon: Lexicon, window: int, columns: Sequence[Sequence[str]]) -> Self:
        rows = pieces_of(list(map(lexicon.ids, columns)), lexicon.room(window, len(columns)))
        return cls.of(([lexicon.framed(*each)[:2] for each in row] for row in rows), lexicon.pad)

    def arrays(self, places: Rows) -> tuple[Matrix, Matrix, Matrix]:
        """The ids, the mask and the kinds of those windows."""
        ids = as_matrix([self.ids[place] for place in places], self.pad)
        mask = np.arange(ids.shape[1]) < self.lengths[places, None]
        return ids, mask, as_matrix([self.kinds[place] for place in places], 0)

    def pooled(self, vectors: Matrix) -> Matrix:
        """A vector for each text, to which each window adds in proportion to its tokens."""
        firsts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        shares = (self.lengths / self.tokens[self.owners]).astype(np.float32)
        return np.asarray(np.add.reduceat(vectors * shares[:, None], firsts))


def as_pair(strings: Sequence[pa.Array]) -> list[list[str]]:
    """One column of texts, or two. Further ones are joined to the second."""
    first, *others = (each.to_pylist() for each in strings)
    return [first, list(map("\n".join, zip(*others, strict=True)))] if others else [first]


def compared(pair: Sequence[Matrix], width: int) -> Matrix:
    """Of two texts' vectors, by their last so many values."""
    one, other = (each[:, -width:] for each in pair)
    return np.hstack([one, other, np.abs(one - other), one * other])


def pieces_of(columns: list[list[list[int]]], room: int) -> Iterator[list[list[Sequence[int]]]]:
    """For each row and each of its windows, a piece of each text. A short text is repeated."""
    thinned = 0
    for texts in zip(*columns, strict=True):
        shorter = min(map(len, texts)) * (len(texts) - 1)
        sizes = (max(room // len(texts), (room - shorter) * (len(t) > shorter), 1) for t in texts)
        parts = list(map(chunks, texts, sizes))
        thinned += (count := max(map(len, parts))) > MOST_WINDOWS
        places = np.linspace(0, count - 1, min(count, MOST_WINDOWS)).round() if count > 1 else [0]
        yield [[each[int(at) % len(each)] for each in parts] for at in places]
    if thinned:
        log.warning(
            "Of %s very long texts, %s evenly spaced windows each are read.", thinned, MOST_WINDOWS
        )


def chunks(items: Sequence[T], most: int) -> list[Sequence[T]]:
    """Of nearly equal length. There is always one."""
    count = max(1, -(-len(items) // most))
    return [items[at * len(items) // count : (at + 1) * len(items) // count] for at in range(count)]


def as_matrix(lists: Sequence[Sequence[int]], pad: int) -> Matrix:
    matrix = np.full((len(lists), max(1, *map(len, lists))), pad, np.int64)
    for row, values in zip(matrix, lists, strict=True):
        row[: len(values)] = values
    return matrix


def by_length(lengths: Array, tokens: int, work: Callable[[Rows], Iterable[T]]) -> list[T]:
    """A result for each item, in order. Sorting by length leaves next to no padding."""
    order, results = np.argsort(-lengths, kind="stable"), list[T]()
    while (done := len(results)) < len(order):
        results.extend(work(order[done : done + max(1, tokens // max(lengths[order[done]], 1))]))
    return [results[place] for place in np.argsort(order)]
