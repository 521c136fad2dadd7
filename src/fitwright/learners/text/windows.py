"""Running a net over the windows of many texts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.learners.text.cutting import Cut, as_matrix, by_length
from fitwright.learners.text.stored import TextBlueprint
from fitwright.nets.text.tokens import Tokens
from fitwright.training.hardware import Hardware, within_memory

T = TypeVar("T")
TOKENS_AT_ONCE = {"cpu": 1024, "mps": 8192, "cuda": 32_768}


@dataclass(frozen=True)
class Windows(Cut):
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
        return Tokens(*(torch.from_numpy(each).to(device) for each in self.arrays(places)))

    def through(self, work: Callable[[Tokens, Rows], Iterable[T]], hardware: Hardware) -> list[T]:
        """A result for each window. `work` gets windows of about one length, and their places."""
        return in_batches(
            self.lengths,
            lambda places: work(self.padded(places, hardware.device), places),
            hardware,
        )

    def averaged(self, embed: Callable[[Tokens], Tensor], hardware: Hardware) -> Matrix:
        """A vector for each text."""
        vectors = self.through(lambda x, _: embed(x).float().cpu().numpy(), hardware)
        return self.pooled(np.stack(vectors))


def windows_of(blueprint: TextBlueprint, *columns: Sequence[str]) -> Windows:
    """Of one column, or of two side by side."""
    return Windows.from_texts(blueprint.lexicon, blueprint.window, columns)


def padded(lists: Sequence[Sequence[int]], pad: int, device: torch.device) -> Tensor:
    return torch.from_numpy(as_matrix(lists, pad)).to(device)


def in_batches(lengths: Array, work: Callable[[Rows], Iterable[T]], hardware: Hardware) -> list[T]:
    """A result for each item, in order."""

    def run(tokens: int) -> list[T]:
        with torch.no_grad(), hardware.computing():
            return by_length(lengths, tokens, work)

    return within_memory(run, TOKENS_AT_ONCE[hardware.device.type])[0]


def summed(values: Tensor, owners: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add(0, owners, values)
