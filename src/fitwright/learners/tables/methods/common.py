"""Parts that several families share."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.learners.tables.forms import Chain, Exponential, Form, Linear
from fitwright.learners.tables.lesson import Lesson
from fitwright.metrics.links import platt

MULTIPLICATIVE_HELP = (
    "For skewed amounts: effects multiply, and large values are expected to vary more."
)


@dataclass(frozen=True)
class NoOptions:
    pass


def class_matrix(lesson: Lesson) -> Matrix:
    """A column for every class, even when there are only two."""
    return lesson.y if lesson.link == "softmax" else np.hstack([1 - lesson.y, lesson.y])


def class_contrast(lesson: Lesson) -> Matrix:
    """Multiplies scores for every class into the scores that the lesson's link takes."""
    return np.eye(lesson.y.shape[1]) if lesson.link == "softmax" else np.array([[-1.0], [1.0]])


def margins_to_odds(
    lesson: Lesson, margins: Matrix, head: Linear, rows: Array | slice = slice(None)
) -> Linear:
    """`head` rescaled so that its margins, given for those rows of the lesson, read as log odds."""
    if lesson.is_regression:
        return head
    # Platt's targets stop short of 0 and 1, since training margins overstate certainty.
    count = len(lesson)
    softened = (lesson.y[rows] * count + 1) / (count + max(2, lesson.y.shape[1]))
    unit = margins.std() or 1.0
    slope, offset, _ = platt(lesson.link, margins / unit, softened, lesson.weight[rows])
    return Linear(head.weights * slope / unit, head.bias * slope / unit + offset)


def positive_scale(lesson: Lesson, margin: float = 0.03) -> Exponential | None:
    """The target as a positive amount that averages 1, from just below its least value."""
    if lesson.objective != "squared":
        return None
    least, mean, most = float(lesson.y.min()), float(lesson.mean[0]), float(lesson.y.max())
    origin = least - margin * (mean - least)
    return Exponential(origin, mean - origin, float(np.log((most - origin) / (mean - origin))))


def in_logarithms(lesson: Lesson, wanted: bool) -> tuple[Lesson, Callable[[Form, Matrix], Form]]:
    """The lesson on a log scale, and the way back for a form, given its training inputs."""
    if not (wanted and (scale := positive_scale(lesson, margin=0.25))):
        return lesson, lambda form, _: form
    amounts = scale.positive(lesson.y)

    def restore(form: Form, x: Matrix) -> Form:
        # The exponential of a mean logarithm is too low; rescale so that the totals agree.
        some = slice(None, None, 1 + len(x) // 3000)
        fitted = scale.positive(scale(form(x[some])))
        shortfall = float(amounts[some].sum() / fitted.sum())
        return Chain(form, replace(scale, unit=scale.unit * shortfall))

    return replace(lesson, y=np.log(amounts)), restore


def centred(x: Matrix, weight: Array) -> tuple[Matrix, Array]:
    mean = weight.astype(x.dtype) @ x / x.dtype.type(weight.sum())
    return x - mean, mean


def gram(x: Matrix, weight: Array) -> Matrix:
    scaled = x if (weight == 1).all() else x * np.sqrt(weight).astype(x.dtype)[:, None]
    return np.asarray(scaled.T @ scaled, np.float64)
