import numpy as np
import pytest
from sklearn import metrics as reference

from fitwright.metrics.links import activate
from fitwright.metrics.scores import METRICS, Bootstrap, Outcome
from fitwright.model.calibration import fit_calibration
from fitwright.model.decision import Decision, fit_decision

RANDOM = np.random.default_rng(0)
WEIGHT = RANDOM.uniform(0.1, 2, 500)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rmse", reference.root_mean_squared_error),
        ("mse", reference.mean_squared_error),
        ("mae", reference.mean_absolute_error),
        ("rmsle", reference.root_mean_squared_log_error),
        ("mape", reference.mean_absolute_percentage_error),
        ("r2", reference.r2_score),
    ],
)
def test_regression_metrics_match_scikit_learn(name, expected):
    truth, predicted = np.random.default_rng(0).lognormal(size=(2, 500))
    ours = METRICS[name](Outcome("identity", truth, predicted), WEIGHT)
    assert ours == pytest.approx(expected(truth, predicted, sample_weight=WEIGHT))


@pytest.mark.parametrize("count", [2, 4])
def test_classification_metrics_match_scikit_learn(count):
    random = np.random.default_rng(0)
    y = random.integers(count, size=500)
    chances = activate("softmax", (np.eye(count)[y] + random.normal(size=(500, count))).round())
    link, kept = ("sigmoid", [1]) if count == 2 else ("softmax", slice(None))
    truth, predicted, labels = np.eye(count)[y][:, kept], chances[:, kept], chances.argmax(axis=1)
    outcome = Outcome(link, truth, predicted, np.eye(count)[labels][:, kept])
    weighted = {"sample_weight": WEIGHT}
    expected = {
        "log_loss": reference.log_loss(y, chances, **weighted),
        "accuracy": reference.accuracy_score(y, labels, **weighted),
        "balanced_accuracy": reference.balanced_accuracy_score(y, labels, **weighted),
        "f1": reference.f1_score(
            y, labels, average="binary" if count == 2 else "macro", **weighted
        ),
        "roc_auc": reference.roc_auc_score(truth, predicted, **weighted),
        "average_precision": reference.average_precision_score(truth, predicted, **weighted),
    }
    assert {name: METRICS[name](outcome, WEIGHT) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("rows", [2000, 60_000])
def test_standard_error_matches_the_formula(rows):
    errors = np.random.default_rng(0).exponential(size=rows)
    score = Bootstrap(np.ones(rows)).score(METRICS["mae"], Outcome("identity", errors, 0 * errors))
    assert score.error == pytest.approx(rows**-0.5, rel=0.25)


def test_standard_error_counts_groups_not_rows():
    errors = np.repeat(np.random.default_rng(0).exponential(size=100), 25)
    outcome, weight = Outcome("identity", errors, 0 * errors), np.ones(2500)
    by_row, by_group = (
        Bootstrap(weight, u).score(METRICS["mae"], outcome) for u in (None, np.arange(2500) // 25)
    )
    assert by_group.error / by_row.error == pytest.approx(5, rel=0.3)


@pytest.mark.parametrize(("link", "outputs"), [("sigmoid", 1), ("softmax", 4)])
def test_calibration_undoes_overconfidence(link, outputs):
    random = np.random.default_rng(0)
    scores = random.normal(size=(5000, outputs))
    noise = random.logistic(size=scores.shape) if outputs == 1 else random.gumbel(size=scores.shape)
    y = scores + noise > 0 if outputs == 1 else np.eye(outputs)[(scores + noise).argmax(axis=1)]
    calibration = fit_calibration(link, activate(link, 3 * scores), np.float32(y), np.ones(5000))
    assert calibration.slope.item() == pytest.approx(1 / 3, rel=0.1)


def test_f1_cutoff_is_the_best_of_all_cutoffs():
    random = np.random.default_rng(0)
    predicted = random.beta(1, 6, (500, 1))
    truth = np.float32(random.random((500, 1)) < predicted)

    def f1(decision):
        return reference.f1_score(truth, decision(predicted), sample_weight=WEIGHT)

    chosen = fit_decision(METRICS["f1"], None, Outcome("sigmoid", truth, predicted), WEIGHT)
    assert f1(chosen) == pytest.approx(max(f1(Decision("sigmoid", p, "")) for p in predicted))
