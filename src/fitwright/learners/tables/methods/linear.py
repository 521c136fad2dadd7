"""Linear models. Those with a penalty yield a round for each strength, from strong to weak."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.options import option
from fitwright.learners.tables.encoders.views import DENSE_HELP, DenseView
from fitwright.learners.tables.forms import Chain, Linear, Products
from fitwright.learners.tables.lesson import BOTH, CLASSIFY, REGRESS, Lesson, Round, table_method
from fitwright.learners.tables.methods.common import (
    MULTIPLICATIVE_HELP,
    NoOptions,
    centred,
    gram,
    in_logarithms,
    margins_to_odds,
)
from fitwright.learners.tables.predictors import Constant
from fitwright.metrics.links import activate, cross_entropy, scores_of
from fitwright.model.model import Predictor

PENALTIES = tuple(1000 / 3.5**step for step in range(11))
MOST_PRODUCTS = 1500
_ALPHA_HELP = "Strength of the penalty; chosen on held-out rows unless set."


@table_method("baseline", "Linear", BOTH, multilabel=True)
def baseline(options: NoOptions, lesson: Lesson) -> Predictor:
    """Always predicts the average, or the share of each class: the score to beat."""
    if lesson.objective == "absolute":
        return Constant(np.quantile(lesson.y, 0.5, 0, weights=lesson.weight, method="inverted_cdf"))
    return Constant(lesson.mean)


@table_method("linear", "Linear", REGRESS)
def linear(options: NoOptions, lesson: Lesson) -> Predictor:
    """Ordinary least squares, solved in closed form."""
    view = lesson.view("plain")
    x, mean = centred(view.x.astype(float), lesson.weight)
    root = np.sqrt(lesson.weight)[:, None]
    weights = np.linalg.lstsq(x * root, (lesson.y - lesson.mean) * root, rcond=1e-6)[0]
    return view.predictor(Linear(weights, lesson.mean - mean @ weights))


@dataclass(frozen=True)
class Penalised:
    alpha: float | None = option(None, _ALPHA_HELP, gt=0)
    features: DenseView = option("plain", DENSE_HELP)


@dataclass(frozen=True)
class Ridge(Penalised):
    multiplicative: bool = option(False, MULTIPLICATIVE_HELP)


@table_method("ridge", "Linear", REGRESS)
def ridge(options: Ridge, lesson: Lesson) -> Iterator[Round]:
    """Least squares with a penalty on the squared weights."""
    view = lesson.view(options.features)
    logged, restore = in_logarithms(lesson, options.multiplicative)
    for form in penalised_path(view.x, logged, _tried(options.alpha)):
        yield Round.of(view.predictor(restore(form, view.x)))


@table_method("logistic", "Linear", CLASSIFY, multilabel=True)
def logistic(options: Penalised, lesson: Lesson) -> Iterator[Round]:
    """Logistic (softmax) regression with a penalty on the squared weights."""
    view = lesson.view(options.features)
    for form in penalised_path(view.x, lesson, _tried(options.alpha)):
        yield Round.of(view.predictor(form))


def _tried(alpha: float | None) -> Sequence[float]:
    return [alpha] if alpha else PENALTIES


def penalised_path(x: Matrix, lesson: Lesson, alphas: Sequence[float]) -> Iterator[Linear]:
    """Minimisers of the lesson's summed loss plus alpha / 2 times the squared weights."""
    x, mean = centred(x, lesson.weight)
    path = _least_squares if lesson.is_regression else _most_likely
    for weights, bias in path(x, lesson, alphas):
        yield Linear(weights.astype(np.float32), bias - mean @ weights)


def _spectrum(x: Matrix, weight: Array) -> tuple[Array, Matrix]:
    """The squared spread of the rows along each principal axis, and those axes."""
    if len(x) >= x.shape[1]:
        spreads, axes = np.linalg.eigh(gram(x, weight))
        return np.maximum(spreads, 0), axes
    scaled = x * np.sqrt(weight)[:, None]
    spreads, mixes = np.linalg.eigh(scaled @ scaled.T)
    kept = spreads > 1e-9 * spreads[-1]
    return spreads[kept], scaled.T @ mixes[:, kept] / np.sqrt(spreads[kept])


