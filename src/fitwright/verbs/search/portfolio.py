"""The candidates that a search tries when the user names none, simplest first."""

from typing import Any

import numpy as np

from fitwright.core.method import Choice
from fitwright.verbs.search.sizing import Shape


def _boosting(shape: Shape, pace: float = 1.0, **options: Any) -> Choice:
    """The larger the job, the fewer rounds it can have, and so the larger each step."""
    rate = float(np.clip(0.05 * (shape.load / 40_000) ** 0.5, 0.04, 0.2)) * pace
    return Choice("gradient-boosting", {"learning_rate": round(min(rate, 0.3), 3), **options})


def _mlp(shape: Shape, **options: Any) -> Choice:
    size = 64 if shape.rows < 3000 else 128 if shape.rows < 10_000 else 256
    return Choice("mlp", {"batch_size": size, **options})


def opening(shape: Shape) -> list[Choice]:
    linear = Choice("ridge" if shape.is_regression else "logistic", {"features": "spline"})
    return [linear, _boosting(shape), _mlp(shape), _boosting(shape, 2, random_thresholds=True)]


def reserve(shape: Shape) -> list[Choice]:
    return [_boosting(shape, 2, leaves=6), _mlp(shape, features="smooth")]
