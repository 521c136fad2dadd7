"""Boosting: each new tree attends to what the earlier ones got wrong."""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.options import option
from fitwright.learners.tables.encoders.base import encode_all
from fitwright.learners.tables.forest import (
    Forest,
    MedianForest,
    from_scikit_learn,
    narrowed,
    summed,
)
from fitwright.learners.tables.forms import Chain, Linear
from fitwright.learners.tables.lesson import BOTH, Lesson, Round, table_method
from fitwright.learners.tables.methods.common import (
    MULTIPLICATIVE_HELP,
    class_contrast,
    margins_to_odds,
    positive_scale,
)
from fitwright.model.model import Predictor

_this_thread = threading.local()
_OBJECTIVES = {"sigmoid": "binary", "softmax": "multiclass", "squared": "l2", "absolute": "l1"}


@dataclass(frozen=True)
class Boosting:
    rounds: int = option(5000, "The most rounds; training stops when held-out loss does.", ge=1)
    learning_rate: float = option(0.05, "How much of each tree's correction is kept.", gt=0, le=1)
    leaves: int = option(31, "The most leaves in a tree.", ge=2, le=4096)
    leaf_rows: int = option(10, "The fewest rows in a leaf.", ge=1)
    columns: float = option(0.6, "The share of inputs that each tree may use.", gt=0, le=1)
    node_columns: float = option(1.0, "The share of those that each question may use.", gt=0, le=1)
    rows: float = option(0.9, "The share of rows that each tree sees.", gt=0, le=1)
    l2: float = option(1.0, "Penalty on squared leaf values.", ge=0)
    bins: int = option(255, "The most distinct thresholds on one input.", ge=2, le=4096)
    random_thresholds: bool = option(False, "Try one random threshold on each input, not all.")
    combine: bool = option(False, "Add pairs of categories, and differences and ratios of numbers.")
    multiplicative: bool = option(False, MULTIPLICATIVE_HELP)
    smoothing: float = option(0.0, "Imagined rows that pull each node towards its parent.", ge=0)


