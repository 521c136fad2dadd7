"""Parts that several families share."""

from dataclasses import dataclass

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.learners.tables.forms import Linear
from fitwright.learners.tables.lesson import Lesson
from fitwright.metrics.links import platt


@dataclass(frozen=True)
class NoOptions:
    pass


def class_matrix(lesson: Lesson) -> Matrix:
    """A column for every class, even when there are only two."""
    return lesson.y if lesson.link == "softmax" else np.hstack([1 - lesson.y, lesson.y])


def class_contrast(lesson: Lesson) -> Matrix:
    """Multiplies scores for every class into the scores that the lesson's link takes."""
    return np.eye(lesson.y.shape[1]) if lesson.link == "softmax" else np.array([[-1.0], [1.0]])


def margins_to_odds(lesson: Lesson, margins: Matrix, head: Linear) -> Linear:
    """`head` rescaled so that its margins, given for the training rows, read as log odds."""
    if lesson.is_regression:
        return head
    # Platt's targets stop short of 0 and 1, since training margins overstate certainty.
    count = len(lesson)
    softened = (lesson.y * count + 1) / (count + max(2, lesson.y.shape[1]))
    unit = margins.std() or 1.0
    slope, offset, _ = platt(lesson.link, margins / unit, softened, lesson.weight)
    return Linear(head.weights * slope / unit, head.bias * slope / unit + offset)


def centred(x: Matrix, weight: Array) -> tuple[Matrix, Array]:
    mean = weight.astype(x.dtype) @ x / x.dtype.type(weight.sum())
    return x - mean, mean


def gram(x: Matrix, weight: Array) -> Matrix:
    scaled = x if (weight == 1).all() else x * np.sqrt(weight).astype(x.dtype)[:, None]
    return np.asarray(scaled.T @ scaled, np.float64)
