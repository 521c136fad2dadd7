"""Nearest neighbours and support vector machines."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fitwright.core.options import option
from fitwright.learners.tables.forms import Kernel, Linear, Neighbours
from fitwright.learners.tables.lesson import BOTH, Lesson, table_method
from fitwright.learners.tables.methods.common import margins_to_odds
from fitwright.model.model import Predictor

FAMILY = "Neighbours, margins"


@dataclass(frozen=True)
class Knn:
    k: int = option(15, "How many neighbours vote.", ge=1)
    distance: Literal["minkowski", "hamming"] = option(
        "minkowski", "hamming counts unequal columns."
    )
    p: float = option(2.0, "The Minkowski power: 1 is Manhattan, 2 is Euclidean.", ge=1)
    by_distance: bool = option(False, "Give nearer neighbours more say.")


@table_method("knn", FAMILY, BOTH, multilabel=True, stores_examples=True)
def knn(options: Knn, lesson: Lesson) -> Predictor:
    """The average target of the k nearest training rows, found with a k-d tree."""
    is_hamming = options.distance == "hamming"
    view = lesson.view("symbols" if is_hamming else "plain")
    power = None if is_hamming else options.p
    form = Neighbours(view.x, lesson.y, lesson.weight, options.k, power, options.by_distance)
    return view.predictor(form, "identity")


@dataclass(frozen=True)
class LinearSvm:
    c: float = option(1.0, "The price of a margin violation; smaller is smoother.", gt=0)
    epsilon: float = option(0.1, "Errors below this many standard deviations are free.", ge=0)


@table_method("linear-svm", FAMILY, BOTH)
def linear_svm(options: LinearSvm, lesson: Lesson) -> Predictor:
    """The widest straight margin, by squared hinge loss, with each class against the rest."""
    from sklearn.svm import LinearSVC, LinearSVR

    view = lesson.view("plain")
    shared = {"C": options.c, "dual": False}  # the primal solver draws no random numbers
    tube = {"epsilon": options.epsilon, "loss": "squared_epsilon_insensitive"}
    x, weights, biases = view.x.astype(float), [], []
    for y in lesson.y.T:
        machine = LinearSVR(**shared, **tube) if lesson.is_regression else LinearSVC(**shared)
        machine.fit(x, y, lesson.weight)
        weights.append(machine.coef_.ravel())
        biases.append(machine.intercept_[0])
    head = Linear(np.column_stack(weights), np.array(biases))
    return view.predictor(margins_to_odds(lesson, head(view.x), head))


@dataclass(frozen=True)
class KernelSvm(LinearSvm):
    kernel: Literal["rbf", "poly"] = option("rbf", "Gaussian or polynomial similarity.")
    gamma: float | None = option(None, "The kernel's scale; 1 / total variance unless set.", gt=0)
    degree: int = option(3, "Of the polynomial kernel.", ge=1)


@table_method("kernel-svm", FAMILY, BOTH, stores_examples=True)
def kernel_svm(options: KernelSvm, lesson: Lesson) -> Predictor:
    """The widest margin in a kernel's space, with each class against the rest."""
    from sklearn.svm import SVC, SVR

    view = lesson.view("plain")
    gamma = options.gamma or 1 / (float(view.x.var(axis=0).sum()) or 1)
    shared = {"C": options.c, "kernel": options.kernel, "gamma": gamma, "degree": options.degree}
    duals, biases = np.zeros(lesson.y.shape), np.zeros(lesson.y.shape[1])
    for place, y in enumerate(lesson.y.T):
        machine = SVR(**shared, epsilon=options.epsilon) if lesson.is_regression else SVC(**shared)
        machine.set_params(coef0=1).fit(view.x, y, lesson.weight)
        duals[machine.support_, place], biases[place] = machine.dual_coef_[0], machine.intercept_[0]
    support = duals.any(axis=1)
    degree = options.degree if options.kernel == "poly" else None
    head = Linear(duals[support], biases)
    head = margins_to_odds(lesson, Kernel(view.x[support], gamma, degree, head)(view.x), head)
    return view.predictor(Kernel(view.x[support], gamma, degree, head))
