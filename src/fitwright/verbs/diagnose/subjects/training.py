"""Fitting an estimator and reading its answers. Worker processes import only this module."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix


@dataclass(frozen=True)
class Answers:
    """Amounts; or for each class a probability, a margin or a vote."""

    values: Matrix
    classes: list[Any] | None
    are_probabilities: bool


def fit(estimator: Any, rows: Any, y: Array, settings: dict[str, Any]) -> Any:
    estimator.fit(rows, y, **settings)
    return estimator


def answers(estimator: Any, rows: Any, is_classifier: bool) -> Answers:
    if not is_classifier:
        return Answers(np.asarray(estimator.predict(rows), float).reshape(-1, 1), None, False)
    classes = getattr(estimator, "classes_", None)
    if hasattr(estimator, "predict_proba"):
        chances = estimator.predict_proba(rows)
        if isinstance(chances, list):  # one matrix for each of several targets
            chances = np.column_stack([each[:, -1] for each in chances])
        return Answers(np.asarray(chances, float), _listed(classes), True)
    if hasattr(estimator, "decision_function"):
        margins = np.asarray(estimator.decision_function(rows), float)
        margins = margins if margins.ndim == 2 else np.outer(margins, [-0.5, 0.5])
        return Answers(margins, _listed(classes), False)
    if (labels := np.asarray(estimator.predict(rows))).ndim == 2 and labels.shape[1] > 1:
        return Answers(np.asarray(labels == labels.max(axis=0), float), None, False)
    classes, places = np.unique(labels, return_inverse=True)
    return Answers(np.eye(len(classes))[places.ravel()], classes.tolist(), False)


def _listed(classes: Any) -> list[Any] | None:
    return None if classes is None else [np.asarray(each).tolist() for each in classes]


def trial(
    estimator: Any,
    rows: Any,
    y: Array,
    settings: dict[str, Any],
    asked: list[Any],
    is_classifier: bool,
    keep: bool,
) -> tuple[list[Answers], float, Any]:
    """The answers for each of `asked`, the seconds taken, and the estimator if it is to be kept."""
    started = time.perf_counter()
    fit(estimator, rows, y, settings)
    given = [answers(estimator, each, is_classifier) for each in asked]
    return given, time.perf_counter() - started, estimator if keep else None
