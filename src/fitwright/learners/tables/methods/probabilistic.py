"""Models that say how the data arose, and Bayesian averages over models."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.options import option
from fitwright.learners.tables.encoders.base import encode
from fitwright.learners.tables.encoders.categories import OneHot
from fitwright.learners.tables.forest import single_tree, summed
from fitwright.learners.tables.forms import Chain, Gaussians, Independent, Linear
from fitwright.learners.tables.lesson import CLASSIFY, REGRESS, Lesson, table_method
from fitwright.learners.tables.methods.common import NoOptions, class_contrast, class_matrix, gram
from fitwright.model.model import Predictor

_SHRINKAGE_HELP = "How far each covariance is pulled towards a multiple of the identity."


def _class_moments(x: Matrix, lesson: Lesson) -> tuple[Matrix, Array, Matrix]:
    """Each row's weight in each class, the classes' total weights, and their means."""
    members = class_matrix(lesson) * lesson.weight[:, None]
    totals = members.sum(axis=0)
    return members, totals, members.T @ x / totals[:, None]


def _shrunk(covariance: Matrix, shrinkage: float) -> Matrix:
    floor = shrinkage * np.trace(covariance) / len(covariance) + 1e-9
    return np.asarray((1 - shrinkage) * covariance + floor * np.eye(len(covariance)))


@dataclass(frozen=True)
class Lda:
    shrinkage: float = option(0.001, _SHRINKAGE_HELP, ge=0, le=1)


@table_method("lda", "Probabilistic", CLASSIFY)
def lda(options: Lda, lesson: Lesson) -> Predictor:
    """Linear discriminant analysis: a Gaussian for each class, with one shared covariance."""
    view = lesson.view("plain")
    _, totals, means = _class_moments(view.x, lesson)
    covariance = gram(view.x - means[lesson.labels], lesson.weight) / totals.sum()
    weights = np.linalg.solve(_shrunk(covariance, options.shrinkage), means.T)
    bias = np.log(totals) - (means.T * weights).sum(axis=0) / 2
    contrast = class_contrast(lesson)
    return view.predictor(Linear(weights @ contrast, bias @ contrast))


@dataclass(frozen=True)
class Qda:
    shrinkage: float = option(0.05, _SHRINKAGE_HELP, ge=0, le=1)


@table_method("qda", "Probabilistic", CLASSIFY)
def qda(options: Qda, lesson: Lesson) -> Predictor:
    """Quadratic discriminant analysis: a Gaussian for each class, with its own covariance."""
    view = lesson.view("plain")
    members, totals, means = _class_moments(view.x, lesson)
    whiteners, offsets = [], np.log(totals)
    for place, (weight, mean) in enumerate(zip(members.T, means, strict=True)):
        covariance = gram(view.x[weight > 0] - mean, weight[weight > 0]) / totals[place]
        spreads, axes = np.linalg.eigh(_shrunk(covariance, options.shrinkage))
        whiteners.append(axes / np.sqrt(spreads))
        offsets[place] -= np.log(spreads).sum() / 2
    contrast = Linear(class_contrast(lesson), np.zeros(1))
    return view.predictor(
        Chain(Gaussians(means, np.array(whiteners, np.float32), offsets), contrast)
    )


@dataclass(frozen=True)
class NaiveBayes:
    prior: float = option(
        1.0,
        "Imagined count of each level (Dirichlet) and word (Beta); 0 is maximum likelihood.",
        ge=0,
    )


@table_method("naive-bayes", "Probabilistic", CLASSIFY)
def naive_bayes(options: NaiveBayes, lesson: Lesson) -> Predictor:
    """Columns independent within each class: Gaussian numbers, counted levels and words."""
    view = lesson.view("observed")
    members = class_matrix(lesson) * lesson.weight[:, None]
    totals, prior = members.sum(axis=0), max(options.prior, 1e-12)  # the logarithm needs > 0
    numbers = view.x[:, : lesson.sample.features.numbers.shape[1]].astype(float)
    seen = ~np.isnan(numbers).T @ members + 1e-12
    numbers = np.nan_to_num(numbers)
    means = numbers.T @ members / seen
    variances = np.maximum(np.square(numbers).T @ members / seen - means**2, 0) + 1e-6
    weights, bias = [np.zeros((0, len(totals)))], np.log(totals + prior)
    for encoder in view.encoders[bool(numbers.shape[1]) :]:
        counts = encode(encoder, lesson.sample.features).T @ members
        if isinstance(encoder, OneHot):
            levels = np.bincount(encoder.columns)[encoder.columns, None]
            weights.append(np.log((counts + prior) / (totals + prior * levels)))
        else:  # words, each present or absent
            absent = np.maximum(totals - counts, 0) + prior
            weights.append(np.log((counts + prior) / absent))
            bias += np.log(absent / (totals + 2 * prior)).sum(axis=0)
    form = Independent(means, variances, Linear(np.vstack(weights), bias))
    return view.predictor(Chain(form, Linear(class_contrast(lesson), np.zeros(1))))


@table_method("bayesian-linear", "Probabilistic", REGRESS)
def bayesian_linear(options: NoOptions, lesson: Lesson) -> Predictor:
    """The posterior mean of a linear model, with prior and noise set by maximum evidence."""
    from sklearn.linear_model import BayesianRidge

    view = lesson.view("plain")
    model = BayesianRidge().fit(view.x.astype(float), lesson.labels, lesson.weight)
    return view.predictor(Linear(model.coef_[:, None], np.array([model.intercept_])))


@dataclass(frozen=True)
class BayesianAverage:
    use: Literal["all", "best"] = option(
        "all", "Average all hypotheses, or keep the most probable."
    )
    thresholds: int = option(16, "Thresholds tried on each input.", ge=1)


@table_method("bayesian-average", "Probabilistic", CLASSIFY)
def bayesian_average(options: BayesianAverage, lesson: Lesson) -> Predictor:
    """Every one-question rule, weighted by its posterior probability.

    A hypothesis splits the rows on one input, with a uniform prior over the class shares on each
    side. Inputs are equally likely beforehand, and so are the thresholds of one input.
    """
    from scipy.special import gammaln, softmax

    view = lesson.view("plain")
    members = class_matrix(lesson) * lesson.weight[:, None]
    shares = np.arange(1, options.thresholds + 1) / (options.thresholds + 1)
    questions, lefts, priors = [], [], []
    for feature, column in enumerate(view.x.T):
        cuts = np.unique(np.quantile(column, shares, method="lower"))
        questions += [(feature, cut) for cut in cuts]
        lefts.append((column <= cuts[:, None]) @ members)
        priors += [-np.log(len(cuts))] * len(cuts)
    left = np.vstack(lefts)
    counts = np.maximum(np.stack([left, members.sum(axis=0) - left], axis=1), 0) + 1
    evidence = (gammaln(counts).sum(axis=2) - gammaln(counts.sum(axis=2))).sum(axis=1)
    posterior = softmax(evidence + priors)
    kept = [posterior.argmax()] if options.use == "best" else np.flatnonzero(posterior > 1e-9)
    chances = (counts / counts.sum(axis=2, keepdims=True))[:, :, -lesson.y.shape[1] :]
    stumps = []
    for place in kept:
        column, threshold = (np.array([part]) for part in questions[place])
        leaves = chances[place] * posterior[place] / posterior[kept].sum()
        stumps.append(single_tree(column, threshold, np.zeros(1), np.array([[-1, -2]]), leaves))
    return view.predictor(summed(stumps), "identity")
