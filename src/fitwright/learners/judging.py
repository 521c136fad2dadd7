"""Choosing among the checkpoints of a training, with a score that the choice cannot flatter."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix

PROGRESS = 3e-4  # a smaller relative fall in loss is not worth a larger model


@dataclass
class Tally:
    """In `unflattered`, each part's rows come from the checkpoint that the others would choose."""

    parts: Array  # of each held-out row
    best: float = np.inf
    unflattered: Any = None
    best_without: Any = np.inf  # for each part, the least loss of the others

    def add(self, predicted: Matrix, losses: Array) -> bool:
        """Whether this checkpoint is the best so far. `losses` are weighted to add up."""
        by_part = np.bincount(self.parts, losses)
        loss, is_first = float(by_part.sum()), self.unflattered is None
        if is_first:
            self.unflattered = predicted.copy()
        improved = loss - by_part < self.best_without * (1 - PROGRESS)
        self.best_without = np.where(improved, loss - by_part, self.best_without)
        rows = improved[self.parts]
        self.unflattered[rows] = predicted[rows]
        if is_best := is_first or loss < self.best * (1 - PROGRESS):
            self.best = loss
        return is_best
