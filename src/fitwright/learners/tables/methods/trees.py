"""Single decision trees, and forests of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.options import option
from fitwright.learners.tables.encoders.base import encode_all
from fitwright.learners.tables.forest import Forest, from_scikit_learn, summed
from fitwright.learners.tables.lesson import BOTH, CLASSIFY, Lesson, Round, table_method
from fitwright.model.model import Predictor

_DEPTH_HELP = "The most questions on the way to a leaf."
_LEAF_HELP = "The fewest rows in a leaf."


def grow(lesson: Lesson, x: Matrix, weight: Array, criterion: str, **settings: Any) -> Any:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    if lesson.is_regression:
        return DecisionTreeRegressor(**settings).fit(x, lesson.labels, weight)
    return DecisionTreeClassifier(criterion=criterion, **settings).fit(x, lesson.labels, weight)


def _node_values(tree: Any, lesson: Lesson, prior: float) -> Matrix:
    """Each node's mean target, with `prior` imagined rows of the overall class shares."""
    values = tree.value[:, 0, -lesson.y.shape[1] :]
    if lesson.is_regression:
        return np.asarray(values)
    rows = tree.weighted_n_node_samples[:, None]
    return np.asarray((values * rows + prior * lesson.mean) / (rows + prior))


@dataclass(frozen=True)
class Tree:
    depth: int | None = option(None, _DEPTH_HELP, ge=1)
    leaf_rows: int = option(1, _LEAF_HELP, ge=1)


def _entropy_tree(options: Tree, lesson: Lesson, x: Matrix) -> Any:
    limits = {"max_depth": options.depth, "min_samples_leaf": options.leaf_rows}
    return grow(lesson, x, lesson.weight, "entropy", random_state=lesson.seed, **limits).tree_


@table_method("tree", "Trees", BOTH)
def tree(options: Tree, lesson: Lesson) -> Predictor:
    """One tree, each question chosen by entropy gain (by squared error, for amounts)."""
    view = lesson.view("readable")
    grown = _entropy_tree(options, lesson, view.x)
    return view.predictor(from_scikit_learn(grown, _node_values(grown, lesson, 1)), "identity")


@dataclass(frozen=True)
class PrunedTree(Tree):
    significance: float = option(0.01, "A question stays if its p-value is below this.", gt=0, lt=1)


@table_method("chi2-pruned-tree", "Trees", CLASSIFY)
def chi2_pruned_tree(options: PrunedTree, lesson: Lesson) -> Predictor:
    """An entropy tree, pruned from the leaves up where a chi-squared test finds only chance."""
    from scipy.special import chdtrc

    view = lesson.view("readable")
    grown = _entropy_tree(options, lesson, view.x)
    shares, rows = grown.value[:, 0], grown.weighted_n_node_samples[:, None]
    children = np.column_stack([grown.children_left, grown.children_right])
    expected = shares[:, None] * rows[children]
    deviation = np.square((shares * rows)[children] - expected) / np.maximum(expected, 1e-12)
    freedom = np.maximum(np.count_nonzero(shares, axis=1) - 1, 1)
    is_chance = chdtrc(freedom, deviation.sum(axis=(1, 2))) > options.significance
    is_leaf = children[:, 0] < 0
    for node in np.flatnonzero(~is_leaf & is_chance)[::-1]:  # children come after their parents
        is_leaf[node] = is_leaf[children[node]].all()
    pruned = from_scikit_learn(grown, _node_values(grown, lesson, 1), is_leaf)
    return view.predictor(pruned, "identity")


@dataclass(frozen=True)
class Trees(Tree):
    trees: int = option(200, "The most trees.", ge=1)
    columns: float = option(
        0.4, "The share of inputs that each question chooses among.", gt=0, le=1
    )


@table_method("random-forest", "Ensembles", BOTH, stride=10)
def random_forest(options: Trees, lesson: Lesson) -> Iterator[Round]:
    """Trees on bootstrap samples, each question the best among a random few inputs."""
    return _forest(options, lesson, extra=False)


@table_method("extra-trees", "Ensembles", BOTH, stride=10)
def extra_trees(options: Trees, lesson: Lesson) -> Iterator[Round]:
    """Trees on all rows, each question the best among a few with random thresholds."""
    return _forest(options, lesson, extra=True)


def _forest(options: Trees, lesson: Lesson, extra: bool) -> Iterator[Round]:
    view, random = lesson.view("trees"), np.random.RandomState(lesson.seed)
    held_out = lesson.held_out and encode_all(view.encoders, lesson.held_out)
    trees: list[Forest] = []
    total: Any = 0.0

    def so_far(count: int, total: Matrix) -> Round:
        return Round(
            lambda: view.predictor(summed(trees[:count], 1 / count), "identity"),
            lambda: total / count,
        )

    while len(trees) < options.trees:
        draws = (
            1
            if extra
            else np.bincount(random.randint(len(lesson), size=len(lesson)), minlength=len(lesson))
        )
        grown = grow(
            lesson,
            view.x,
            lesson.weight * draws,
            "gini",
            splitter="random" if extra else "best",
            max_depth=options.depth,
            min_samples_leaf=options.leaf_rows,
            max_features=options.columns,
            random_state=random,
        ).tree_
        values = _node_values(grown, lesson, 0.05)
        trees.append(from_scikit_learn(grown, values))
        if held_out is not None:
            total = total + values[grown.apply(held_out)]
        yield so_far(len(trees), total)
