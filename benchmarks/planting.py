"""Faults planted in real tables and ordinary scikit-learn pipelines.

A case is kept only if measurement on its test rows bears its label out. Nothing here uses
Fitwright, so the labels are independent of what they judge.
"""

import pickle
import warnings
import zlib
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from runs import WORK

ROWS, LEVELS = 3000, 20
FAULTY, HEALTHY = 0.15, 0.05  # a fault costs at least the first share; health at most the second
QUOTAS = {"healthy": 40, "model-bias": 24, "optimization": 24, "overfitting": 24}
QUOTAS |= {"mismatch": 24, "leakage": 24}

ONE_UNIT = {
    "hidden_layer_sizes": (1,),
    "activation": "tanh",
    "learning_rate_init": 0.02,
    "max_iter": 200,
}
# The family, the planted settings, and the settings of a control without the fault.
UNDERSIZED = {
    "linear model": ("linear", {}, None),
    "heavy penalty": ("linear", {"penalty": 30_000}, {}),
    "firm penalty": ("linear", {"penalty": 1500}, {}),
    "stump": ("tree", {"max_depth": 1}, {"min_samples_leaf": 30}),
    "shallow tree": ("tree", {"max_depth": 3}, {"min_samples_leaf": 30}),
    "shallow forest": ("forest", {"max_depth": 2}, {"min_samples_leaf": 3}),
    "400 neighbours": ("neighbours", {"n_neighbors": 400}, {"n_neighbors": 25}),
    "blunt SVM": ("svm", {"C": 0.05, "gamma": 1e-3}, {}),
    "huge leaves": ("boosting", {"min_child_samples": 600}, {}),
    "one hidden unit": ("mlp", ONE_UNIT, {}),
}
UNTRAINED = {
    "tiny step": ("mlp", {"learning_rate_init": 1e-5}, {}),
    "small step": ("mlp", {"learning_rate_init": 1e-4}, {}),
    "huge step": ("mlp", {"learning_rate_init": 1.0}, {}),
    "one epoch": ("mlp", {"max_iter": 1}, {}),
    "unscaled net": ("mlp", {"scaled": False}, {}),
    "deep sigmoid net": ("mlp", {"hidden_layer_sizes": (16,) * 9, "activation": "logistic"}, {}),
    "unscaled descent": ("descent", {"scaled": False}, {}),
    "creeping descent": ("descent", {"eta0": 1e-6}, {}),
    "creeping boosting": ("boosting", {"learning_rate": 0.001}, {}),
    "slow boosting": ("boosting", {"learning_rate": 0.006}, {}),
}
WIDE_NET = {"hidden_layer_sizes": (128, 64), "alpha": 0, "max_iter": 100}
OVERGROWN = {
    "full tree": ("tree", {}, {"min_samples_leaf": 30}),
    "deep tree": ("tree", {"max_depth": 11}, {"min_samples_leaf": 30}),
    "one neighbour": ("neighbours", {"n_neighbors": 1}, {"n_neighbors": 25}),
    "two neighbours": ("neighbours", {"n_neighbors": 2}, {"n_neighbors": 25}),
    "narrow kernel": ("svm", {"C": 100, "gamma": 5}, {}),
    "eager boosting": ("boosting", {"learning_rate": 0.5, "num_leaves": 63}, {}),
    "long boosting": ("boosting", {"n_estimators": 600, "num_leaves": 31}, {}),
    "free net": ("mlp", WIDE_NET, WIDE_NET | {"alpha": 1, "max_iter": 25}),
    "free polynomial": ("polynomial", {"penalty": 1e-4}, {"penalty": 100}),
}
SOUND = {
    "boosting": ("boosting", {}),
    "gentle boosting": ("boosting", {"num_leaves": 6, "n_estimators": 120}),
    "long gentle boosting": ("boosting", {"num_leaves": 10, "n_estimators": 450}),
    "linear model": ("linear", {}),
    "forest": ("forest", {}),
    "leafy forest": ("forest", {"min_samples_leaf": 4}),
    "svm": ("svm", {}),
    "net": ("mlp", {}),
}
# More or less capacity, a larger or smaller step, longer training.
USUAL_REMEDIES = {
    "max_depth": (5, 12),
    "min_samples_leaf": (2, 30),
    "min_child_samples": (5, 60),
    "n_estimators": (50, 400),
    "n_neighbors": (8, 50),
    "C": (0.05, 10),
    "gamma": ("scale",),
    "alpha": (1e-3, 3),
    "hidden_layer_sizes": ((16,), (128,)),
    "learning_rate_init": (3e-4, 0.01),
    "eta0": (1e-4, 0.01),
    "max_iter": (150,),
    "num_leaves": (6, 40),
}


