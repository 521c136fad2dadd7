"""What is known of the settings of scikit-learn, LightGBM, XGBoost and CatBoost."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from fitwright.verbs.diagnose.subjects.dials import Dial, Family

LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")
STEP_SIZES = (0.01, 0.03, 0.1, 0.3, 0.7)


@dataclass(frozen=True)
class Scales:
    """Of what the final estimator is given. Many settings mean something only against these."""

    width: int
    variance: float  # of all inputs together
    spread: float  # of an amount; 1 for classes


def family_of(estimator: Any, settings: Mapping[str, Any], scales: Scales) -> Family | None:
    for cls in type(estimator).__mro__:
        if cls.__module__.partition(".")[0] in LIBRARIES:
            name = re.sub("(Classifier|Regressor|Regression)$", "", cls.__name__)
            return _family(name, settings, scales)
    return None


def _times(unit: float, *ladder: float) -> list[float]:
    return [float(f"{unit * rung:.2g}") for rung in ladder]


def _scaled(name: str, unit: float, *ladder: float, unset: float | None = None) -> Dial:
    """A dial whose usual place is at `unit`."""
    return Dial(name, _times(unit, *ladder), _times(unit, 1)[0], unset)


def _family(name: str, settings: Mapping[str, Any], scales: Scales) -> Family | None:
    solving = Family(
        patience=[Dial("max_iter", (100, 1000), 1000), Dial("tol", (1e-2, 1e-4), 1e-4)],
        by_gradient=True,
    )
    match name:
        case "DecisionTree" | "ExtraTree":
            return _trees(settings, (100, 30, 10, 3), 10)
        case "XGBRF":
            return Family([Dial("max_depth", (3, 6, 12), 12, 6)], is_ensemble=True)
        case "RandomForest" | "ExtraTrees":
            extra = [{"n_estimators": 100}] * (settings["n_estimators"] < 50)
            forest = _trees(settings, (50, 15, 5, 1), 5)
            lifted = {**forest.unconstrained, "min_samples_leaf": 1}
            return replace(forest, unconstrained=lifted, extra={"smaller": extra}, is_ensemble=True)
        case "Bagging":
            return Family([Dial("max_samples", (0.2, 0.5, 1.0), 1.0, 1.0)], is_ensemble=True)
        case "AdaBoost":
            dials = [Dial("n_estimators", (15, 50, 200), 50)]
            return Family(dials, [Dial("learning_rate", (0.1, 1.0), 1.0)], is_ensemble=True)
        case "GradientBoosting":
            lifted = _TREE_LIMITS | {"min_samples_split": 2}
            return _boosting(
                "n_estimators", _depth("max_depth", math.inf), _leaf("min_samples_leaf"), lifted
            )
        case "HistGradientBoosting":
            leaves = Dial("max_leaf_nodes", (3, 6, 15, 31, 90), 15, math.inf)
            lifted = {"max_depth": None, "l2_regularization": 0.0}
            return _boosting("max_iter", leaves, _leaf("min_samples_leaf"), lifted)
        case "LGBM":
            leaves = Dial("num_leaves max_leaves", (3, 6, 15, 31, 90), 15)
            lifted = {"max_depth": -1, "reg_alpha": 0.0, "reg_lambda": 0.0, "min_split_gain": 0.0}
            lifted |= {"lambda_l1": 0.0, "lambda_l2": 0.0, "min_child_weight": 0.001}
            rounds = "n_estimators num_iterations num_boost_round"
            return _boosting(rounds, leaves, _leaf("min_child_samples min_data_in_leaf"), lifted)
        case "XGB":
            leaf = Dial("min_child_weight", (30, 5, 1), 5, 1)
            lifted = {"gamma": 0, "reg_alpha": 0, "reg_lambda": 1, "max_leaves": 0}
            return _boosting("n_estimators", _depth("max_depth", 6), leaf, lifted, 0.3)
        case "CatBoost":
            penalty = Dial("l2_leaf_reg reg_lambda", (30, 3), 3, 3)
            rounds = "iterations n_estimators num_boost_round num_trees"
            return _boosting(rounds, _depth("depth max_depth", 6), penalty, {}, 0.03, 1000)
        case "KNeighbors":
            return Family([Dial("n_neighbors", (150, 50, 20, 8, 3), 20)])
        case "SVC" | "SVR" | "NuSVC" | "NuSVR" | "KernelRidge":
            return _kernel(name, settings, scales)
        case "LinearSVC" | "LinearSVR" | "Logistic":
            price = _scaled("C", scales.spread, 1e-3, 0.01, 0.1, 1, 30, 1000)
            unpenalised = settings.get("penalty", "l2") is None
            penalised = [{"penalty": "l2", "C": c} for c in (1.0, 0.03)] * unpenalised
            return replace(
                solving, capacity=[] if unpenalised else [price], extra={"smaller": penalised}
            )
        case "Ridge":
            return Family([Dial("alpha", (1e4, 1000, 100, 10, 1, 0.01), 10)])
        case "Lasso" | "ElasticNet":
            penalty = _scaled("alpha", 0.01 * scales.spread, 30, 5, 1, 0.1, 0.01)
            return replace(solving, capacity=[penalty], by_gradient=False)
        case "Poisson" | "Gamma" | "Tweedie" | "Huber":
            return replace(solving, capacity=[Dial("alpha", (10, 1, 0.1, 1e-3), 0.1)])
        case "SGD" | "Perceptron":
            sound = {"learning_rate": "adaptive", "eta0": 0.01}
            steps = [Dial("eta0", (1e-4, 1e-3, 0.01, 0.1), 0.01)]
            is_used = settings.get("learning_rate") != "optimal"
            penalty = Dial("alpha", (0.3, 0.03, 3e-3, 1e-4), 3e-3)
            return replace(
                solving,
                capacity=[penalty],
                steps=steps * is_used,
                extra={"optimiser": [sound] * (name == "SGD")},
            )
        case "MLP":
            return _network(settings)
        case "QuadraticDiscriminantAnalysis":
            return Family([Dial("reg_param", (0.5, 0.1, 0.01), 0.1)])
        case "PolynomialFeatures":
            return Family(
                extra={"smaller": [{"degree": d} for d in (2, 1) if d < _last(settings["degree"])]}
            )
        case "SelectKBest":
            return Family(unconstrained={"k": "all"})
        case "PCA":
            return Family(unconstrained={"n_components": None})
        case "Linear" | "GaussianNB" | "LinearDiscriminantAnalysis" | "Dummy":
            return Family()
    return None


def _last(degree: Any) -> int:
    return int(degree[-1] if isinstance(degree, tuple) else degree)


_TREE_LIMITS = {"max_leaf_nodes": None, "ccp_alpha": 0.0, "min_impurity_decrease": 0.0}


def _trees(settings: Mapping[str, Any], ladder: tuple[int, ...], usual: int) -> Family:
    lifted = _TREE_LIMITS | {
        "max_depth": None,
        "min_samples_split": 2,
        "min_weight_fraction_leaf": 0.0,
    }
    if isinstance(leaf := settings["min_samples_leaf"], float):  # a share of the rows
        return Family(
            unconstrained=lifted | {"min_samples_leaf": usual},
            extra={"smaller": [{"min_samples_leaf": min(0.4, 4 * leaf)}]},
        )
    deeper = [{"max_depth": 2 * depth + 2}] if (depth := settings["max_depth"]) else []
    return Family(
        [Dial("min_samples_leaf", ladder, usual)],
        unconstrained=lifted | {"min_samples_leaf": min(leaf * 10, usual)},
        extra={"richer": deeper},
    )


def _depth(names: str, unset: float) -> Dial:
    return Dial(names, (2, 4, 6, 9), 4, unset)


def _leaf(names: str) -> Dial:
    return Dial(names, (60, 20, 5), 20)


def _boosting(
    rounds: str,
    size: Dial,
    leaf: Dial,
    lifted: Mapping[str, Any],
    unset_rate: float | None = None,
    unset_rounds: int = 100,
) -> Family:
    return Family(
        [Dial(rounds, (10, 30, 100, 300), 100, unset_rounds), size, leaf],
        [Dial("learning_rate eta", STEP_SIZES, 0.1, unset_rate)],
        unconstrained=lifted,
        by_gradient=True,
        is_ensemble=True,
    )


def _kernel(name: str, settings: Mapping[str, Any], scales: Scales) -> Family:
    scale = 1 / (scales.width * scales.variance or 1)
    unset = scale if settings["gamma"] == "scale" else 1 / scales.width
    dials = [_scaled("gamma", scale, 0.02, 0.2, 1, 4, unset=unset)] * (
        settings["kernel"] != "linear"
    )
    if name == "KernelRidge":
        dials.append(Dial("alpha", (30, 3, 0.3, 0.03), 0.3))
    elif "C" in settings:
        dials.append(_scaled("C", scales.spread, 0.1, 1, 8, 50))
    lifted = (
        {"epsilon": _times(scales.spread, 0.1)[0]}
        if settings.get("epsilon", 0) > scales.spread / 3
        else {}
    )
    curved = [{"kernel": "rbf", "gamma": "scale"}] * (
        settings["kernel"] != "rbf" and name != "KernelRidge"
    )
    return Family(dials, sound={"max_iter": -1}, unconstrained=lifted, extra={"richer": curved})


def _network(settings: Mapping[str, Any]) -> Family:
    layers = settings["hidden_layer_sizes"]
    layers = (layers,) if isinstance(layers, int) else tuple(layers)
    patient = {"max_iter": max(settings["max_iter"], 300)}  # a thin net learns slowly too
    shallow = {"hidden_layer_sizes": layers[:1]}
    shallower = [shallow, shallow | patient] if len(layers) > 2 else []
    is_adam = settings["solver"] == "adam"
    sound = {"solver": "adam", "batch_size": "auto", "learning_rate_init": 0.003}
    step = Dial("learning_rate_init", (3e-4, 0.003, 0.02), 0.003)
    return Family(
        [
            Dial("alpha", (10, 1, 0.1, 1e-3), 0.1),
            Dial("hidden_layer_sizes", ((8,), (64,), (128, 64)), (64,)),
        ],
        [step] * (settings["solver"] != "lbfgs"),
        [Dial("max_iter", (30, 100, 300), 100), Dial("tol", (1e-2, 1e-4), 1e-4)],
        {"activation": "relu"} if settings["activation"] == "identity" else {},
        {"batch_size": "auto"} if is_adam else sound,
        {"optimiser": shallower, "smaller": [{"max_iter": max(10, settings["max_iter"] // 8)}]},
        by_gradient=True,
    )
