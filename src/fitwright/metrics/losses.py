"""The smooth loss that stops training and weighs a blend."""

from dataclasses import dataclass

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.metrics.scores import chance_of_truth

# Training rows cannot justify more certainty than this, and one slip must not outweigh all else.
FLOOR = 1e-6


@dataclass(frozen=True)
class Loss:
    """Log loss, squared error or absolute error against fixed truths."""

    objective: str  # "sigmoid", "softmax", "squared" or "absolute"
    truth: Matrix

    def digest(self, predicted: Matrix) -> Matrix:
        """All that the loss needs of a prediction. Linear, so digests blend as predictions do."""
        if self.objective in ("squared", "absolute"):
            return np.asarray(np.clip(predicted - self.truth, -1e12, 1e12), np.float32)
        return chance_of_truth(self.objective, self.truth, predicted).astype(np.float32)

    def of_digests(self, digests: Array) -> Array:
        """A loss for each row, of one digest or of a stack of them."""
        if self.objective == "squared":
            losses = np.square(digests)
        elif self.objective == "absolute":
            losses = np.abs(digests)
        else:
            losses = -np.log(digests + np.float32(FLOOR))
        return np.asarray(losses[..., 0] if losses.shape[-1] == 1 else losses.mean(axis=-1))

    def __call__(self, predicted: Matrix) -> Array:
        return self.of_digests(self.digest(predicted))