@dataclass
class Case:
    table: str
    name: str
    label: str
    estimator: object
    train: pd.DataFrame  # the target is "y"
    test: pd.DataFrame
    tuned: float  # the test loss of a well-tuned model without the fault
    deployed: pd.DataFrame | None = None  # where a remedy is scored, if one can apply
    group: str | None = None

    @cached_property
    def faulty(self):
        return loss(fitted(self.estimator, self.train), self.deployed)

    def at_random(self):
        """One of the usual remedies, drawn without a diagnosis, and fitted."""
        random = np.random.default_rng(zlib.crc32(f"{self.table} {self.name}".encode()))
        settings = self.estimator.get_params()
        changes = [
            {path: value}
            for path in settings
            for value in USUAL_REMEDIES.get(path.rpartition("__")[2], ())
        ]
        change = changes[random.integers(len(changes))]
        return fitted(clone(self.estimator).set_params(**change), self.train)


def loss(model, rows):
    """Log loss or squared error."""
    inputs = rows.drop(columns="y")
    if not hasattr(model, "predict_proba"):
        return float(np.mean(np.square(model.predict(inputs) - rows.y)))
    chances = model.predict_proba(inputs)[rows.y.to_numpy()[:, None] == model.classes_]
    return float(-np.log(np.maximum(chances, 1e-6)).mean())


class Plot:
    """One table, ready for planting."""

    def __init__(self, table):
        self.name, self.is_regression = table.name, table.task == "regression"
        frame = pd.read_parquet(table.path).rename(columns={table.target: "y"})
        for name in frame.columns.drop("y"):
            if not pd.api.types.is_numeric_dtype(frame[name]) or frame[name].dtype == bool:
                text = frame[name].astype(str).fillna("none")
                frame[name] = text.where(text.isin(text.value_counts().index[:LEVELS]), "other")
                if text.nunique() > len(text) / 2:  # identifiers and free text
                    del frame[name]
        size = min(ROWS, int(0.7 * len(frame)))
        self.train, test = train_test_split(
            frame, train_size=size, random_state=0, stratify=None if self.is_regression else frame.y
        )
        self.train, self.test = (
            self.train.reset_index(drop=True),
            test[:ROWS].reset_index(drop=True),
        )
        self.random = np.random.default_rng(zlib.crc32(self.name.encode()))

    def estimator(self, family, settings, like=None):
        settings, inputs = dict(settings), (self.train if like is None else like).drop(columns="y")
        scale = [StandardScaler()] * settings.pop("scaled", True)
        numbers = list(inputs.select_dtypes("number"))
        prepare = make_column_transformer(
            (make_pipeline(SimpleImputer(strategy="median"), *scale), numbers),
            (
                OneHotEncoder(handle_unknown="ignore", sparse_output=False),
                [name for name in inputs if name not in numbers],
            ),
        )
        middle = [PolynomialFeatures(2, include_bias=False)] * (family == "polynomial")
        model = make_pipeline(prepare, *middle, self._core(family, settings))
        if self.is_regression and family in ("svm", "mlp", "descent"):
            return TransformedTargetRegressor(model, transformer=StandardScaler())
        return model

    def _core(self, family, settings):
        def either(classifier, regressor, **usual):
            return (regressor if self.is_regression else classifier)(**usual | settings)

        match family:
            case "linear" | "polynomial":
                penalty = settings.pop("penalty", 3)
                if self.is_regression:
                    return linear_model.Ridge(penalty)
                return linear_model.LogisticRegression(C=1 / penalty, max_iter=300)
            case "descent":
                settings |= {} if self.is_regression else {"loss": "log_loss"}
                usual = {"learning_rate": "constant", "eta0": 0.002, "max_iter": 60}
                kinds = linear_model.SGDClassifier, linear_model.SGDRegressor
                return either(*kinds, **usual, random_state=0)
            case "tree":
                kinds = tree.DecisionTreeClassifier, tree.DecisionTreeRegressor
                return either(*kinds, random_state=0)
            case "forest":
                kinds = ensemble.RandomForestClassifier, ensemble.RandomForestRegressor
                return either(*kinds, max_features=0.33, random_state=0)
            case "neighbours":
                return either(neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor)
            case "svm":
                machine = either(svm.SVC, svm.SVR, C=2)
                calibrated = CalibratedClassifierCV(machine, cv=3, ensemble=False)
                return machine if self.is_regression else calibrated
            case "boosting":
                usual = {"n_estimators": 150, "learning_rate": 0.05, "num_leaves": 12}
                return either(LGBMClassifier, LGBMRegressor, **usual, verbose=-1, n_jobs=1)
        usual = {"hidden_layer_sizes": (64,), "alpha": 0.1, "max_iter": 40, "random_state": 0}
        kinds = neural_network.MLPClassifier, neural_network.MLPRegressor
        return either(*kinds, **usual, learning_rate_init=settings.pop("learning_rate_init", 0.003))

    def losses(self, family, settings):
        """On the training rows and on the test rows."""
        return self._losses(family, tuple(settings.items()))

    @cache  # noqa: B019
    def _losses(self, family, settings):
        model = fitted(self.estimator(family, settings), self.train)
        return loss(model, self.train), loss(model, self.test)

    @cached_property
    def best(self):
        """The sound setting that does best on the test rows: a hard yardstick for remedies."""
        return min(SOUND.values(), key=lambda sound: self.losses(*sound)[1])

    @property
    def tuned(self):
        return self.losses(*self.best)[1]

    def case(self, name, label, estimator, train=None, test=None, **more):
        train, test = self.train if train is None else train, self.test if test is None else test
        return Case(self.name, name, label, estimator, train, test, self.tuned, **more)

    @cached_property
    def numbers(self):
        """Those that vary, the one most relied on first."""
        model, inputs = self.model, self.train.drop(columns="y").select_dtypes("number")
        rows = self.train[:1000]

        def shuffled(name):
            return loss(model, rows.assign(**{name: self.random.permutation(rows[name])}))

        return sorted((n for n in inputs if inputs[n].nunique() > 5), key=shuffled, reverse=True)

    @cached_property
    def model(self):
        return fitted(self.estimator(*self.best), self.train)


