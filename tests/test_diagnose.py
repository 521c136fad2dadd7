"""Each verdict on a planted fault, beside a control without it."""

import json
import pickle
import time

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge, SGDRegressor
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fitwright as fw
from cases import measurements

TRAIN, TEST = measurements(), measurements(seed=1)
CURVED = measurements(curved=True)
CLASSES, TEST_CLASSES = (rows.assign(y=np.where(rows.y > 1, "yes", "no")) for rows in (TRAIN, TEST))


def inputs(rows):
    return rows.drop(columns="y")


def note(found, kind):
    return next(finding for finding in found.findings if finding.kind == kind)


def kinds(found):
    return {finding.kind for finding in found.findings}


def error(model, rows):
    return mean_squared_error(rows.y, model.predict(inputs(rows)))


def assert_code_gives_the_repair(found, estimator, rows):
    exec(found.remedy.code, scope := {"estimator": estimator})
    made = scope["model"].fit(inputs(rows), rows.y)
    repaired = pickle.loads(pickle.dumps(found.repaired))
    np.testing.assert_allclose(made.predict(inputs(rows)), repaired.predict(inputs(rows)), 1e-6)


UNSCALED = TRAIN.assign(a=TRAIN.a * 1000)
FAULTS = {
    "a line through a curve": ("model-bias", Ridge(), CURVED),
    "a heavy penalty": ("model-bias", Ridge(1e5), TRAIN),
    "unscaled neighbours": ("model-bias", KNeighborsRegressor(20), UNSCALED),
    "a tiny step": ("optimization", LGBMRegressor(learning_rate=1e-3, verbose=-1), CURVED),
    "unscaled descent": ("optimization", SGDRegressor(random_state=0), UNSCALED),
    "a deep sigmoid net": (
        "optimization",
        MLPRegressor(
            hidden_layer_sizes=(8,) * 8,
            activation="logistic",
            max_iter=40,
            learning_rate_init=0.003,
            random_state=0,
        ),
        TRAIN,
    ),
    "a full tree": ("overfitting", DecisionTreeRegressor(random_state=0), TRAIN),
    "one neighbour": ("overfitting", KNeighborsRegressor(1), TRAIN),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_named_proven_and_repaired(name):
    verdict, estimator, rows = FAULTS[name]
    before = repr(estimator), rows.copy()
    found = fw.diagnose(estimator, rows[:500], "y")
    fault = found.findings[0]
    assert found.verdict == fault.kind == verdict
    assert fault.picture and fault.remedy.experiment.gain > 0.1 and fault.experiment.low > 0
    faulty = clone(estimator).fit(inputs(rows[:500]), rows.y[:500])
    assert error(found.repaired, rows[500:]) < 0.8 * error(faulty, rows[500:])
    assert_code_gives_the_repair(found, estimator, rows[:500])
    assert repr(estimator) == before[0] and rows.equals(before[1])
    assert not hasattr(estimator, "n_features_in_")


@pytest.mark.parametrize(
    ("estimator", "rows"),
    [
        (Ridge(), TRAIN),
        (Ridge(), TRAIN.assign(y=np.random.default_rng(0).permutation(TRAIN.y))),
        (RandomForestRegressor(50, max_features=0.5, random_state=0), CURVED),
        (LogisticRegression(class_weight="balanced"), CLASSES),
        (LinearSVC(), CLASSES),
    ],
    ids=["right family", "pure noise", "a forest's gap", "weighted classes", "margins"],
)
def test_a_sound_model_is_healthy(estimator, rows):
    found = fw.diagnose(estimator, rows[:500], "y", test=rows[500:])
    assert found.verdict == "healthy" and not found.is_fault
    assert found.repaired is None


def test_too_few_rows_are_inconclusive():
    assert fw.diagnose(Ridge(), TRAIN[:30], "y").verdict == "inconclusive"


def test_the_test_labels_do_not_choose_the_remedy():
    tree = DecisionTreeRegressor(random_state=0)
    codes = {fw.diagnose(tree, TRAIN, "y", test=rows).remedy.code for rows in (TEST, inputs(TEST))}
    assert len(codes) == 1


class Memory(RegressorMixin, BaseEstimator):
    """Has no settings that a diagnosis could know, and tells what it was fitted on."""

    seen = ()

    def fit(self, X, y, sample_weight=None):  # noqa: N803
        Memory.seen += ((X, sample_weight),)
        self.inner_ = KNeighborsRegressor(1).fit(X, y)
        return self

    def predict(self, X):  # noqa: N803
        return self.inner_.predict(X)


class Weightless(Memory):
    def fit(self, X, y):  # noqa: N803
        return super().fit(X, y)


def test_an_unknown_estimator_gets_the_experiments_that_need_no_settings():
    found = fw.diagnose(Weightless(), TRAIN, "y")
    assert found.verdict == "overfitting" and "Bagging" in found.findings[0].remedy.code


def test_group_and_weight_govern_every_fit_and_are_not_inputs():
    rows = TRAIN.assign(site=np.arange(len(TRAIN)) // 8, w=1 + np.arange(len(TRAIN)) % 3)
    Memory.seen = ()
    fw.diagnose(Memory(), rows, "y", group="site", weight="w")
    frames = [(x, w) for x, w in Memory.seen if hasattr(x, "columns") and len(x) == 600]
    assert len(frames) == 4
    for x, weight in frames:
        assert list(x) == list(inputs(TRAIN))
        assert (rows.site[x.index].value_counts() == 8).all()
        np.testing.assert_array_equal(weight, rows.w[x.index])


def test_with_an_order_every_fold_trains_on_the_past():
    Memory.seen = ()
    fw.diagnose(Memory(), TRAIN.assign(day=range(len(TRAIN))), "y", order="day")
    whole = [x.index for x, _ in Memory.seen if hasattr(x, "columns") and len(x) >= 400]
    assert len(whole) == 4 and all(rows.max() == len(rows) - 1 for rows in whole)


def test_a_remedy_must_serve_the_metric():
    def rough_guess(truth, predicted):
        return float(np.mean(np.abs(truth - predicted) > 1e9) + (truth == predicted).mean())

    assert fw.diagnose(Ridge(), CURVED, "y", metric="mae").findings[0].remedy.scores[0] == "mae"
    assert fw.diagnose(Ridge(), CURVED, "y", metric=rough_guess).verdict == "healthy"


class Sleeper(RegressorMixin, BaseEstimator):
    def fit(self, X, y):  # noqa: N803
        time.sleep(1)
        return self

    def predict(self, X):  # noqa: N803
        return np.zeros(len(X))


def test_a_model_too_slow_for_the_time_is_inconclusive():
    assert fw.diagnose(Sleeper(), TRAIN, "y", time=1).verdict == "inconclusive"


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: (inputs(rows).to_numpy(), rows.y.to_numpy()),
        lambda rows: (sparse.csr_array(inputs(rows).to_numpy()), rows.y),
        lambda rows: (pl.from_pandas(inputs(rows)), rows.y),
    ],
    ids=["array", "sparse", "polars"],
)
def test_the_estimator_gets_its_rows_in_the_form_that_they_came_in(form):
    train, test = (form(rows.assign(copy=2 * rows.y)) for rows in (TRAIN, TEST))
    found = fw.diagnose(Ridge(), train, test=test)
    assert found.verdict == "leakage"
    assert 0.8 < mean_squared_error(test[1], found.repaired.predict(test[0])) < 1.3


