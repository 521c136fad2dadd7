"""Rounding so that later weights make up for earlier ones' errors (Frantar et al., 2023)."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch

from fitwright.core.arrays import Array, Matrix
from fitwright.learners.compression.balancing import watched
from fitwright.learners.portable.stored import Feed

DAMPING, BLOCK = 0.05, 32


def spreads_of(model: Any, names: Sequence[str], feeds: Iterable[Feed]) -> dict[str, Matrix]:
    """For each value that linear layers read: how an error in one row of their weights is best
    shared among the later rows."""
    moments: dict[str, Any] = dict.fromkeys(names, 0)
    for name, x in watched(model, names, feeds):
        rows = torch.from_numpy(x).flatten(0, -2)
        moments[name] += rows.T @ rows
    return {name: _spread(moments.pop(name)) for name in names}


def _spread(moments: torch.Tensor) -> Matrix:
    moments.diagonal().add_(DAMPING * moments.diagonal().mean() + 1e-12)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(moments))
    upper = torch.linalg.cholesky(inverse, upper=True)
    return np.asarray((upper / upper.diagonal()[:, None]).numpy())


def compensated(weights: Matrix, spread: Matrix, rounded: Callable[[Array], Array]) -> Matrix:
    """`weights` has a row for each input."""
    left, errors = weights.astype(np.float32), np.zeros(weights.shape, np.float32)
    for start in range(0, len(left), BLOCK):
        left[start : start + BLOCK] -= spread[:start, start : start + BLOCK].T @ errors[:start]
        for row in range(start, min(start + BLOCK, len(left))):
            wanted = left[row] - spread[start:row, row] @ errors[start:row]
            left[row] = rounded(wanted)
            errors[row] = wanted - left[row]
    return left
