"""Finding out, on small samples, how many rows a method can take in the time it has.

A round cannot be interrupted, so one that would overrun must never be started.
"""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from fitwright.core.budget import cores
from fitwright.data.schema import Features
from fitwright.learners.tables.lesson import Lesson, TableMethod
from fitwright.learners.tables.run import Validation
from fitwright.model.model import Predictor

FIRST_ROWS = 300
GROWTH = 3
ROWS_TIMED = 128


def rows_within(
    seconds: float, method: TableMethod, options: Any, validation: Validation
) -> int | None:
    """The most training rows for which the first round fits in `seconds`; None if all do."""
    lesson, total = validation.lessons[0], len(validation.lessons[-1])
    if total <= GROWTH * FIRST_ROWS:
        return None
    each = max(seconds, 0) / math.ceil(len(validation.lessons) / cores())
    _first_round(method, options, lesson, 30)  # pays for imports, which would spoil a timing
    rows, previous = FIRST_ROWS, None
    while True:
        taken = _first_round(method, options, lesson, rows)
        # Fixed costs hide the true growth on a small sample, so trust it only one step ahead.
        measured = float(np.clip(math.log(taken / previous, GROWTH), 1, 3)) if previous else 1.5
        power = measured if total <= rows * GROWTH**2 else max(measured, 2)
        if taken * (total / rows) ** power <= each:
            return None
        if taken * GROWTH**measured > each / 3 or rows * GROWTH >= total:
            affordable = int(rows * (each / taken) ** (1 / measured))
            return max(FIRST_ROWS, affordable) if affordable < total else None
        rows, previous = rows * GROWTH, taken


def _first_round(method: TableMethod, options: Any, lesson: Lesson, rows: int) -> float:
    """Seconds to train on that many rows, and then to predict all the held-out ones."""
    assert lesson.held_out is not None
    started = time.perf_counter()
    predictor = next(
        method.train(options, replace(lesson.at_most(rows), held_out=None))
    ).predictor()
    training = time.perf_counter() - started
    return training + seconds_for_a_row(predictor, lesson.held_out) * len(lesson.held_out)


def seconds_for_a_row(predictor: Predictor, features: Features) -> float:
    predictor(features.take(slice(1)))  # the first call builds what the later ones reuse
    rows = features.take(slice(ROWS_TIMED))
    started = time.perf_counter()
    predictor(rows)
    return (time.perf_counter() - started) / len(rows)
