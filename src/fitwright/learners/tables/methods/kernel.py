"""Kernel ridge regression that learns which directions matter.

Each round refits after stretching the inputs along the average outer product of the last fit's
gradients, as in the recursive feature machines of Radhakrishnan et al. (2024).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.options import option
from fitwright.data.splits import Fold
from fitwright.learners.tables.encoders.views import DENSE_HELP, DenseView
from fitwright.learners.tables.forms import Chain, Form, Landmarks, Linear
from fitwright.learners.tables.lesson import BOTH, Lesson, Round, table_method
from fitwright.learners.tables.methods.common import (
    MULTIPLICATIVE_HELP,
    centred,
    gram,
    in_logarithms,
    margins_to_odds,
)

PENALTIES = (3.0, 0.5, 0.1, 0.02, 0.004, 0.0005)
NEIGHBOURS = 3
ROWS_FOR_GRADIENTS = 2000


@dataclass(frozen=True)
class KernelRidge:
    landmarks: int = option(700, "The most points that similarity is measured to.", ge=1, le=10_000)
    reach: float = option(2.0, "The kernel's width, in typical distances between rows.", gt=0)
    rounds: int = option(5, "The most refits; the first treats all inputs alike.", ge=1)
    stretch: float = option(0.35, "How boldly the inputs are stretched; 0.5 is fully.", gt=0, le=1)
    diagonal: bool = option(False, "Stretch each input alone, without mixing them.")
    features: DenseView = option("smooth", DENSE_HELP)
    multiplicative: bool = option(False, MULTIPLICATIVE_HELP)


@table_method("kernel-ridge", "Neighbours, margins", BOTH, multilabel=True, patience=1)
def kernel_ridge(options: KernelRidge, lesson: Lesson) -> Iterator[Round]:
    """Least squares on Laplace similarities to landmarks, with a learned distance.

    Each landmark is the mean of a few neighbouring rows, so the model holds no training row.
    """
    view, random = lesson.view(options.features), np.random.default_rng(lesson.seed)
    logged, restore = in_logarithms(lesson, options.multiplicative)
    x, mean = centred(view.x, lesson.weight)
    y = (logged.y - logged.mean).astype(np.float32)
    landmarks = _local_means(x, options.landmarks, random)
    # The penalty, and the scale from margins to odds, are chosen on rows held back from the fit.
    everything = np.arange(len(x))
    (fold,) = lesson.sample.splitter.folds(1, lesson.seed, 1 / 6) or [Fold(everything, everything)]
    stretch = np.eye(x.shape[1], dtype=np.float32)
    for _ in range(options.rounds):
        mapped = x @ stretch
        unit = options.reach * np.sqrt(2 * np.median(np.square(mapped).sum(axis=1))) + 1e-6
        stretch, mapped = stretch / unit, mapped / unit
        points = landmarks @ stretch
        similarities = _similarities(mapped, points)
        weights, bias, trial = _solve(
            similarities, _similarities(points, points), y, lesson.weight, fold
        )
        head = Linear(weights.astype(np.float32), bias + logged.mean)
        head = margins_to_odds(lesson, trial + logged.mean, head, fold.valid)
        form: Form = Chain(Landmarks(Linear(stretch, -mean @ stretch), points), head)
        yield Round.of(view.predictor(restore(form, view.x)))
        some = random.permutation(len(x))[:ROWS_FOR_GRADIENTS]
        outer = (
            stretch
            @ _gradient_products(mapped[some], points, similarities[some], weights)
            @ stretch.T
        )
        spreads, axes = np.linalg.eigh(np.diag(np.diag(outer)) if options.diagonal else outer)
        lengths = np.maximum(spreads / (spreads[-1] + 1e-30), 1e-12) ** options.stretch
        stretch = (axes * lengths)[:, lengths > 0.01 * lengths[-1]].astype(np.float32)


def _squared_distances(x: Matrix, points: Matrix) -> Matrix:
    squares = x @ (-2 * points.T)
    squares += np.square(x).sum(axis=1)[:, None]
    squares += np.square(points).sum(axis=1) + 1e-6
    return np.asarray(np.abs(squares, out=squares))


def _similarities(x: Matrix, points: Matrix) -> Matrix:
    """What `Landmarks` computes, in the float32 that suffices for training."""
    values = _squared_distances(x, points)
    return np.asarray(np.exp(np.negative(np.sqrt(values, out=values), out=values), out=values))


def _local_means(x: Matrix, count: int, random: np.random.Generator) -> Matrix:
    pool = np.unique(x[random.permutation(len(x))[: 4 * count]], axis=0)
    seeds = pool[random.permutation(len(pool))[:count]]
    size = min(NEIGHBOURS, len(pool))
    nearest = np.argpartition(_squared_distances(seeds, pool), size - 1, axis=1)[:, :size]
    # Extra weight on the seed, one of the nearest itself, keeps close rows' landmarks apart.
    return np.asarray(0.25 * seeds + 0.75 * pool[nearest].mean(axis=1))


def _solve(
    k: Matrix, among: Matrix, y: Matrix, weight: Array, fold: Fold
) -> tuple[Matrix, Array, Matrix]:
    """Weights and bias from all rows, and the held-back rows' predictions from the rest."""
    from scipy.linalg import cho_factor, cho_solve

    k, mean = centred(k, weight)
    pull = (y * weight[:, None]).astype(np.float32)
    back, rest = fold.valid, np.setdiff1d(np.arange(len(k)), fold.train, True)
    squares, sums = gram(k[fold.train], weight[fold.train]), k[fold.train].T @ pull[fold.train]

    def solved(alpha: float) -> Matrix:
        rounding = 2e-7 * np.trace(squares) + 1e-6 * alpha  # of float32 sums
        while True:
            system = squares + alpha * among
            system[np.diag_indices_from(system)] += rounding
            try:
                factor = cho_factor(system, overwrite_a=True)
            except np.linalg.LinAlgError:
                rounding *= 30
            else:
                return np.asarray(cho_solve(factor, sums, check_finite=False))

    least, best, trial = np.inf, PENALTIES[0], y[back]
    for alpha in PENALTIES:
        predicted = k[back] @ solved(alpha).astype(np.float32)
        if (error := weight[back] @ np.square(predicted - y[back]).sum(axis=1)) > least:
            break
        least, best, trial = error, alpha, predicted
    squares += gram(k[rest], weight[rest])
    sums += k[rest].T @ pull[rest]
    weights = solved(best)
    return weights, -mean @ weights, trial


def _gradient_products(x: Matrix, points: Matrix, similarities: Matrix, weights: Matrix) -> Matrix:
    slopes = similarities / np.maximum(-np.log(similarities + 1e-30), 1e-2)
    total = np.zeros((x.shape[1], x.shape[1]))
    for column in weights.T[:12].astype(np.float32):
        gradients = slopes @ (points * column[:, None]) - (slopes @ column)[:, None] * x
        total += gradients.T @ gradients
    return total
