"""From probabilities to a decision."""

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.metrics.scores import METRICS, Metric, Outcome


@stored("decision")
class Decision:
    """A binary target is positive from its cutoff up; many classes go by probability / cutoff."""

    link: str
    cutoffs: Array
    reason: str

    def __call__(self, predicted: Matrix) -> Matrix:
        if self.link == "sigmoid":
            return np.asarray(predicted >= self.cutoffs, np.float32)
        best = (predicted / self.cutoffs).argmax(axis=1)
        return np.asarray(best[:, None] == np.arange(predicted.shape[1]), np.float32)


def fit_decision(
    metric: Metric, cheapest: float | None, outcome: Outcome, weight: Array
) -> Decision:
    """Where theory gives the best cutoff for calibrated probabilities, it beats a noisy search."""
    link, outputs = outcome.link, outcome.truth.shape[1]
    if cheapest is not None:
        return Decision(link, np.full(outputs, cheapest), "the least expected cost")
    if metric.name == "balanced_accuracy":
        shares = np.maximum(weight @ outcome.truth / weight.sum(), 1 / len(weight))
        return Decision(link, shares, "the best balanced_accuracy")
    if link == "sigmoid" and metric.uses_decisions and metric.name != "accuracy":
        return Decision(link, _searched(metric, outcome, weight), f"the best {metric.name}")
    return Decision(link, np.full(outputs, 0.5), "the likelier class")


def _searched(metric: Metric, outcome: Outcome, weight: Array) -> Array:
    if metric is METRICS["f1"]:
        pairs = zip(outcome.truth.T, outcome.predicted.T, strict=True)
        return np.array([_best_f1(truth, predicted, weight) for truth, predicted in pairs])
    candidates = np.append(0.5, np.quantile(outcome.predicted, np.linspace(0.02, 0.98, 25)))
    decisions = (np.asarray(outcome.predicted >= cutoff, np.float32) for cutoff in candidates)
    outcomes = (Outcome(outcome.link, outcome.truth, outcome.predicted, d) for d in decisions)
    scores = np.array([metric(decided, weight) for decided in outcomes])
    best = np.nan_to_num(scores if metric.higher_is_better else -scores, nan=-np.inf).argmax()
    return np.full(outcome.truth.shape[1], candidates[best])


def _best_f1(truth: Array, predicted: Array, weight: Array) -> float:
    order = np.argsort(-predicted)
    ranked = np.append(predicted[order], 0)
    f1 = 2 * np.cumsum((truth * weight)[order]) / (np.cumsum(weight[order]) + truth @ weight)
    best = int(np.where(np.diff(ranked) < 0, f1, -1).argmax())
    return float((ranked[best] + ranked[best + 1]) / 2)
