"""Which rows each step learns from. It depends on the step's number alone, so it can resume."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from fitwright.core.arrays import Rows

Batch: TypeAlias = Any  # whatever a loss takes


@dataclass
class Batches:
    """Every pass is in a new order. A batch runs over into the next pass, so none is short."""

    rows: Rows
    load: Callable[[Rows], Batch]
    size: int  # of a step
    seed: int = 0
    piece: int = 2**62  # the most rows in memory at once; a step adds up its pieces' gradients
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
            self._orders = {epoch: np.random.default_rng([self.seed, epoch]).permutation(self.rows)}
        return self._orders[epoch]