def _least_squares(
    x: Matrix, lesson: Lesson, alphas: Sequence[float]
) -> Iterator[tuple[Matrix, Array]]:
    spreads, axes = _spectrum(x, lesson.weight)
    pull = axes.T @ (x.T @ ((lesson.y - lesson.mean) * lesson.weight[:, None]).astype(x.dtype))
    for alpha in alphas:
        yield axes @ (pull / (spreads + alpha)[:, None]), lesson.mean


def _most_likely(
    x: Matrix, lesson: Lesson, alphas: Sequence[float]
) -> Iterator[tuple[Matrix, Array]]:
    """L-BFGS in coordinates where the curvature is nearly even, so that few steps are needed."""
    from scipy.optimize import minimize

    every = 1 + len(x) // max(8000, 10 * x.shape[1])
    spreads, axes = _spectrum(x[::every], lesson.weight[::every])
    axes, weight = axes.astype(x.dtype), lesson.weight.astype(x.dtype)
    # Rows of `point`: a weight along each axis, then the bias.
    point = np.zeros((len(spreads) + 1, lesson.y.shape[1]))
    point[-1] = scores_of(lesson.link, lesson.mean)

    def scores(point: Matrix) -> Matrix:
        return np.asarray(x @ (axes @ point[:-1].astype(x.dtype)) + point[-1].astype(x.dtype))

    def objective(flat: Array, stretch: Matrix, alpha: float) -> tuple[float, Array]:
        point = flat.reshape(len(stretch), -1) * stretch
        loss, pull = cross_entropy(lesson.link, scores(point), lesson.y, weight)
        gradient = np.vstack([axes.T @ (x.T @ pull) + alpha * point[:-1], pull.sum(axis=0)])
        return loss + alpha / 2 * np.square(point[:-1]).sum(), (gradient * stretch).ravel()

    # On a path each solution starts from the last and only needs to be near; a lone one must land.
    stop = {"ftol": 1e-4, "maxiter": 30} if len(alphas) > 1 else {"ftol": 1e-9, "maxiter": 500}
    for alpha in alphas:
        chances = activate(lesson.link, scores(point))
        curvature = float(np.mean(chances * (1 - chances))) + 1e-9
        stretch = (
            np.append(curvature * every * spreads + alpha, curvature * len(x))[:, None] ** -0.5
        )
        start = (point / stretch).ravel()
        found = minimize(objective, start, (stretch, alpha), "L-BFGS-B", jac=True, options=stop)
        point = found.x.reshape(point.shape) * stretch
        yield axes @ point[:-1], point[-1]


@dataclass(frozen=True)
class Lasso:
    alpha: float | None = option(None, _ALPHA_HELP + " In standard deviations of the target.", gt=0)


@table_method("lasso", "Linear", REGRESS, stride=2)
def lasso(options: Lasso, lesson: Lesson) -> Iterator[Round]:
    """Least squares with a penalty on the absolute weights, which sets many to exactly zero."""
    from sklearn import linear_model

    view = lesson.view("plain")
    model = linear_model.Lasso(warm_start=True, precompute=len(lesson) > view.x.shape[1])
    x = np.asfortranarray(view.x, float)
    pull = np.abs(x.T @ ((lesson.y - lesson.mean)[:, 0] * lesson.weight)).max() / len(x) + 1e-12
    for alpha in [options.alpha] if options.alpha else pull * np.geomspace(0.8, 1e-4, 31):
        model.set_params(alpha=alpha).fit(x, lesson.labels, sample_weight=lesson.weight)
        yield Round.of(
            view.predictor(Linear(model.coef_[:, None].copy(), np.array([model.intercept_])))
        )


@dataclass(frozen=True)
class Polynomial:
    degree: int = option(2, "The most inputs multiplied together.", ge=1, le=12)
    alpha: float | None = option(None, _ALPHA_HELP, gt=0)


