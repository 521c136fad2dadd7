"""What each family of table methods claims, against its control, as a mean over three seeds."""

import logging
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import fitwright as fw
from runs import print_table
from tables import listed, parser

SEEDS = range(3)
ENSEMBLES = "bagging random-forest extra-trees adaboost gradient-boosting voting stacking".split()  # noqa: SIM905
TABLES = {table.name: table for table in listed(parser(__doc__).parse_args().data)}


def parts(name, seed):
    return [pd.read_parquet(path) for path in TABLES[name].split(seed)]


@cache
def fitted(name, method, seed):
    train, test = parts(name, seed)
    return fw.fit(
        train, TABLES[name].target, method=method, test=test, seed=seed, options={"folds": 1}
    )


def tested(name, method, metric):
    return np.mean([fitted(name, method, seed).record.test.metrics[metric] for seed in SEEDS])


def descent_gap(seed):
    train, _ = parts("concrete", seed)
    solved = fw.fit(train, "strength", method="linear", seed=seed)
    # Through a recipe, so that early stopping does not end the descent.
    step = replace(solved.recipe.steps[0], method="sgd-linear", rounds=300)
    descended = fw.fit(train, method=replace(solved.recipe, steps=(step,)))
    ours, exact = (model.predictor.form.weights for model in (descended, solved))
    return np.linalg.norm(ours - exact) / np.linalg.norm(exact)


def noise_zeroed(seed, method):
    train, _ = parts("concrete", seed)
    planted = pd.DataFrame(np.random.default_rng(seed).normal(size=(len(train), 40))).add_prefix(
        "zz"
    )
    model = fw.fit(train.join(planted), "strength", method=method, seed=seed)
    return np.mean(model.predictor.form.weights[-40:] == 0)  # inputs are in order of name


def on_thirty_rows(seed, use):
    train, test = parts("phoneme", seed)
    method = fw.method("bayesian-average", use=use)
    model = fw.fit(train[:30], "Class", method=method, test=test, options={"calibrate": False})
    return model.record.test.score.value


def on_random_labels(seed):
    train, test = parts("phoneme", seed)
    random = np.random.default_rng(seed)
    train, test = (rows.assign(Class=random.integers(2, size=len(rows))) for rows in (train, test))
    report = fw.fit(train, "Class", method="stacking", test=test, seed=seed).report()
    return report.metrics["roc_auc"], report.test["metrics"]["roc_auc"]


def mean(function, *arguments):
    return np.mean([function(seed, *arguments) for seed in SEEDS], axis=0)


def leaves(seed, method):
    return len(fitted("telco_churn", method, seed).predictor.form.leaves)


def claims():
    yield (
        "Gradient descent reaches the closed form",
        "concrete, relative distance of weights after 300 epochs",
        mean(descent_gap),
        0,
    )
    yield (
        "Lasso zeroes planted noise (control: ridge)",
        "concrete, share of 40 columns",
        *(mean(noise_zeroed, m) for m in ("lasso", "ridge")),
    )
    yield (
        "Averaging beats the most probable hypothesis",
        "30 rows of phoneme, log loss",
        *(mean(on_thirty_rows, use) for use in ("all", "best")),
    )
    pair = ("chi2-pruned-tree", "tree")
    yield "Pruning gives a smaller tree", "telco_churn, leaves", *(mean(leaves, m) for m in pair)
    yield (
        "Pruning is no worse",
        "telco_churn, accuracy",
        *(tested("telco_churn", m, "accuracy") for m in pair),
    )
    yield (
        "The kernel beats the linear SVM",
        "phoneme, accuracy",
        *(tested("phoneme", m, "accuracy") for m in ("kernel-svm", "linear-svm")),
    )
    for method in ("kernel-svm", "knn"):
        yield (
            f"`{method}` regresses (control: the average)",
            "concrete, RMSE",
            *(tested("concrete", m, "rmse") for m in (method, "baseline")),
        )
    for method in ENSEMBLES:
        for name, metric in (("phoneme", "accuracy"), ("concrete", "rmse")):
            yield (
                f"`{method}` beats one tree",
                f"{name}, {metric}",
                *(tested(name, m, metric) for m in (method, "tree")),
            )
    for kind, score in zip(("headline", "test"), mean(on_random_labels), strict=True):
        yield "Stacking on random labels scores at chance", f"phoneme, {kind} ROC AUC", score, 0.5


logging.getLogger("fitwright").setLevel("WARNING")
print_table(
    ["claim", "data and measure", "method", "control"],
    [
        (claim, measure, f"{ours:.3g}", f"{control:.3g}")
        for claim, measure, ours, control in claims()
    ],
)