@table_method("gradient-boosting", "Ensembles", BOTH, stride=12, patience=3)
def gradient_boosting(options: Boosting, lesson: Lesson) -> Iterator[Round]:
    """Trees fitted in turn to the gradient of the loss, by LightGBM."""
    import lightgbm

    view = lesson.view("combined" if options.combine else "trees")
    scale = positive_scale(lesson) if options.multiplicative else None
    settings = {
        "objective": "tweedie" if scale else _OBJECTIVES[lesson.objective],
        "tweedie_variance_power": 1.5,
        "path_smooth": options.smoothing,
        "feature_fraction_bynode": options.node_columns if view.x.shape[1] > 3 else 1.0,
        "num_class": lesson.y.shape[1],
        "learning_rate": options.learning_rate,
        "num_leaves": options.leaves,
        "min_data_in_leaf": min(options.leaf_rows, max(1, len(lesson) // 10)),
        "feature_fraction": options.columns if view.x.shape[1] > 3 else 1.0,
        "bagging_fraction": options.rows if len(lesson) >= 50 else 1.0,
        "bagging_freq": 1,
        "lambda_l2": options.l2,
        "max_bin": options.bins,
        "min_data_in_bin": 3 if len(lesson) >= 200 else 1,
        "extra_trees": options.random_thresholds,
        "max_delta_step": 0 if lesson.is_regression else 5,  # a rare class would otherwise explode
        "bin_construct_sample_cnt": 50_000,
        "feature_pre_filter": False,
        "force_col_wise": True,  # left to itself, LightGBM picks a layout by timing both
        "deterministic": True,
        "seed": lesson.seed,
        "num_threads": lesson.threads,
        "metric": "None",
        "verbosity": -1,
    }
    weight = None if (lesson.weight == 1).all() else lesson.weight
    data = lightgbm.Dataset(
        view.x,
        scale.positive(lesson.labels) if scale else lesson.labels,
        weight=weight,
        params=settings,
    )
    booster = lightgbm.Booster(settings, data)
    if lesson.held_out is not None:
        x = encode_all(view.encoders, lesson.held_out)
        booster.add_valid(lightgbm.Dataset(x, np.zeros(len(x)), data, params=settings), "held out")

    def held_out() -> Matrix:
        """LightGBM keeps these up to date, but shows them only to an evaluation function."""
        shown = []

        def keep(predicted: Any, _: Any) -> tuple[str, float, bool]:
            shown.append(predicted.reshape(len(predicted), -1).copy())
            return "", 0.0, False

        booster.eval_valid(keep)
        return np.asarray(scale.restore(shown[0]) if scale else shown[0])

    def predictor(rounds: int) -> Predictor:
        trees = _trees(booster.model_to_string(rounds), lesson.y.shape[1])
        return view.predictor(Chain(trees, scale) if scale else trees)

    for _ in range(options.rounds):
        _silence_this_thread(lesson.threads)
        booster.update()
        yield Round(partial(predictor, booster.current_iteration()), held_out)


def _silence_this_thread(threads: int) -> None:
    """LightGBM's log level belongs to a thread, and a round may be resumed on any."""
    import lightgbm

    if not getattr(_this_thread, "is_silent", False):
        settings = {"verbosity": -1, "num_threads": threads}
        lightgbm.Dataset(np.zeros((1, 1)), params=settings).construct()
        _this_thread.is_silent = True


def _trees(model: str, outputs: int) -> Forest:
    """LightGBM's text format has a block of `name=values` lines for each tree."""

    def lines(name: str) -> list[str]:
        return re.findall(f"\n{name}=(.*)", model)

    def values(name: str, for_lone_leaf: str) -> Array:
        """A tree of one leaf has no tests; it gets one that leads to the leaf either way."""
        return np.fromstring(" ".join(line or for_lone_leaf for line in lines(name)), sep=" ")

    sizes = np.maximum(np.array(lines("num_leaves"), int), 2)
    leaves = " ".join(line if " " in line else f"{line} {line}" for line in lines("leaf_value"))
    first_leaves = np.cumsum(sizes) - sizes
    roots = first_leaves - np.arange(len(sizes))
    children = np.column_stack([values("left_child", "-1"), values("right_child", "-2")])
    tree = np.repeat(np.arange(len(sizes)), sizes - 1)[:, None]
    thresholds, flags = values("threshold", "0"), values("decision_type", "0").astype(int)
    return Forest(
        roots.astype(np.int32),
        values("split_feature", "0").astype(np.int32),
        narrowed(thresholds),
        # Bit 1: gaps go left. Bit 3: training had gaps; if not, LightGBM reads a gap as zero.
        np.where(flags & 8, flags & 2, thresholds >= 0).astype(bool),
        (children + np.where(children < 0, -first_leaves[tree], roots[tree])).astype(np.int32),
        np.fromstring(leaves, np.float32, sep=" ")[:, None],
        np.arange(len(sizes), dtype=np.int32) % outputs,
        outputs,
    )


@dataclass(frozen=True)
class AdaBoost:
    trees: int = option(100, "The most trees.", ge=1)
    depth: int = option(6, "The depth of each tree; 1 gives stumps.", ge=1)
    learning_rate: float = option(0.5, "Scales each tree's vote.", gt=0)


@table_method("adaboost", "Ensembles", BOTH)
def adaboost(options: AdaBoost, lesson: Lesson) -> Predictor:
    """Trees on rows reweighted towards past mistakes: SAMME for classes, R2 for amounts."""
    from sklearn import ensemble, tree

    view = lesson.view("plain")
    settings = {
        "n_estimators": options.trees,
        "learning_rate": options.learning_rate,
        "random_state": lesson.seed,
    }
    if lesson.is_regression:
        model = ensemble.AdaBoostRegressor(
            tree.DecisionTreeRegressor(max_depth=options.depth), **settings
        )
    else:
        model = ensemble.AdaBoostClassifier(
            tree.DecisionTreeClassifier(max_depth=options.depth), **settings
        )
    model.fit(view.x, lesson.labels, lesson.weight)
    grown = [member.tree_ for member in model.estimators_]
    votes = model.estimator_weights_[: len(grown)]
    if lesson.is_regression:
        forest = summed([from_scikit_learn(each, each.value[:, 0]) for each in grown])
        return view.predictor(MedianForest(forest, votes))
    contrast = class_contrast(lesson)
    ballots = (
        contrast[each.value[:, 0].argmax(axis=1)] * vote
        for each, vote in zip(grown, votes, strict=True)
    )
    forest = summed([from_scikit_learn(*pair) for pair in zip(grown, ballots, strict=True)])
    unchanged = Linear(np.eye(forest.outputs), np.zeros(forest.outputs))
    return view.predictor(Chain(forest, margins_to_odds(lesson, forest(view.x), unchanged)))
