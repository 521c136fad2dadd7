"""What is known of the options of Fitwright's table methods."""

import math
from collections.abc import Iterator
from dataclasses import replace

from fitwright.learners.tables.catalogue import find
from fitwright.model.record import Step
from fitwright.verbs.diagnose.subject import Direction
from fitwright.verbs.diagnose.subjects.dials import Dial, Family

_PENALTY = Family([Dial("alpha", (1000, 100, 10, 0.1), 10)])
_TREE = Family([Dial("leaf_rows", (100, 30, 10, 3), 10), Dial("depth", (3, 6, 12), 12, math.inf)])
_FOREST = Family([Dial("leaf_rows", (50, 15, 5, 1), 5)], unconstrained={"depth": None})
_PRICE = Dial("c", (0.01, 0.1, 1, 8, 50), 1)

FAMILIES = {
    "ridge": _PENALTY,
    "logistic": _PENALTY,
    "lasso": Family([Dial("alpha", (0.3, 0.05, 0.01, 0.001), 0.01)]),
    "polynomial": Family([*_PENALTY.capacity, Dial("degree", (1, 2, 3), 2)]),
    "sgd-linear": Family(
        patience=[Dial("epochs", (30, 300), 300)], sound={"learning_rate": None}, by_gradient=True
    ),
    "perceptron": Family(patience=[Dial("epochs", (10, 50), 50)], by_gradient=True),
    "qda": Family([Dial("shrinkage", (0.8, 0.3, 0.05, 0.005), 0.05)]),
    "tree": _TREE,
    "chi2-pruned-tree": _TREE,
    "random-forest": _FOREST,
    "extra-trees": _FOREST,
    "knn": Family([Dial("k", (150, 50, 15, 5), 15)]),
    "linear-svm": Family([_PRICE]),
    "kernel-svm": Family([_PRICE, Dial("gamma", (0.001, 0.01, 0.1, 1), 0.1)]),
    "kernel-ridge": Family([Dial("landmarks", (200, 700, 1500), 700)]),
    "adaboost": Family([Dial("depth", (1, 3, 6, 10), 6)]),
    "gradient-boosting": Family(
        [Dial("leaves", (4, 10, 31, 90), 31), Dial("leaf_rows", (100, 30, 10, 3), 10)],
        [Dial("learning_rate", (0.02, 0.05, 0.2), 0.05)],
        sound={"rounds": 5000},
        by_gradient=True,
    ),
    "mlp": Family(
        [Dial("width", (32, 128, 256), 128), Dial("dropout", (0.3, 0.1, 0.02), 0.1)],
        [Dial("learning_rate", (0.001, 0.003, 0.01), 0.003)],
        sound={"rounds": 1000, "depth": 2},
        by_gradient=True,
    ),
}


def varied(step: Step, direction: Direction) -> Iterator[Step]:
    if step.method == "linear" and direction == "smaller":
        yield replace(step, method="ridge")
    if family := FAMILIES.get(step.method):
        settings = vars(find(step.method).options(**step.options))
        for change in family.changes(settings, direction):
            yield replace(step, options=step.options | change)