def test_a_pipeline_reads_a_file_and_keeps_its_labels(tmp_path):
    CLASSES.assign(kind=np.where(TRAIN.a > 0, "p", "q")).to_csv(tmp_path / "rows.csv", index=False)
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    found = fw.diagnose(
        make_pipeline(encoder, DecisionTreeClassifier()), tmp_path / "rows.csv", "y"
    )
    assert found.verdict == "overfitting"
    new = inputs(TEST_CLASSES).assign(kind=np.where(TEST.a > 0, "p", "q"))
    assert list(found.repaired.classes_) == ["no", "yes"]
    assert log_loss(TEST_CLASSES.y, found.repaired.predict_proba(new)) < 0.45


def test_a_narrow_kernel_overfits_though_it_gives_no_probabilities():
    assert fw.diagnose(SVC(gamma=30), CLASSES, "y").verdict == "overfitting"


def test_a_fitted_search_is_examined_through_its_winner_and_its_luck():
    search = GridSearchCV(Ridge(), {"alpha": [0.1, 1, 10]}).fit(inputs(TRAIN), TRAIN.y)
    found = fw.diagnose(search, TRAIN, "y")
    assert found.verdict == "healthy" and note(found, "flattery").figures["candidates"] == 3
    search = GridSearchCV(Ridge(), {"alpha": [1e4, 1e5]}).fit(inputs(TRAIN), TRAIN.y)
    assert_code_gives_the_repair(fw.diagnose(search, TRAIN, "y"), search, TRAIN)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Ridge, "the class Ridge"),
        ([], "a list"),
        (Ridge(), "cannot be fitted.*could not convert"),
    ],
)
def test_what_cannot_be_diagnosed_is_refused(model, message):
    with pytest.raises(fw.FitwrightError, match=message):
        fw.diagnose(model, TRAIN.assign(word=["p", "q"] * 400), "y")


