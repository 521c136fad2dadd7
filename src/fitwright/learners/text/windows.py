"""Texts of any length as windows of tokens, and running a net over many of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.progress import log
from fitwright.learners.text.stored import TextBlueprint
from fitwright.nets.text.tokens import Tokens
from fitwright.training.hardware import Hardware, within_memory

T = TypeVar("T")
Window = tuple[Sequence[int], Sequence[int]]  # ids and kinds
MOST_WINDOWS = 64  # of one text that is to become one vector
TOKENS_AT_ONCE = {"cpu": 1024, "mps": 8192, "cuda": 32_768}


@dataclass(frozen=True)
class Windows:
    """Each text has at least one."""

    ids: Sequence[Sequence[int]]
    kinds: Sequence[Sequence[int]]
    owners: Rows  # each window's text, in rising order
    pad: int

    @staticmethod
    def of(texts: Iterable[Sequence[Window]], pad: int) -> "Windows":
        listed = list(texts)
        ids, kinds = zip(*chain.from_iterable(listed), strict=True)
        return Windows(ids, kinds, np.repeat(np.arange(len(listed)), list(map(len, listed))), pad)

    @cached_property
    def lengths(self) -> Array:
        return np.array(list(map(len, self.ids)))

    @cached_property
    def tokens(self) -> Array:
        """Of each text."""
        return np.bincount(self.owners, self.lengths).astype(int)

    def places(self, rows: Rows, most: int | None = None) -> tuple[Rows, Rows]:
        """The windows of those texts, or a random few of each; and whose they are among `rows`."""
        firsts, ends = self.owners.searchsorted([rows, rows + 1])
        own = [np.arange(first, end) for first, end in zip(firsts, ends, strict=True)]
        if most:
            own = [w if len(w) <= most else w[torch.randperm(len(w))[:most].numpy()] for w in own]
        return np.concatenate(own), np.repeat(np.arange(len(rows)), list(map(len, own)))

    def take(self, rows: Rows) -> "Windows":
        places, owners = self.places(rows)
        ids, kinds = ([each[place] for place in places] for each in (self.ids, self.kinds))
        return Windows(ids, kinds, owners, self.pad)

    def padded(self, places: Rows, device: torch.device) -> Tokens:
        ids = padded([self.ids[place] for place in places], self.pad, device)
        mask = np.arange(ids.shape[1]) < self.lengths[places, None]
        kinds = padded([self.kinds[place] for place in places], 0, device)
        return Tokens(ids, torch.from_numpy(mask).to(device), kinds)

    def through(self, work: Callable[[Tokens, Rows], Iterable[T]], hardware: Hardware) -> list[T]:
        """A result for each window. `work` gets windows of about one length, and their places."""
        return in_batches(
            self.lengths,
            lambda places: work(self.padded(places, hardware.device), places),
            hardware,
        )

    def averaged(self, embed: Callable[[Tokens], Tensor], hardware: Hardware) -> Matrix:
        """A vector for each text, to which each window adds in proportion to its tokens."""
        vectors = np.stack(self.through(lambda x, _: embed(x).float().cpu().numpy(), hardware))
        firsts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        shares = (self.lengths / self.tokens[self.owners]).astype(np.float32)
        return np.asarray(np.add.reduceat(vectors * shares[:, None], firsts))


def windows_of(blueprint: TextBlueprint, *columns: Sequence[str]) -> Windows:
    """Of one column, or of two side by side."""
    lexicon = blueprint.lexicon
    rows = pieces_of(list(map(lexicon.ids, columns)), lexicon.room(blueprint.window, len(columns)))
    return Windows.of(([lexicon.framed(*each)[:2] for each in row] for row in rows), lexicon.pad)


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


def padded(lists: Sequence[Sequence[int]], pad: int, device: torch.device) -> Tensor:
    matrix = np.full((len(lists), max(1, *map(len, lists))), pad, np.int64)
    for row, values in zip(matrix, lists, strict=True):
        row[: len(values)] = values
    return torch.from_numpy(matrix).to(device)


def in_batches(lengths: Array, work: Callable[[Rows], Iterable[T]], hardware: Hardware) -> list[T]:
    """A result for each item, in order. Sorting by length leaves next to no padding."""
    order = np.argsort(-lengths, kind="stable")

    def batches(tokens: int) -> Iterator[Rows]:
        done = 0
        while done < len(order):
            yield (batch := order[done : done + max(1, tokens // max(lengths[order[done]], 1))])
            done += len(batch)

    def run(tokens: int) -> list[T]:
        with torch.no_grad(), hardware.computing():
            return [result for batch in batches(tokens) for result in work(batch)]

    results, _ = within_memory(run, TOKENS_AT_ONCE[hardware.device.type])
    return [results[place] for place in np.argsort(order)]


def summed(values: Tensor, owners: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add(0, owners, values)
