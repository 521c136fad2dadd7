"""Leaks are caught, and strong honest predictors are left alone."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

import fitwright as fw
from cases import measurements

TRAIN, TEST = measurements(), measurements(seed=1)
NOISE = np.random.default_rng(9).normal(size=len(TRAIN))
HOUR = np.arange(len(TRAIN)) % 24
LEFT = TRAIN.y > 1
NEAREST = KNeighborsRegressor(1)


def inputs_of(model):
    return {column.name for column in model.schema.inputs}


def fitted(target, column, **options):
    method = "logistic" if target.dtype == bool else "ridge"
    return fw.fit(TRAIN.assign(y=target, extra=column), "y", method=method, options=options)


RESTATEMENTS = {
    "another unit": (TRAIN.y, (TRAIN.y * 100).round()),
    "a logarithm": (TRAIN.y, np.log(TRAIN.y + 20)),
    "other words": (LEFT, np.where(LEFT, "closed", "open")),
    "a gap": (LEFT, np.where(LEFT, NOISE, np.nan)),
    "zero or an amount": (LEFT, np.where(LEFT, np.exp(NOISE), 0)),
    "a jittered flag": (LEFT, LEFT + 0.01 * NOISE),
}


@pytest.mark.parametrize("name", RESTATEMENTS)
def test_fit_leaves_out_a_restatement_and_says_so_first(name):
    model = fitted(*RESTATEMENTS[name])
    assert "extra" not in inputs_of(model)
    assert str(model.report()).startswith("Verdict: leakage. 'extra'")
    assert len(model.predict(TEST.drop(columns="y"))) == len(TEST)


def test_a_trusted_column_is_kept():
    model = fitted(*RESTATEMENTS["another unit"], trust="extra")
    assert "extra" in inputs_of(model) and model.diagnosis.verdict != "leakage"


def test_the_scikit_learn_wrappers_warn_of_what_they_leave_out():
    with pytest.warns(UserWarning, match="'y' is the target under another name"):
        fw.FitwrightRegressor(method="ridge").fit(TRAIN, TRAIN.y.to_numpy())


STRONG = {
    "a cause of an amount": (TRAIN.y + 10 * NOISE, NOISE),
    "a cause of a class": (TRAIN.y + 6 * NOISE > 0, NOISE),
    "a tariff": (3 + 12 * NOISE + TRAIN.e, NOISE),
    "a daily rhythm": (TRAIN.y + 6 * np.sin(HOUR / 2), HOUR),
    "the only cause": (TRAIN.e / 4 + NOISE, NOISE),
}


@pytest.mark.parametrize("name", STRONG)
def test_a_strong_cause_is_neither_dropped_nor_accused(name):
    model = fitted(*STRONG[name])
    assert "extra" in inputs_of(model) and model.diagnosis.verdict != "leakage"


@pytest.mark.parametrize("noise", [0.1, 0.7])
def test_a_noisy_copy_is_accused_but_not_dropped(noise):
    model = fitted(TRAIN.y, TRAIN.y + noise * NOISE)
    assert "extra" in inputs_of(model)
    assert (
        model.diagnosis.verdict == "leakage"
        and "'extra'" in model.diagnosis.findings[0].remedy.code
    )


def test_the_parts_of_a_total_are_accused():
    rows = TRAIN.assign(first=NOISE, second=TRAIN.y - NOISE)
    assert fw.diagnose(Ridge(), rows, "y").findings[0].columns == ("first", "second")
    vouched = fw.diagnose(Ridge(), rows, "y", options={"trust": "first"})
    assert vouched.findings[0].columns == ("second",)


def test_yesterdays_value_of_a_series_is_kept():
    walk = np.arange(801) + np.random.default_rng(0).normal(size=801).cumsum()
    rows = TRAIN.assign(y=walk[1:], last=walk[:-1], day=range(800))
    for order in ("day", None):
        model = fw.fit(
            rows if order else rows.drop(columns="day"), "y", method="ridge", order=order
        )
        assert "last" in inputs_of(model) and model.diagnosis.verdict != "leakage"


def test_the_repair_works_where_the_leak_is_absent():
    found = fw.diagnose(Ridge(), TRAIN.assign(extra=TRAIN.y), "y")
    new = TEST.drop(columns="y")
    honest = Ridge().fit(TRAIN.drop(columns="y"), TRAIN.y).predict(new)
    np.testing.assert_allclose(found.repaired.predict(new), honest, atol=1e-6)


def test_copies_in_the_test_set_are_cited_by_row():
    found = fw.diagnose(Ridge(), TRAIN, "y", test=pd.concat([TRAIN[:100], TEST[:200]]))
    assert found.verdict == "leakage" and found.findings[0].rows[:3] == (1, 2, 3)


def test_oversampling_before_the_split_is_a_leak_but_coinciding_rows_are_not():
    assert fw.diagnose(NEAREST, pd.concat([TRAIN[:300]] * 2), "y").verdict == "leakage"
    coarse, test = (rows[["a", "b", "y"]].round({"a": 0, "b": 0}) for rows in (TRAIN, TEST))
    assert fw.diagnose(NEAREST, coarse, "y", test=test).verdict != "leakage"


def test_groups_shared_with_the_test_set():
    visits = TRAIN[:200].assign(patient=range(200)).loc[np.arange(800) // 4].reset_index(drop=True)
    visits["a"] += 0.01 * NOISE
    shared, apart = visits.index % 4 == 0, visits.patient < 50
    verdicts = [
        fw.diagnose(NEAREST, visits[~held], "y", test=visits[held], group="patient").verdict
        for held in (shared, apart)
    ]
    assert verdicts == ["leakage", "overfitting"]


def test_training_rows_later_than_the_test_rows():
    rows = TRAIN.assign(day=range(800), when=np.arange(800.0), y=TRAIN.y + 2 * NOISE.cumsum())
    model, is_mixed = KNeighborsRegressor(5), rows.index % 4 == 0
    found = fw.diagnose(model, rows[~is_mixed], "y", test=rows[is_mixed], order="day")
    assert found.verdict == "leakage" and found.findings[0].columns == ("day",)
    assert fw.diagnose(model, rows[:600], "y", test=rows[600:], order="day").verdict != "leakage"


def test_a_model_that_was_fitted_on_the_test_rows():
    both = pd.concat([TRAIN, TEST])
    verdicts = [
        fw.diagnose(
            KNeighborsRegressor(2).fit(rows.drop(columns="y"), rows.y), TRAIN, "y", test=TEST
        ).verdict
        for rows in (both, TRAIN)
    ]
    assert verdicts == ["leakage", "overfitting"]


def test_fit_checks_a_validation_set_too():
    model = fw.fit(TRAIN, "y", method="knn", valid=pd.concat([TRAIN[:100], TEST[:100]]))
    assert "validation rows are copies" in model.diagnosis.summary


def test_a_rate_and_a_size_are_accused():
    rows = TRAIN.assign(y=np.exp(TRAIN.y / 3), size=np.exp(NOISE)).eval("rate = y / size")
    found = fw.diagnose(KNeighborsRegressor(), rows, "y")
    assert any(finding.columns == ("rate", "size") for finding in found.findings)


def test_target_encoding_before_the_split_is_accused_but_an_outside_estimate_is_not():
    shop = np.arange(800) // 4
    rows = TRAIN.assign(y=TRAIN.y + NOISE[shop])
    encoded = rows.assign(extra=rows.y.groupby(shop).transform("mean"))
    assert "includes each row's own" in fw.diagnose(Ridge(), encoded, "y").summary
    assert fw.diagnose(Ridge(), rows.assign(extra=NOISE[shop]), "y").verdict == "healthy"


def test_copies_with_a_little_noise():
    test = pd.concat([TRAIN[:200] + 0.002 * NOISE[:200, None], TEST[:200]])
    assert "near copies" in fw.diagnose(NEAREST, TRAIN, "y", test=test).summary


def test_a_copy_of_one_of_several_targets_is_left_out():
    rows = TRAIN.assign(y=LEFT, z=TRAIN.a > 0, w=NOISE > 0, extra=NOISE > 0)
    assert "extra" not in inputs_of(fw.fit(rows, ["y", "z", "w"], method="logistic"))
