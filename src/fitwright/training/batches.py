"""Which rows each step learns from. It depends on the step's number alone, so it can resume."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from fitwright.core.arrays import Array, Rows

Batch: TypeAlias = Any  # whatever a loss takes
POOL = 24  # batches that are sorted by length together


@dataclass
class Batches:
    """Every pass is in a new order. A batch runs over into the next pass, so none is short."""

    rows: Rows
    load: Callable[[Rows], Batch]
    size: int  # of a step
    seed: int = 0
    piece: int = 2**62  # the most rows in memory at once; a step adds up its pieces' gradients
    lengths: Array | None = None  # by row; if given, a batch has rows of about one length
    _orders: dict[int, Rows] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self.size = min(self.size, len(self.rows))
        self.piece = min(self.piece, self.size)

    def of_step(self, step: int) -> Rows:
        epoch, start = divmod(step * self.size, len(self.rows))
        rows = self._order(epoch)[start : start + self.size]
        if len(rows) < self.size:
            rows = np.append(rows, self._order(epoch + 1)[: self.size - len(rows)])
        return rows

    def steps_in(self, epochs: float) -> int:
        return int(np.ceil(epochs * len(self.rows) / self.size))

    def epochs_in(self, steps: int) -> float:
        return steps * self.size / len(self.rows)

    def _order(self, epoch: int) -> Rows:
        if epoch not in self._orders:
            random = np.random.default_rng([self.seed, epoch])
            order = random.permutation(self.rows)
            if self.lengths is not None:
                start = -epoch * len(order) % self.size  # the rows that end the last pass's batch
                whole = order[start:][: (len(order) - start) // self.size * self.size]
                pools = np.arange(len(whole)) // (POOL * self.size)
                batches = whole[np.lexsort((self.lengths[whole], pools))].reshape(-1, self.size)
                whole[:] = random.permutation(batches).ravel()
            self._orders = {epoch: order}
        return self._orders[epoch]