@table_method("polynomial", "Linear", BOTH)
def polynomial(options: Polynomial, lesson: Lesson) -> Iterator[Round]:
    """Ridge or logistic regression on products of the inputs.

    Where all products would be too many, it multiplies the inputs most related to the target.
    """
    view = lesson.view("plain")
    width = view.x.shape[1]
    count = max(n for n in range(1, width + 1) if math.comb(n + options.degree, n) <= MOST_PRODUCTS)
    related = np.abs(view.x.T @ (lesson.y - lesson.mean)).max(axis=1) / (view.x.std(axis=0) + 1e-9)
    factors = np.sort(np.argsort(-related, kind="stable")[:count])
    degrees = range(2, options.degree + 1)
    products = Products(
        tuple(np.array([*combinations_with_replacement(factors, d)]) for d in degrees)
    )
    x = products(view.x)
    spread = x.std(axis=0, dtype=float) + 1e-6
    for form in penalised_path(x / spread, lesson, _tried(options.alpha)):
        head = Linear(form.weights / spread[:, None], form.bias)
        yield Round.of(view.predictor(Chain(products, head)))


@dataclass(frozen=True)
class Descent:
    epochs: int = option(300, "The most passes over the rows.", ge=1)
    batch_size: int = option(32, "Rows for each step.", ge=1)
    learning_rate: float | None = option(
        None, "Step size; set from the inputs' spread unless given.", gt=0
    )


@table_method("sgd-linear", "Linear", BOTH, multilabel=True, stride=2, patience=4)
def sgd_linear(options: Descent, lesson: Lesson) -> Iterator[Round]:
    """Linear or logistic regression by minibatch gradient descent, with averaged steps."""
    view = lesson.view("plain")
    x, mean = centred(view.x.astype(float), lesson.weight)
    x = np.column_stack([x, np.ones(len(x))])
    # No batch curves more steeply than its rows' mean squared length, so this step is stable.
    lengths = np.square(x).sum(axis=1) * lesson.weight
    rate = options.learning_rate or 1 / (lengths.mean() + lengths.max() / options.batch_size)
    random = np.random.default_rng(lesson.seed)
    weights, averaged = np.zeros((2, x.shape[1], lesson.y.shape[1]))
    steps = 0
    for _ in range(options.epochs):
        for rows in np.array_split(random.permutation(len(x)), -(-len(x) // options.batch_size)):
            errors = activate(lesson.link, x[rows] @ weights) - lesson.y[rows]
            weights -= rate / len(rows) * x[rows].T @ (errors * lesson.weight[rows, None])
            np.clip(weights, -1e9, 1e9, out=weights)  # a rate set too high diverges, but finitely
            steps += 1
            averaged += 3 / (steps + 2) * (weights - averaged)  # later steps count for more
        yield Round.of(
            view.predictor(Linear(averaged[:-1].copy(), averaged[-1] - mean @ averaged[:-1]))
        )


@dataclass(frozen=True)
class Perceptron:
    epochs: int = option(50, "The most passes over the rows.", ge=1)


@table_method("perceptron", "Linear", CLASSIFY, patience=8)
def perceptron(options: Perceptron, lesson: Lesson) -> Iterator[Round]:
    """Rosenblatt's rule: move the weights only after a mistake. Keeps the best epoch."""
    from sklearn import linear_model

    view = lesson.view("plain")
    model = linear_model.Perceptron(random_state=np.random.RandomState(lesson.seed))
    for _ in range(options.epochs):
        model.partial_fit(view.x, lesson.labels, np.unique(lesson.labels), lesson.weight)
        head = Linear(model.coef_.T.copy(), model.intercept_.copy())
        if head.weights.shape[1] < lesson.y.shape[1]:  # two classes are left of several
            head = Linear(head.weights * [-1, 1], head.bias * [-1, 1])
        yield Round.of(view.predictor(margins_to_odds(lesson, head(view.x), head)))