def test_the_notes_find_what_was_planted():
    rows = TRAIN.copy()
    rows.loc[[10, 20], "y"] += 30
    assert set(note(fw.diagnose(Ridge(), rows, "y"), "wrong-labels").rows) == {11, 21}
    noise = np.random.default_rng(5).normal(0, 3, len(rows))
    found = fw.diagnose(Ridge(), TRAIN.assign(y=TRAIN.y + noise * (TRAIN.e > 0.8)), "y")
    assert note(found, "weak-segments").columns[0] == "e"
    assert not {"weak-segments", "imbalance", "negative-r2"} & kinds(
        fw.diagnose(Ridge(), TRAIN, "y")
    )
    rare = TRAIN.assign(y=TRAIN.y > TRAIN.y.quantile(0.9))
    assert note(fw.diagnose(LogisticRegression(), rare, "y"), "imbalance").figures[
        "majority"
    ] == pytest.approx(0.9)


def test_variance_and_the_learning_curve_agree_with_theory():
    """On pure noise, one neighbour doubles the error, half of it variance, however many rows."""
    found = fw.diagnose(
        KNeighborsRegressor(1), TRAIN.assign(y=np.random.default_rng(2).normal(size=800)), "y"
    )
    parts = note(found, "bias-and-variance").figures
    assert parts["variance"] == pytest.approx(1, abs=0.25) == parts["bias_and_noise"]
    assert note(found, "learning-curve").figures["gain_from_doubling"] < 0.05
    assert note(found, "negative-r2").figures["r2"] == pytest.approx(-1, abs=0.25)
    exact = TRAIN[["a", "b"]].assign(y=np.sin(TRAIN.a) * TRAIN.b)
    assert (
        note(fw.diagnose(KNeighborsRegressor(1), exact, "y"), "learning-curve").figures[
            "gain_from_doubling"
        ]
        > 0.2
    )


def test_a_report_keeps_the_users_text_as_text():
    rows = TRAIN.assign(**{"<b>x</b>\x1b": TRAIN.y * 2})
    found = fw.diagnose(Ridge(), rows, "y")
    assert "<b>x" not in found.to_html() and "\x1b" not in str(found)
    assert json.loads(found.to_json())["verdict"] == "leakage"


def test_several_targets():
    rows = CURVED.assign(y=CURVED.y > 2, z=CURVED.a + CURVED.e > 0)
    found = fw.diagnose(DecisionTreeClassifier(max_depth=1), rows, ["y", "z"])
    assert found.verdict == "model-bias"
    assert (found.repaired.predict(rows[list("abcde")]) == rows[["y", "z"]]).mean(axis=None) > 0.85