def fitted(estimator, rows):
    return clone(estimator).fit(rows.drop(columns="y"), rows.y)


def capacity(plot, label, name):
    family, settings, control = (UNDERSIZED | UNTRAINED | OVERGROWN)[name]
    if family == "polynomial" and plot.train.shape[1] > 18:
        return None
    training, test = plot.losses(family, settings)
    sound = ("boosting", {}) if control is None else (family, control)
    control_training, control_test = plot.losses(*sound)
    holds = {
        "model-bias": control_training < training,
        # What the optimiser loses must outweigh what the family lacks.
        "optimization": control_training < training and test > 2 * control_test - plot.tuned,
        "overfitting": training < min(control_training, plot.tuned),
    }
    if holds[label] and control_test < (1 - FAULTY) * test:
        return plot.case(name, label, plot.estimator(family, settings), deployed=plot.test)
    return None


def healthy(plot, label, name):
    if name in SOUND:
        family, settings = SOUND[name]
        rivals = [plot.tuned]
        if family == "forest":  # its gap is no fault, so long as constraining it does not help
            rivals = [plot.losses(family, {"min_samples_leaf": n})[1] for n in (4, 12)]
        is_sound = min(rivals) > (1 - HEALTHY) * plot.losses(family, settings)[1]
        return plot.case(name, label, plot.estimator(family, settings)) if is_sound else None
    train, test, sound = plot.train, plot.test, plot.best
    if name == "useless column moved":
        train = train.assign(batch=plot.random.normal(0, 1, len(train)))
        test = test.assign(batch=plot.random.normal(3, 1, len(test)))
    else:  # noisy targets
        train, test = (rows.assign(y=partly_shuffled(plot, rows.y, 0.4)) for rows in (train, test))
        sound = SOUND["gentle boosting"]
    estimator = plot.estimator(*sound, like=train)
    others = [loss(fitted(plot.estimator(*SOUND[n]), train), test) for n in ("boosting", "net")]
    is_sound = min(others) > (1 - HEALTHY) * loss(fitted(estimator, train), test)
    return plot.case(name, label, estimator, train, test) if is_sound else None


def partly_shuffled(plot, values, share):
    return values.mask(plot.random.random(len(values)) < share, plot.random.permutation(values))


