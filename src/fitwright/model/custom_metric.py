"""A user's function `f(y_true, y_pred)` as a metric.

Trying it on good and bad predictions shows which way is better, and whether it wants labels or
probabilities, so that scikit-learn's metrics and plain lambdas work as they are.
"""

import inspect
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.errors import FitwrightError
from fitwright.data.target import Classes, Target
from fitwright.metrics.scores import METRICS, Metric, Outcome, Scorer


def custom_metric(function: Callable[..., Any], target: Target, y: Matrix) -> Metric:
    name = getattr(function, "__name__", "custom").strip("<>")
    name = f"custom {name}" if name in METRICS else name
    if isinstance(target, Classes):
        wrong = 1 - y if target.positive else np.roll(y, 1, axis=1)
        doubt = 0.2 / max(2, target.outputs)
        good, bad = (Outcome(target.link, y, 0.8 * guess + doubt, guess) for guess in (y, wrong))
    else:
        truth = target.truth(y)
        good, bad = (Outcome(target.link, truth, guess) for guess in (truth, np.roll(truth, 1)))
    problem = "it gives the same score to right and wrong predictions"
    for uses_decisions in (False, True)[: 1 + isinstance(target, Classes)]:
        metric = Metric(name, target.task, True, _scorer(function, target, uses_decisions))
        try:
            with warnings.catch_warnings(action="ignore"):
                lead = metric(good, np.ones(len(y))) - metric(bad, np.ones(len(y)))
        except Exception as error:  # the user's code may refuse either form in any way
            problem = f"it raised {type(error).__name__}: {error}"
        else:
            if abs(lead) > 0:
                return replace(metric, higher_is_better=lead > 0, uses_decisions=uses_decisions)
    raise FitwrightError(f"Cannot use {name} as a metric, f(y_true, y_pred) -> float: {problem}")


def _scorer(function: Callable[..., Any], target: Target, uses_decisions: bool) -> Scorer:
    takes_weights = False
    with suppress(ValueError):  # a built-in has no signature
        takes_weights = "sample_weight" in inspect.signature(function).parameters

    def arguments(outcome: Outcome) -> tuple[Array, Array]:
        if not isinstance(target, Classes):
            return outcome.truth, outcome.predicted
        if uses_decisions and outcome.decided is not None:
            return target.decode(outcome.truth), target.decode(outcome.decided)
        chances = target.probabilities(outcome.predicted)
        return target.decode(outcome.truth), chances[:, 1] if target.outputs == 1 else chances

    def score(truth: Array, predicted: Array, weight: Array) -> float:
        if (weight == weight[0]).all():
            return float(function(truth, predicted))
        if takes_weights:
            return float(function(truth, predicted, sample_weight=weight))
        evenly = (np.arange(len(weight)) + 0.5) * weight.mean()
        rows = np.searchsorted(np.cumsum(weight), evenly)  # each row about as often as it weighs
        return float(function(truth[rows], predicted[rows]))

    def scorer(outcome: Outcome, weights: Matrix) -> Array:
        truth, predicted = arguments(outcome)
        scores = np.full(min(len(weights), 12), np.nan)  # the function's speed is unknown
        for place, weight in enumerate(weights[: len(scores)]):
            # A resample may lack a class; only the full sample must be accepted.
            with suppress(*[ValueError] * (len(weights) > 1)):
                scores[place] = score(truth, predicted, weight)
        return scores

    return scorer
