"""Each method against a reference implementation or a control."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from sklearn import (
    datasets,
    discriminant_analysis,
    ensemble,
    linear_model,
    naive_bayes,
    neighbors,
    svm,
    tree,
)
from sklearn.metrics import log_loss

import fitwright as fw
from cases import customers, features_of, lesson_of, trained, undiagnosed
from fitwright.learners.tables.catalogue import find
from fitwright.learners.tables.encoders.base import encode_all
from fitwright.learners.tables.methods import mlp
from fitwright.metrics.links import activate


def standardised(x):
    return (x - x.mean(axis=0)) / x.std(axis=0)


@pytest.fixture
def amounts():
    x, y = datasets.make_regression(
        300, 8, n_informative=3, noise=20, shuffle=False, random_state=0
    )
    return standardised(x), standardised(y)


def classes(count):
    x, y = datasets.make_classification(
        300, 6, n_informative=5, n_redundant=0, n_classes=count, random_state=0
    )
    return standardised(x), y


WEIGHT = np.random.default_rng(0).uniform(0.2, 1.8, 300)
WEIGHT /= WEIGHT.mean()


@pytest.mark.parametrize(
    ("name", "options", "reference"),
    [
        ("linear", {}, linear_model.LinearRegression()),
        ("ridge", {"alpha": 30}, linear_model.Ridge(30)),
        ("lasso", {"alpha": 0.1}, linear_model.Lasso(0.1)),
        ("bayesian-linear", {}, linear_model.BayesianRidge()),
        ("kernel-svm", {"gamma": 0.1}, svm.SVR(gamma=0.1)),
        (
            "kernel-svm",
            {"gamma": 0.1, "kernel": "poly"},
            svm.SVR(gamma=0.1, kernel="poly", coef0=1),
        ),
        ("tree", {"depth": 3}, tree.DecisionTreeRegressor(max_depth=3)),
        (
            "adaboost",
            {"trees": 10, "depth": 2, "learning_rate": 1},
            ensemble.AdaBoostRegressor(
                tree.DecisionTreeRegressor(max_depth=2), n_estimators=10, random_state=0
            ),
        ),
    ],
)
def test_regressors_match_scikit_learn(name, options, reference, amounts):
    x, y = amounts
    ours = trained(name, lesson_of(x, y, WEIGHT), **options)(features_of(x))[:, 0]
    np.testing.assert_allclose(ours, reference.fit(x, y, WEIGHT).predict(x), atol=2e-3)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    ("name", "options", "reference"),
    [
        ("logistic", {"alpha": 2}, linear_model.LogisticRegression(C=0.5, tol=1e-8)),
        ("lda", {"shrinkage": 0}, discriminant_analysis.LinearDiscriminantAnalysis("lsqr")),
        ("qda", {"shrinkage": 0}, discriminant_analysis.QuadraticDiscriminantAnalysis()),
        ("naive-bayes", {"prior": 0}, naive_bayes.GaussianNB()),
        ("knn", {"k": 7, "p": 1}, neighbors.KNeighborsClassifier(7, p=1)),
    ],
)
def test_classifiers_match_scikit_learn(name, options, reference, count):
    x, y = classes(count)
    ours = trained(name, lesson_of(x, y), **options)(features_of(x))
    expected = reference.fit(x, y).predict_proba(x)[:, -ours.shape[1] :]
    np.testing.assert_allclose(ours, expected, atol=0.01 if name == "qda" else 1e-3)


def test_ridge_with_more_columns_than_rows(amounts):
    x, y = standardised(np.random.default_rng(0).normal(size=(20, 50))), amounts[1][:20]
    ours = trained("ridge", lesson_of(x, y), alpha=5)(features_of(x))[:, 0]
    np.testing.assert_allclose(ours, linear_model.Ridge(5).fit(x, y).predict(x), atol=1e-4)


def test_naive_bayes_counts_levels_with_a_dirichlet_prior():
    random = np.random.default_rng(0)
    codes, y = random.integers(1, 5, (200, 3), np.int32), random.integers(3, size=200)
    nothing = np.zeros((200, 0))
    ours = trained("naive-bayes", lesson_of(nothing, y, codes=codes), prior=2)
    shares = (np.bincount(y) + 2) / 206
    expected = naive_bayes.CategoricalNB(alpha=2, class_prior=shares).fit(codes - 1, y)
    np.testing.assert_allclose(
        ours(features_of(nothing, codes)), expected.predict_proba(codes - 1), atol=1e-6
    )


def test_hamming_distance_counts_unequal_columns():
    x = np.array([[0, 0, 100], [1, 1, 1], [5, 5, 5]], float)
    nearest = trained("knn", lesson_of(x, np.array([10.0, 20, 30])), k=1, distance="hamming")
    assert nearest(features_of(np.array([[0.0, 0, 1]]))).item() == 10


def test_gradient_descent_reaches_the_closed_form(amounts):
    lesson = lesson_of(*amounts)
    descended, solved = (trained(name, lesson).form for name in ("sgd-linear", "linear"))
    np.testing.assert_allclose(descended.weights, solved.weights, atol=2e-3)


def test_lasso_zeroes_noise_columns(amounts):
    x, noise = amounts[0], np.random.default_rng(0).normal(0, 0.3, 300)
    weights = trained("lasso", lesson_of(x, x[:, :3].sum(axis=1) + noise), alpha=0.08).form.weights[
        :, 0
    ]
    assert np.flatnonzero(weights).tolist() == [0, 1, 2]


def test_polynomial_fits_a_product_that_a_line_cannot(amounts):
    x = amounts[0]
    lesson, y = lesson_of(x, x[:, 0] * x[:, 1]), x[:, :1] * x[:, 1:2]
    errors = {
        name: np.std(trained(name, lesson)(features_of(x)) - y) for name in ("polynomial", "linear")
    }
    assert errors["polynomial"] < 0.01 < 0.8 < errors["linear"]


def test_perceptron_separates_what_can_be_separated(amounts):
    x = amounts[0][np.abs(amounts[0][:, 0] + amounts[0][:, 1]) > 0.5]
    y = (x[:, 0] + x[:, 1] > 0).astype(int)
    assert ((trained("perceptron", lesson_of(x, y))(features_of(x))[:, 0] > 0.5) == y).all()


def test_kernel_draws_a_circle_that_a_line_cannot():
    x, y = datasets.make_circles(200, noise=0.05, factor=0.5, random_state=0)
    right = {
        name: np.mean((trained(name, lesson_of(x, y))(features_of(x))[:, 0] > 0.5) == y)
        for name in ("kernel-svm", "linear-svm")
    }
    assert right["kernel-svm"] > 0.98 > 0.7 > right["linear-svm"]


def test_averaging_hypotheses_beats_the_most_probable_one():
    x, y = datasets.load_breast_cancer(return_X_y=True)
    losses = {"all": [], "best": []}
    for seed in range(5):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [30])
        for use, found in losses.items():
            model = trained("bayesian-average", lesson_of(x[train], y[train]), use=use)
            found.append(log_loss(y[test], model(features_of(x[test]))))
    assert np.mean(losses["all"]) < 0.95 * np.mean(losses["best"])


def test_pruning_removes_the_questions_that_fit_noise():
    random = np.random.default_rng(0)
    x = random.normal(size=(2600, 4))
    y = ((x[:, 0] > 0) ^ (random.random(2600) < 0.15)).astype(int)
    full, pruned = (
        trained(name, lesson_of(x[:600], y[:600])) for name in ("tree", "chi2-pruned-tree")
    )
    errors = [
        np.mean((each(features_of(x[600:]))[:, 0] > 0.5) != y[600:]) for each in (full, pruned)
    ]
    assert len(pruned.form.leaves) < 0.8 * len(full.form.leaves)
    assert errors[1] < errors[0]


@pytest.mark.parametrize(
    "name", ["gradient-boosting", "random-forest", "extra-trees", "bagging", "mlp"]
)
@pytest.mark.parametrize("count", [2, 3])
def test_stored_forms_predict_as_their_trainers_do(name, count):
    """The held-out shortcut comes from the library, and the predictor from our arrays."""
    x, y = classes(count)
    x[::7, 0] = x[201::5, 1] = np.nan  # the second column has gaps only in the held-out rows
    held_out = features_of(x[200:])
    method, lesson = find(name), replace(lesson_of(x[:200], y[:200]), held_out=held_out)
    rounds = method.train(method.options(), lesson)
    last = [next(rounds) for _ in range(12)][-1]
    np.testing.assert_allclose(last.predictor()(held_out), last.shortcut(), atol=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        "bagging",
        "random-forest",
        "extra-trees",
        "adaboost",
        "gradient-boosting",
        "voting",
        "stacking",
    ],
)
def test_ensembles_beat_a_single_tree(name):
    x, y = datasets.make_friedman1(700, noise=1, random_state=0)
    errors = [
        undiagnosed(
            x[:300], y[:300], method=each, test=(x[300:], y[300:]), options={"folds": 1}
        ).record.test.score.value
        for each in (name, "tree")
    ]
    assert errors[0] < 0.9 * errors[1]


def test_stacking_on_random_labels_scores_at_chance():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(400, 5)), random.integers(2, size=400)
    report = undiagnosed(x, y, method="stacking", options={"folds": 3}).report()
    assert report.metrics["log_loss"] > 0.68
    assert abs(report.metrics["roc_auc"] - 0.5) < 0.09


@pytest.mark.parametrize("count", [2, 3])
def test_backpropagation_matches_finite_differences(count):
    x, y = classes(count)
    lesson, rows, random = lesson_of(x, y, WEIGHT), np.arange(20), np.random.default_rng(0)
    sizes = [6, 5, 5, lesson.y.shape[1]]
    net, gradient = mlp.Parameters(sizes), mlp.Parameters(sizes)
    net.flat[:] = random.normal(0, 0.5, len(net.flat))
    masks = list(np.float32(random.random((2, 20, 5)) > 0.2))
    mlp.backpropagate(net, gradient, np.float32(x[rows]), masks, lesson, rows)

    def loss():
        hidden = x[rows] * net.gates
        for (weights, bias), mask in zip(net.layers, masks, strict=False):
            hidden = np.maximum(hidden @ weights + bias, 0) * mask
        chances = activate(lesson.link, hidden @ net.layers[-1][0] + net.layers[-1][1])
        each = [log_loss([y[row]], chances[[row]], labels=range(count)) for row in rows]
        return np.mean(each * WEIGHT[rows])

    for place in [0, 3, *random.choice(len(net.flat), 8, replace=False)]:
        before = loss()
        net.flat[place] += 2**-12
        assert (loss() - before) * 2**12 == pytest.approx(gradient.flat[place], abs=2e-3)
        net.flat[place] -= 2**-12


def test_target_statistics_do_not_leak_a_rows_own_target():
    random = np.random.default_rng(0)
    codes, y = random.integers(1, 700, (2000, 1), np.int32), random.integers(2, size=2000)
    nothing = np.zeros((2000, 0))
    view = lesson_of(nothing, y, codes=codes).view("trees")
    with_own_target = encode_all(view.encoders, features_of(nothing, codes))
    assert abs(np.corrcoef(view.x[:, -1], y)[0, 1]) < 0.07
    assert np.corrcoef(with_own_target[:, -1], y)[0, 1] > 0.4


def test_whole_numbers_that_act_as_codes_are_learned_as_codes():
    random = np.random.default_rng(0)
    shop = random.integers(300, size=4000)
    y = random.normal(size=300)[shop] + random.normal(0, 0.3, 4000)
    model = undiagnosed({"n": shop, "y": y}, "y", method=fw.method("ridge", features="smooth"))
    assert model.report().metrics["r2"] > 0.85


def test_a_wide_table_is_screened_inside_the_folds():
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 300, 1000))
    method = fw.method("ridge", features="spline")
    telling = undiagnosed(x, x[:, 7] + np.abs(x[:, 500]) * 2, method=method).report()
    assert telling.metrics["r2"] > 0.5
    assert set(list(telling.importance)[:2]) == {"x7", "x500"}
    assert undiagnosed(x, noise[:, 0], method=method).report().metrics["r2"] < 0.02


def test_pairs_and_ratios_help_boosting():
    random = np.random.default_rng(0)
    a, b, c = random.lognormal(0, 1, (3, 1500))
    first, second = random.integers(15, size=(2, 1500))
    for y in (np.sin(3 * np.log(a / b)), random.normal(size=(15, 15))[first, second]):
        table = {"a": a, "b": b, "c": c, "first_id": first, "second_id": second, "y": y}
        plain, combined = (
            undiagnosed(
                table,
                "y",
                method=fw.method(
                    "gradient-boosting", combine=combine, rounds=60, learning_rate=0.1
                ),
            )
            .report()
            .score
            for combine in (False, True)
        )
        assert combined < 0.75 * plain


def test_kernel_ridge_learns_which_directions_matter():
    x = np.random.default_rng(0).normal(size=(1000, 20))
    y = np.sin(2 * x[:, 0]) * x[:, 1]
    first, later = (trained("kernel-ridge", lesson_of(x[:600], y[:600]), rounds=n) for n in (1, 5))
    errors = [np.std(model(features_of(x[600:]))[:, 0] - y[600:]) for model in (first, later)]
    assert errors[1] < 0.8 * errors[0]


@pytest.mark.parametrize("name", ["ridge", "mlp", "gradient-boosting", "kernel-ridge"])
def test_multiplicative_models_predict_the_mean_not_the_median(name):
    random = np.random.default_rng(0)
    x = random.normal(size=(1500, 2))
    y = np.exp(x[:, 0] / 2 + random.normal(0, 0.8, 1500))
    model = undiagnosed(x, y, method=fw.method(name, multiplicative=True), options={"folds": 1})
    assert model.predict(x).mean() == pytest.approx(y.mean(), rel=0.08)
    assert np.corrcoef(model.predict(x), np.exp(x[:, 0] / 2))[0, 1] > 0.8


def test_boosting_stays_silent_when_resumed_on_another_thread(amounts, capfd):
    method = find("gradient-boosting")
    rounds = method.train(method.options(leaves=200), lesson_of(*amounts))
    next(rounds)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(next, rounds).result()
    assert capfd.readouterr().out == ""


def test_a_tree_is_drawn_in_the_users_terms():
    table = customers("binary").assign(y=lambda rows: np.where(rows.spend > 1200, "big", "small"))
    model = undiagnosed(table, "y", method="chi2-pruned-tree")
    low, high = (text.split() for _, text in model.record.drawing)
    assert (low[:2], low[4], high[4]) == (["spend", "≤"], "small", "big")
    assert float(low[2]) == pytest.approx(1200, abs=15)
    assert "spend ≤" in model.report().to_html()