def mismatch(plot, label, name):
    test, train = plot.test.copy(), plot.train
    if name == "class shares":
        if plot.is_regression:
            return None
        counts = test.y.value_counts()
        common = test.y.isin(counts.index[: max(1, len(counts) // 2)])
        test = test[~common | (plot.random.random(len(test)) < 0.25)]
    elif name == "noisier targets":
        test["y"] = partly_shuffled(plot, test.y, 0.25)
    elif not plot.numbers:
        return None
    else:
        values = test[column := plot.numbers[0]]
        test[column] = {
            "new unit": values * 10,
            "offset": values + train[column].std(),
            "lost column": values * np.nan,
            "scrambled column": plot.random.permutation(values),
        }.get(name, values)
        if name == "new population":
            cut = train[column].quantile(0.6)
            train, test = train[train[column] <= cut], test[values > cut]
    if len(test) < 100 or not (plot.is_regression or set(test.y) <= set(train.y)):
        return None
    estimator = plot.estimator(*plot.best)
    model = fitted(estimator, train)
    like_training = plot.test[values <= cut] if name == "new population" else plot.test
    if loss(model, like_training) < (1 - FAULTY - HEALTHY) * loss(model, test):
        return plot.case(name, label, estimator, train, test, deployed=test)
    return None


def leakage(plot, label, name):
    train, test, sound, more = plot.train, plot.test, plot.best, {}
    if name in ("copied rows", "a few copied rows"):
        copies = train.sample(
            int(len(test) * (0.5 if name == "copied rows" else 0.25)), random_state=0
        )
        test, sound = pd.concat([test[len(copies) :], copies], ignore_index=True), SOUND["forest"]
        honest = plot.test
    elif name in ("declared groups", "undeclared groups"):
        (train, test), sound = visits(plot), SOUND["forest"]
        honest = plot.test.assign(patient_id=-1)
        more = {"group": "patient_id"} if name == "declared groups" else {}
    else:
        train, test = (rows.assign(extra=echo(plot, rows.y, name)) for rows in (train, test))
        honest = None
        more = {"deployed": test.assign(extra=plot.random.permutation(test.extra))}
    estimator = plot.estimator(*sound, like=train.drop(columns="patient_id", errors="ignore"))
    model = fitted(estimator, train)
    if loss(model, test) < (1 - FAULTY) * (
        loss(model, honest) if honest is not None else plot.tuned / 1.3
    ):
        return plot.case(name, label, estimator, train, test, **more)
    return None


def visits(plot):
    """Each of some rows becomes a patient with six noisy visits, split at random."""
    rows = plot.train[: len(plot.train) // 4].assign(patient_id=lambda rows: rows.index)
    rows = rows.loc[rows.index.repeat(6)].reset_index(drop=True)
    for name in plot.numbers:
        rows[name] += plot.random.normal(0, 0.05 * rows[name].std(), len(rows))
    return train_test_split(rows, test_size=1 / 3, random_state=0)


def echo(plot, y, name):
    """A column that is known only once the target is."""
    amounts = y if plot.is_regression else pd.Series(np.searchsorted(np.unique(plot.train.y), y))
    noise = plot.random.normal(size=len(y)) * (plot.train.y.std() if plot.is_regression else 1)
    if name == "noisy copy":
        return amounts + 0.05 * noise
    if name == "very noisy copy":
        return amounts + 0.3 * noise
    if plot.is_regression:
        amounts = pd.Series(np.searchsorted(plot.train.y.quantile(np.arange(1, 12) / 12), y))
    return "code " + partly_shuffled(plot, amounts, 0.06).astype(str)


PLANTERS = {
    "healthy": (healthy, [*SOUND, "useless column moved", "noisy targets"]),
    "model-bias": (capacity, list(UNDERSIZED)),
    "optimization": (capacity, list(UNTRAINED)),
    "overfitting": (capacity, list(OVERGROWN)),
    "mismatch": (
        mismatch,
        [
            *("class shares", "noisier targets", "new unit", "offset", "lost column"),
            *("scrambled column", "new population"),
        ],
    ),
    "leakage": (
        leakage,
        [
            *("copied rows", "a few copied rows", "declared groups", "undeclared groups"),
            *("noisy copy", "very noisy copy", "outcome code"),
        ],
    ),
}


def planted(tables):
    """Each label's quota of cases, going round the faults and the tables in a seeded order."""
    path = WORK / f"planted-{zlib.crc32(' '.join(t.name for t in tables).encode())}.pickle"
    if not path.exists():
        plots, cases = [Plot(table) for table in tables], []
        for label, (plant, names) in PLANTERS.items():
            orders = [np.random.default_rng(at).permutation(plots) for at in range(len(names))]
            found = []
            for turn in zip(*orders, strict=True):
                for plot, name in zip(turn, names, strict=True):
                    with warnings.catch_warnings(action="ignore"):
                        if len(found) < QUOTAS[label] and (case := plant(plot, label, name)):
                            found.append(case)
            cases += found
        WORK.mkdir(exist_ok=True)
        path.write_bytes(pickle.dumps(cases))
    return pickle.loads(path.read_bytes())
