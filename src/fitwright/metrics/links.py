"""Between raw scores and probabilities."""

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.metrics.losses import FLOOR


def activate(link: str, scores: Matrix) -> Matrix:
    if link == "identity":
        return scores
    if link == "sigmoid":
        return np.asarray(1 / (1 + np.exp(-np.clip(scores, -60, 60))))
    odds = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -60))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def scores_of(link: str, predicted: Matrix) -> Matrix:
    """The inverse of `activate`, kept finite."""
    if link == "identity":
        return predicted
    logs = np.log(predicted + FLOOR)
    return logs - np.log(np.maximum(1 - predicted, 0) + FLOOR) if link == "sigmoid" else logs


def cross_entropy(link: str, scores: Matrix, y: Matrix, weight: Array) -> tuple[float, Matrix]:
    """The summed log loss, and its gradient with respect to the scores."""
    if link == "sigmoid":
        normaliser = (np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))).sum(axis=1)
        predicted = activate(link, scores)
    else:
        top = scores.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(scores - top, -60))
        total = odds.sum(axis=1, keepdims=True)
        normaliser, predicted = (top + np.log(total))[:, 0], odds / total
    losses = normaliser - np.einsum("ij,ij->i", scores, y)
    return float(np.dot(losses, weight.astype(float))), (predicted - y) * weight[:, None]


def platt(link: str, scores: Matrix, y: Matrix, weight: Array) -> tuple[Array, Array, float]:
    """Slopes and offsets that turn scores into the likeliest probabilities, and the gain in nats.

    Each binary target gets both; many classes share one slope (a temperature). A weak prior pulls
    towards no change, and keeps the slope finite when the classes separate perfectly.
    """
    from scipy.optimize import minimize

    count = scores.shape[1] if link == "sigmoid" else 1
    has_offset = link == "sigmoid"

    def objective(parameters: Array) -> tuple[float, Array]:
        scaled = scores * np.exp(parameters[:count])
        loss, gradient = cross_entropy(link, scaled + parameters[count:], y, weight)
        by_slope = (gradient * scaled).sum(axis=0).reshape(count, -1).sum(axis=1)
        by_offset = gradient.sum(axis=0) if has_offset else [0.0]
        return loss + parameters @ parameters, np.concatenate(
            [by_slope, by_offset]
        ) + 2 * parameters

    start = np.zeros(2 * count)
    bounds = [(-12, 12)] * len(start)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6)
    return np.exp(found.x[:count]), found.x[count:], objective(start)[0] - found.fun
